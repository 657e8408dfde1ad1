//! Spellings and precedence, each against a plainer text that must compile to the same core.

use crate::program;

/// Checks lines of the form `spelling <=> plain`.
#[track_caller]
fn check(table: &str) {
    let core = |text: &str| {
        let names = "dimension d; a = 1; b = 2; c = 3; f.t(x) = x; g(x) = x;";
        program(&format!("r where {names} r = {text}; end")).to_string()
    };
    for line in table.lines().filter(|line| !line.trim().is_empty()) {
        let (spelling, plain) = line.split_once(" <=> ").unwrap();
        assert_eq!(core(spelling), core(plain), "{line}");
    }
}

#[test]
fn operators_bind_by_level() {
    check(
        "
        a fby b fby c <=> a fby (b fby c)
        a fby b wvr c upon a asa b <=> a fby (((b wvr c) upon a) asa b)
        a wvr b or c and not a == b <=> a wvr (b or (c and (not (a == b))))
        a < b @.d c + 1 <=> a < (b @.d (c + 1))
        a @.d b @.time c - 1 <=> (a @.d b) @.time (c - 1)
        1 + -2 * a @.d b <=> (1 + ((-2) * a)) @.d b
        a - b - c * a / b % c <=> (a - b) - (((c * a) / b) % c)
        -a ** b ** -c * a <=> (-(a ** (b ** (-c)))) * a
        next a ** first prev b[c].x <=> (next a) ** (first (prev ((b[c]).x)))
        iseod a or iserror b <=> (iseod a) or (iserror b)",
    );
}

#[test]
fn other_spellings_mean_the_same() {
    check(
        r#"
        a whenever b || !c && a <=> a wvr b or not c and a
        a fby .d next . d b <=> a fby.d next.d b
        first[d](a) fby[d](b) + 1 <=> first.d a fby.d b + 1
        a upon[d] b <=> a upon.d b
        iseod[d](a) <=> iseod a
        #d + # .d <=> #.d + #.d
        f[d](a) + g[](b) <=> f.d(a) + g(b)
        a.end + {first: 1}.first <=> a["end"] + {"first": 1}["first"]
        first [a] <=> first ([a])
        a fby [b] + [c] <=> a fby (([b]) + [c])
        x; where x = 1; end <=> x where x = 1; end
        /* a */ a /** b * / */ <=> a"#,
    );
    assert_eq!(program("1; where end;").to_string(), program("1 where end").to_string());
}

#[test]
fn an_if_without_fi_reaches_as_far_as_fby() {
    check(
        "
        if a then b else c fby a + 1 <=> if a then b else (c fby a + 1) fi
        1 + if a then b else c * 2 <=> 1 + (if a then b else c * 2 fi)
        if a then b elseif c then a else b fi <=> if a then b else if c then a else b fi fi
        if a then if b then c else a else b fi <=> if a then (if b then c else a fi) else b fi
        if x then b else c where x = 1; end <=> (if x then b else c fi) where x = 1; end
        if a then b else x where x = 1; end fi <=> if a then b else (x where x = 1; end) fi",
    );
}

#[test]
fn a_missing_dimension_is_the_only_one_in_scope() {
    check(
        "
        next a <=> next.d a
        count(a) <=> count.d(a)
        next a where dimension d; end <=> next.d a where dimension d; end",
    );
    for (source, core) in [("first 1", "1 @.time 0"), ("1 where f.t(x) = first x; end", "x @.t 0")]
    {
        assert!(program(source).to_string().contains(core), "{source}");
    }
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let clean = "#LUCID\ne\u{301}t$ + 数 // sum\nwhere\n  e\u{301}t$ = 2; 数 = 1;\nend\n";
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        clean.replace(' ', "\u{a0}"),
    ] {
        assert_eq!(program(&saved).to_string(), program(clean).to_string());
    }
}
