//! Which calls are made, and which are outstanding together.

use std::sync::Arc;

use gipsy_generator::{Generator, Optimisations, Query, Tags};

use crate::fleet::Fleet;
use crate::harness::{compile, environment, over, run, run_with};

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
fn a_fold_over_folds_of_results_does_not_wait_for_each() {
    for fold in ["sum", "product", "min", "max", "mean", "count", "collect"] {
        let inner = format!("{fold}.e(elements.e(list))");
        assert_eq!(
            outstanding(&format!(
                "collect.d(if #.d < 9 then {inner} else eod fi) where dimension d, e; list = pure([#.d]); end"
            )),
            9,
            "{fold}"
        );
    }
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
fn early_rows_finish_before_late_ones_get_far() {
    // Every row starts at once, since they all wait for one call.
    let program = compile("plain(plain(pure(0) + 2 * #.d) + 1000) where dimension d; end");
    let generator =
        Generator::new(&program, &over(&[("d", Tags::Range(0, 199))]), &Optimisations::default())
            .unwrap();
    let fleet = Arc::new(Fleet::new(4, 1));
    let environment = environment(&program, &generator, fleet.clone());
    generator.run(&environment, &mut Vec::new()).unwrap();
    let first_to_end =
        fleet.log.lock().unwrap().calls.iter().position(|call| call == "plain(1000)");
    assert!(first_to_end.is_some_and(|place| place < 40), "{first_to_end:?}");
}

#[test]
fn the_calls_under_iseod_are_made_though_it_does_not_wait_for_them() {
    assert_eq!(
        run("iseod (if plain(1) == 1 then plain(2) else 0 fi)", &Query::default()).calls,
        ["plain(1)", "plain(2)"]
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
fn a_filter_over_immutable_calls_keeps_half_the_window_busy() {
    for x in [
        "if #.d < 1000 then 2 * #.d else eod fi",
        "elements.d((2 * #.d) @ [d: 0 to 999])",
        "0 fby.d if x < 1998 then x + 2 else eod fi",
    ] {
        let run = run(
            &format!("sum.d(y wvr.d y % 3 == 0) where dimension d; y = pure(x); x = {x}; end"),
            &Query::default(),
        );
        assert_eq!((run.values().as_str(), run.calls.len()), ("333666", 1000), "{x}");
        assert!((25..=51).contains(&run.most_outstanding), "{x}: {}", run.most_outstanding);
    }
}

#[test]
fn a_filter_guesses_a_quarter_further_than_it_has_come_and_asa_not_at_all() {
    assert_eq!(
        run("#.d asa.d pure(2 * #.d) == 80 where dimension d; end", &Query::default()).calls.len(),
        41
    );
    let run = run("#.d wvr.d pure(2 * #.d) == 80 where dimension d; end", &Query::default());
    assert_eq!(run.values(), "40");
    assert!((42..=52).contains(&run.calls.len()), "{}", run.calls.len());
}

#[test]
fn a_filter_does_not_guess_where_that_might_have_effects_or_never_end() {
    for later in ["plain(0)", "1 asa.d false", "f(0)", "down", "stuck"] {
        let source = format!(
            "#.d wvr.d pure(if #.d <= 10 then #.d else {later} fi) == 10
            where dimension d; f(n) = f(n + 1); down = #.d + prev.d down; stuck = 1 asa.time false; end"
        );
        assert_eq!(run(&source, &Query::default()).calls.len(), 11, "{later}");
    }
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
fn retiring_repeats_no_call_however_a_recurrence_is_split_among_variables() {
    let streams = [
        "now",
        "before",
        "now wvr.d now % 3 == 0",
        "before wvr.d now % 7 == 0",
        "now wvr.d #.d % 40 == 39",
        "next.d before + now",
        "(before upon.d #.d % 5 == 0) + now",
        "if #.d % 9 == 0 then now else before fi",
        "if #.d % 50 == 0 then now else 0 fi",
        "(next.d next.d before) + if #.d % 4 == 3 then later else 0 fi",
    ];
    for (stream, window) in streams.iter().flat_map(|stream| [(stream, 1), (stream, 7)]) {
        let program = compile(&format!(
            "{stream} where dimension d; before = 0 fby.d later; now = before + plain(2 * #.d) + 0 * before; later = now + 0 * (now + before); end"
        ));
        let [kept, retired] = [None, Some(1)].map(|retained| {
            let optimisations = Optimisations { retained, ..Optimisations::default() };
            run_with(
                &program,
                &over(&[("d", Tags::Range(0, 110))]),
                &optimisations,
                Fleet::new(window, 1),
            )
        });
        assert_eq!((kept.values(), kept.calls), (retired.values(), retired.calls), "{stream}");
    }
}

#[test]
fn time_spent_on_repeated_arguments_is_reported() {
    let run = run("plain(#.d % 2) where dimension d; end", &over(&[("d", Tags::Range(0, 9))]));
    assert_eq!(run.summary.repeated.values().map(|time| time.as_secs()).collect::<Vec<_>>(), [8]);
}
