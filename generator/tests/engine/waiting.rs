//! Which calls are made, and which are outstanding together.

use gipsy_generator::{Query, Tags};

use crate::harness::{over, run};

fn outstanding(source: &str) -> usize {
    run(source, &Query::default()).most_outstanding
}

#[test]
fn the_calls_under_a_running_sum_fill_the_window() {
    assert_eq!(
        outstanding("S @.d 1000 where dimension d; S = 0 fby.d S + plain(2 * #.d); end"),
        100
    );
}

#[test]
fn the_calls_in_an_array_a_fold_or_a_recursion_go_out_together() {
    assert_eq!(outstanding("[plain(1), plain(2), {a: plain(3)}]"), 3);
    assert_eq!(
        outstanding("f(5) where f(n) = if n == 0 then plain(0) else f(n - 1) + f(n - 1) fi; end"),
        32
    );
    assert_eq!(outstanding("sum.d(plain(elements.d([1, 2, 3, 4]))) where dimension d; end"), 4);
}

#[test]
fn rows_run_ahead_while_they_cannot_be_the_end() {
    let run = run(
        "if #.d < 7 then plain(#.d) else eod fi where dimension d; end",
        &over(&[("d", Tags::From(0))]),
    );
    assert_eq!(
        (run.values().as_str(), run.most_outstanding, run.calls.len()),
        ("0 1 2 3 4 5 6", 7, 7)
    );
}

#[test]
fn no_call_is_made_for_a_row_past_the_end() {
    assert_eq!(run("if plain(#.time) < 3 then 1 else eod fi", &Query::default()).calls.len(), 4);
    assert_eq!(run("plain(#.time)", &Query { take: Some(5), ..Query::default() }).calls.len(), 5);
}

#[test]
fn a_search_makes_no_call_past_what_it_finds() {
    let run = run("#.d asa.d plain(#.d) == 3 where dimension d; end", &Query::default());
    assert_eq!((run.values().as_str(), run.calls.len()), ("3", 4));
}

#[test]
fn a_plain_call_inside_a_function_is_fresh_for_each_context_of_the_caller() {
    let source = "(sample() + (sample() @.k 1) where dimension k; end) where dimension trial; sample() = plain(0); end";
    assert_eq!(run(source, &over(&[("trial", Tags::Range(1, 3))])).calls.len(), 6);
}

#[test]
fn a_result_that_only_calls_a_procedure_is_no_stream() {
    assert_eq!(run("plain(1)", &Query { take: Some(5), ..Query::default() }).values(), "1");
}

#[test]
fn retiring_old_results_repeats_no_call() {
    let source = "S + (x @.d (#.d - 3)) + first.d x where dimension d; x = plain(2 * #.d); S = 0 fby.d S + x; end";
    let run = run(source, &over(&[("d", Tags::Range(0, 1999))]));
    assert_eq!((run.rows.len(), run.calls.len()), (2000, 2002));
}

#[test]
fn time_spent_on_repeated_arguments_is_reported() {
    let run = run("plain(#.d % 2) where dimension d; end", &over(&[("d", Tags::Range(0, 9))]));
    assert_eq!(run.summary.repeated.values().map(|time| time.as_secs()).collect::<Vec<_>>(), [8]);
}
