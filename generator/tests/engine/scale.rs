//! Large programs and deep demands, and how the work of a run grows with its size.

use gipsy_generator::{Generator, Query};

use crate::fleet::Fleet;
use crate::harness::{compile, run_generator, value};

/// Checks that `subject` takes about ten times as many steps when `n` is ten times as large.
/// `expected` gives its value for an `n`.
#[track_caller]
fn assert_linear(subject: &str, definitions: &str, expected: fn(u64) -> u64) {
    let [small, large] = [300, 3000].map(|n| {
        let program = compile(&format!("{subject} where dimension d; n = {n}; {definitions} end"));
        let generator = Generator::counting(&program, &Query::default()).unwrap();
        let run = run_generator(&program, generator, Fleet::new(100, 1));
        assert_eq!(run.values(), expected(n).to_string(), "{subject}");
        run.summary.steps
    });
    assert!((8 * small..12 * small).contains(&large), "{subject}: {small} steps, then {large}");
}

#[test]
fn recurrences_and_recursion_take_linear_work() {
    assert_linear("x @.d n", "x = 0 fby.d x + 2;", |n| 2 * n);
    assert_linear("x @.d 0", "x = if #.d == n then 0 else 1 + next.d x fi;", |n| n);
    assert_linear("f(n)", "f(k) = if k == 0 then 0 else 1 + f(k - 1) fi;", |n| n);
}

#[test]
fn a_fold_that_every_element_uses_is_computed_once() {
    let definitions = "x = if #.d < n then 1 else eod fi;";
    assert_linear("sum.d(x * sum.d(x))", definitions, |n| n * n);
}

#[test]
fn a_stream_that_is_read_backward_is_not_computed_again_for_each_element() {
    let definitions = "x = 0 fby.d x + 2; back = if #.d < n then x @.d (n - #.d) else eod fi;";
    assert_linear("sum.d(back)", definitions, |n| n * (n + 1));
}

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
    let definitions = "x = (#.d wvr.d #.d % 2 == 0) + (1 upon.d true);";
    assert_linear("sum.d(if #.d < n then x else eod fi)", definitions, |n| n * n);
}

#[test]
fn a_chain_of_dependent_calls_takes_linear_work() {
    assert_linear("x @.d n", "x = 0 fby.d plain(x + 2);", |n| 2 * n);
}

#[test]
fn a_search_that_waits_goes_on_from_where_it_was() {
    assert_linear("#.d asa.d plain(2 * #.d) == 2 * n", "", |n| n);
    assert_linear("(#.d wvr.d pure(2 * #.d) % 4 == 0) @.d n", "", |n| 2 * n);
}

#[test]
fn independent_calls_take_linear_work_in_any_order_of_results() {
    assert_linear("sum.d(if #.d < n then plain(2) else eod fi)", "", |n| 2 * n);
    assert_linear("sum(plain(2) @ [d: 1 to n])", "", |n| 2 * n);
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
