//! Dimensions that declare their tags.

use gipsy_generator::{Generator, Optimisations, Query, Tags};

use crate::harness::{assert_values, compile, over, run, value};

const DAYS: &str = "dimension day : ordered finite nonperiodic {mon, tue, wed};";

#[test]
fn a_query_gives_tags_and_rows_show_them() {
    let next = format!("next.day #day where {DAYS} end");
    assert_eq!(run(&next, &over(&[("day", Tags::Declared)])).table(), r#""mon" "tue" "tue" "wed""#);
    assert_eq!(
        run(&next, &over(&[("day", Tags::List(vec!["tue".into()]))])).table(),
        r#""tue" "wed""#
    );
    assert_eq!(
        run(&next, &Query { at: vec![("day".into(), "tue".into())], ..Query::default() }).table(),
        r#""wed""#
    );
    assert_eq!(value(&next), r#""tue""#);
    let stepped = "count where dimension d : {1 to 7 step 3}; count = 0 fby.d count + #d; end";
    assert_eq!(run(stepped, &over(&[("d", Tags::Declared)])).table(), "1 0 4 1 7 5");
    assert_eq!(run(stepped, &over(&[("d", Tags::From(4))])).table(), "4 1 7 5");
    assert_eq!(value("#time where dimension time : {5, 3}; end"), "5 3");
}

#[test]
fn a_query_outside_the_set_is_refused() {
    let program = compile(&format!("1 where {DAYS} dimension d; end"));
    let refusal = |axis| {
        Generator::new(&program, &over(&[axis]), &Optimisations::default())
            .err()
            .unwrap()
            .to_string()
    };
    assert_eq!(
        refusal(("day", Tags::Range(0, 1))),
        "0 is not a tag of `day`, whose tags are {mon, tue, wed}"
    );
    assert!(refusal(("d", Tags::Declared)).contains("declares no tag set"));
}

#[test]
fn operators_move_by_position_also_through_parameters() {
    let clause = format!(
        "{DAYS} after.t(x) = next.t x; name.t() = #t;
        rest.t() = if iseod next.t 1 then [#t] else [#t] + next.t rest.t() fi;"
    );
    assert_values(
        &clause,
        &[
            (
                "[iseod prev 1, iseod(next 1 @.day wed), first #day @.day tue]",
                r#"[true, true, "mon"]"#,
            ),
            ("[after.day(name.day()), rest.day() @ [day: tue]]", r#"["tue", ["tue", "wed"]]"#),
            (
                "[count.day(1), sum.day(2), last.day(#day), min.day(#day), mean.day(1)]",
                r#"[3, 6, "wed", "mon", 1.0]"#,
            ),
            (
                "[collect.day(#day wvr #day != tue), iseod(1 asa false)]",
                r#"[["mon", "wed"], true]"#,
            ),
            (
                "[#day @ [day: tue to wed], #day @ {[day: wed]}, elements([7, 8]) @.day tue]",
                r#"[["tue", "wed"], ["wed"], 8]"#,
            ),
            (
                r#"1 @.day ("s" + "un")"#,
                r#"error("sun" is not a tag of `day`, whose tags are {mon, tue, wed})"#,
            ),
        ],
    );
}

#[test]
fn each_kind_of_body_gives_its_tags() {
    for (body, tags) in [
        ("{<a, 2>}", r#"["a", 2, "a", 2, "a"]"#),
        ("{<true, first> : 2}", r#"[true, "first", true, "first"]"#),
        ("{3 to -1 step -2}", "[3, 1, -1]"),
        ("{n to INF+ step n}", "[2, 4, 6, 8, 10]"),
        ("{INF- to 7 step 3}", "[1, 4, 7]"),
        ("{INF- to -3}", "[-3]"),
        ("{0 to 0.3 step 0.1}", "[0.0, 0.1, 0.2, 0.3]"),
    ] {
        let source = format!(
            "collect(if place < 5 then #d else eod fi) where dimension d : {body}; n = 2; place = 0 fby place + 1; end"
        );
        assert_eq!(value(&source), tags, "{body}");
    }
    assert_eq!(value("prev #d where dimension d : {INF- to INF+}; end"), "-1");
}
