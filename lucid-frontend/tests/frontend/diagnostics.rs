//! Every compile error, as a snapshot beside its source.

use dmf_core::value::Span;
use insta::assert_snapshot;
use lucid_frontend::{Diagnostic, Input};

use crate::{compile_with, errors, options, side_by_side};

#[test]
fn bad_tokens_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "[2x, 09, 1e999, 0x, 1_]",
            r#"["C:\data", 'ab', "\ud800"]"#,
            "\"open",
            "1 /* open",
            "2 ^ 3",
            "“text”",
            "true & false",
        ],
        errors
    ));
}

#[test]
fn usual_slips_get_hints() {
    assert_snapshot!(side_by_side(
        &[
            "// nothing",
            "x = 1; x + 1",
            "if 1 = 2 then 3 else 4 fi",
            "a + b where\n  a = 1\n  b = 2\nend",
            "a where\n  a = b where b = 1;\nend",
            "1 < 2 < 3",
            "if true then 1 fi",
            "if true then 1 elif false then 2 else 3 fi",
            "f(1, (2 + 3)",
            "x wehre x = 1; end",
            "x where dimention d; x = 1; end",
            "1 where first = 2; end",
            "x where first x = 1; end",
            "1 eq 2",
            "1 where f.d = 2; end",
            "1 where x = 2; end end",
            "# a comment\n1",
            "#python\ndef f(): pass",
            "def f(): pass",
            "{a: 1, a: 2}",
            "x where index d; x = 1; end",
            "transpose.i,j(m)",
        ],
        errors
    ));
}

#[test]
fn misleading_uses_of_at_show_both_bracketings() {
    assert_snapshot!(side_by_side(
        &[
            "a + a @.time 1 where a = 1; end",
            "1 + a * 2 @.time 1 where a = 1; end",
            "f @.n (#.n - 1) + f @.n (#.n - 2) where dimension n; f = 1; end",
        ],
        errors
    ));
}

#[test]
fn faults_in_names_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "total + sqr(2) + nothing + True where totl = 1; end",
            "n + #.m + #.tiem where dimension n; end",
            "sqrt + f where f(x) = x; end",
            "x(1) + max(1, 2) where x = 1; max = 2; end",
            "1 where dimension d, d; x = 1; x = 2; f(a, a) = a; end",
            "f(1) + f.time(1) + sqrt(1, 2) + abs.time(1) + min() where f.d(a, b) = a; end",
            "next 1 + count(1) where dimension d, e; end",
        ],
        errors
    ));
}

#[test]
fn several_faults_are_reported_at_once() {
    assert_snapshot!(side_by_side(
        &[
            "a + b + c where\n  a = 1 + ;\n  b = (2 where x = 1; end;\n  c = missing;\nend",
            "(1 + ) * 2 where\n  a = f(1; 2);\n  b = ];\nend",
        ],
        errors
    ));
}

#[test]
fn faults_in_procedures_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "#PYTHON\ndef f(a, b=1): pass\n#LUCID\nf() + echo(1, 2)",
            "#funcdecl\nimmutable trian, other;\nint train(int, int);\n#PYTHON\ndef train(a): pass\n#LUCID\n1",
            "#funcdecl\nimmutable double echo;\nint echo(int)\n#LUCID\n1",
            "#PYTHON\ndef f(): pass\nf()",
        ],
        errors
    ));
}

#[test]
fn names_that_are_no_procedures_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "#PYTHON\ndef first(a): return a[0]\n#LUCID\nfirst([7, 8]) + first (1)",
            "#PYTHON\nfrom math import gcd\nsame = lambda n: n\n#LUCID\ngcd(4, same(6))",
            "#PERL\nsub one { 1 }\n#LUCID\none()",
        ],
        errors
    ));
}

#[test]
fn faults_in_prototypes_files_and_methods_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "#JAVA\nint f() { return 1; }\n#SHELL\nf() { :; }\n#JLUCID\nf()",
            "#C\nint f(int n) { return n; }\n#LUCID\nf(1) + embed(\"g.c\", \"g\")",
            "#funcdecl\nint f(int[]);\nint g(int);\nlong g(int);\n#C\n#LUCID\n1",
            "#funcdecl\nint f() : \"ftp://example.org/f.py\";\nint g() : \"G.class\" : g;\nint h() : \"h\";\nint i() : #PERL \"i.pl\";\n#LUCID\n1",
            "embed(\"https://example.org/f.py\", \"f\") + embed(x, \"f\") where x = \"f.py\"; end",
            "c.move(1) where c = 1; end",
        ],
        errors
    ));
}

#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    let with_size = |source: &str| compile_with(source, &options(&[("size", 1)])).unwrap_err();
    assert_snapshot!(side_by_side(
        &[
            "1",
            "sizes where sizes = 2; end",
            "#.size where dimension size; end",
            "x where x = size where size = 2; end; end",
            "size(1) where size(x) = x; end",
            "size where size = missing; end",
        ],
        with_size
    ));
}

#[test]
fn faults_in_contexts_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            "1 @ 3",
            "[time: 1, time: 2, e: 3]",
            r"[:] \unoin [:]",
            r"[:] \hiding {tiem}",
            "[time: 1 to]",
            "gather(1)",
        ],
        errors
    ));
}

#[test]
fn faults_in_tag_sets_are_explained() {
    assert_snapshot!(side_by_side(
        &[
            r#"1 @ [d: "green"] @.d 2 where dimension d : unordered finite nonperiodic {"red", "blue"}; end"#,
            "1 where dimension d, e : {1, 2}; end",
            "1 where dimension d : orderd {1}; end",
            "1 where dimension d : {INF-}; end",
            "1 where dimension a : {3 to 1}, b : {1 to 3 step 0}, c : {1 + 1}; end",
            "1 where dimension a : {1 to m}, b : {<1> : 0.5}, c : {0.5 to INF+}; end",
        ],
        errors
    ));
}

#[test]
fn an_input_that_does_not_fit_is_refused() {
    let with_input = |entry: &str| {
        let (given, source) = entry.split_once(": ").unwrap();
        let mut parts = given.split('.').map(String::from);
        let mut options = options(&[("size", 1)]);
        options.inputs.push(Input { name: parts.next().unwrap(), dimension: parts.next() });
        compile_with(source, &options).unwrap_err()
    };
    assert_snapshot!(side_by_side(
        &[
            "rows: size",
            "size: size",
            "rows: rows + size where dimension i, j; end",
            "rows.i: rows + size",
            "rows: size where rows(x) = x; end",
        ],
        with_input
    ));
}

#[test]
fn a_windows_file_is_shown_like_a_clean_one() {
    let clean = "größe + x\nwhere größe = y; end";
    assert_eq!(errors(&format!("\u{feff}{}", clean.replace('\n', "\r\n"))), errors(clean));
}

#[test]
fn a_huge_line_gives_a_short_message() {
    let filler = "1 + ".repeat(20_000);
    let name = "n".repeat(50_000);
    for (source, place) in [
        (format!("{filler}oops + {filler}1"), "test.ipl:1:80001"),
        (format!("1 + {name}"), "test.ipl:1:5"),
        (format!("1 where x = 1; y = {filler}1; x = 2; end"), "test.ipl:1:80023"),
        (format!("#.time + {filler}1 @.time 1"), "test.ipl:1:1"),
    ] {
        let message = errors(&source);
        assert!(message.len() < 1200 && message.contains(place), "{:.2000}", message);
    }
}

#[test]
fn any_span_can_be_rendered() {
    for (start, end) in [(1, 2), (3, 1), (0, 99), (99, 100)] {
        let diagnostic = Diagnostic::at(Span { start, end }, "failed");
        assert!(diagnostic.render("a.ipl", "é\né\n", false).contains("a.ipl:"));
        assert!(diagnostic.render("a.ipl", "é", true).contains('\u{1b}'));
    }
}

#[test]
fn faults_in_keywords_and_null_are_explained() {
    let python = |call| format!("#PYTHON\ndef f(a, /, b=1, *, rate): pass\n#LUCID\n{call}");
    let calls =
        ["f(1)", "f(1, rat=2)", "f(1, 2, b=3, rate=4)", "f(a=1, rate=2)", "f(1, 2, 3, rate=4)"]
            .map(python);
    let others = [
        "f(a=1, 2) where f(a, b) = a; end",
        "f(a=1, a=2) where f(a) = a; end",
        "f(b=1) where f(a, b) = a; end",
        "abs(x=1)",
        "#JAVA\nint f(int n) { return n; }\n#LUCID\nf(n=1)",
        "#JAVA\nclass C {}\n#LUCID\nC().f(n=1)",
        "1 != null",
        "None",
    ];
    let sources: Vec<_> = calls.iter().map(String::as_str).chain(others).collect();
    assert_snapshot!(side_by_side(&sources, errors));
}
