//! Programs that would overflow a stack, or never end, if the engine were quadratic or recursive.

use crate::harness::value;

#[test]
fn a_demand_can_be_deeper_than_the_stack() {
    assert_eq!(
        value("S @.d 0 where dimension d; S = if #.d == 300000 then 0 else 1 + next.d S fi; end"),
        "300000"
    );
    assert_eq!(
        value("f(200000, 0) where f(n, sum) = if n == 0 then sum else f(n - 1, sum + n) fi; end"),
        "20000100000"
    );
}

#[test]
fn filters_remember_their_position() {
    let source = "sum.d(if #.d < 50000 then (#.d wvr.d #.d % 2 == 0) + (1 upon.d true) else eod fi) where dimension d; end";
    assert_eq!(value(source), "2500000000");
}

#[test]
fn a_long_chain_of_dependent_calls_takes_linear_time() {
    assert_eq!(value("x @.d 30000 where dimension d; x = 0 fby.d plain(x + 2); end"), "60000");
    assert_eq!(value("#.d asa.d plain(2 * #.d) == 60000 where dimension d; end"), "30000");
}

#[test]
fn calls_that_would_copy_exponentially_share_code() {
    let functions: String = (1..60)
        .map(|n| format!("f{n}(x) = if x > 0 then f{0}(x) else f{0}(x + 1) fi;", n - 1))
        .collect();
    assert_eq!(value(&format!("f59(0) where f0(x) = x; {functions} end")), "1");
}

#[test]
fn a_long_program_compiles() {
    let definitions: String =
        (1..20_000).map(|n| format!("v{n} = v{} + #.d + 1;", n - 1)).collect();
    assert_eq!(value(&format!("v19999 where dimension d; v0 = 0; {definitions} end")), "19999");
}

#[test]
fn values_survive_collections_of_the_heap() {
    let source = r#"length(s @.d 20000) + length(first.d s) where dimension d; s = "ab" + "c" fby.d s + "x"; end"#;
    assert_eq!(value(source), "20006");
}

#[test]
fn a_long_stream_can_be_gone_through_again_and_again() {
    let passes: Vec<String> =
        (0..12).map(|pass| format!("(x asa.d #.d == 70000 + {pass})")).collect();
    assert_eq!(
        value(&format!("{} where dimension d; x = 0 fby.d x + 2; end", passes.join(" + "))),
        "1680132"
    );
}

#[test]
fn a_stream_can_be_taken_in_blocks() {
    let blocks =
        |arguments| value(&format!("collect.d(blocks.d({arguments})) where dimension d; end"));
    assert_eq!(blocks("elements.d([1, 2, 3, 4, 5]), 2"), "[[1, 2], [3, 4], [5]]");
    assert_eq!(blocks("elements.d([1, 2]), 2"), "[[1, 2]]");
    assert_eq!(blocks("eod, 2"), "[]");
    assert_eq!(
        value("collect.d(blocks.d(#.d, 2)) where dimension d : {a, b, c}; end"),
        r#"[["a", "b"], ["c"]]"#
    );
}
