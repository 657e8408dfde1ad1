//! What errors say.

use dmf_core::Value;
use gipsy_generator::{Environment, Generator, Optimisations, Query, RunError, Tags};

use crate::harness::{compile, over, run, value};

#[test]
fn an_error_has_the_place_and_context_in_which_it_arose() {
    let source = "prev.d (6 / #.d) where dimension d; end";
    let Value::Error(failure) = &run(source, &over(&[("d", Tags::Range(1, 1))])).rows[0].1 else {
        panic!()
    };
    let span = failure.span.unwrap();
    assert!(source[span.start as usize..span.end as usize].contains("6 / #.d"));
    assert_eq!(failure.context, [("d".into(), "0".into())]);
}

#[test]
fn a_cycle_lists_its_variables() {
    assert!(
        value("a where a = b + 1; b = c * 2; c = a - 1; end")
            .contains("cycle: `a` depends on itself in the same context: a -> b -> c -> a")
    );
    assert!(value("a where a = b; b = a; end").contains("a -> b -> a"));
}

#[test]
fn a_cycle_that_shows_only_after_a_wait_is_found() {
    let message = value("[a, b] where a = if plain(true) then b + 1 else 0 fi; b = a + 1; end");
    assert!(message.contains("a -> b -> a") || message.contains("b -> a -> b"), "{message}");
}

#[test]
fn a_runaway_program_names_its_variable_or_function() {
    for (source, culprit) in [
        ("first endless where endless = next endless + 1; end", "endless"),
        ("f(1) where f(n) = 1 + f(n + 1); end", "f"),
    ] {
        let generator =
            Generator::new(&compile(source), &Query::default(), &Optimisations::default()).unwrap();
        let max_memory = memory_stats::memory_stats().unwrap().physical_mem as u64 + (30 << 20);
        let error = generator
            .run(&Environment { max_memory, ..Environment::default() }, &mut Vec::new())
            .unwrap_err();
        assert!(matches!(&error, RunError::OutOfMemory { name, .. } if name == culprit), "{error}");
    }
}

#[test]
fn an_endless_search_can_be_interrupted() {
    let generator =
        Generator::new(&compile("1 asa false"), &Query::default(), &Optimisations::default())
            .unwrap();
    let environment = Environment::default();
    environment.interrupt.cancel();
    assert!(matches!(generator.run(&environment, &mut Vec::new()), Err(RunError::Interrupted)));
}

#[test]
fn an_error_has_the_chain_of_demands_that_led_to_it() {
    for (source, chain) in [
        (
            "a where a = b + b; b = f(2); f(n) = if n == 0 then c else f(n - 1) fi; c = 1 / 0; end",
            "c f b a",
        ),
        ("a @.d 2 where dimension d; a = prev b; b = plain(12 + #d); end", "b[d=1] a[d=2]"),
        ("a @.d 2 where dimension d; a = prev b; b = 1 / plain(0); end", "b[d=1] a[d=2]"),
    ] {
        let Value::Error(failure) = &run(source, &Query::default()).rows[0].1 else { panic!() };
        let links = failure.chain.iter().map(|dispatch| {
            let tags = dispatch.context.iter().map(|(name, tag)| format!("[{name}={tag}]"));
            std::iter::once(dispatch.name.to_string()).chain(tags).collect::<String>()
        });
        assert_eq!(links.collect::<Vec<_>>().join(" "), chain, "{source}");
    }
}

#[test]
fn a_fold_over_a_stream_that_fails_for_good_gives_the_error() {
    for stream in [
        "elements.d(pure(13))",
        "1 wvr.d plain(elements.d([1, 13, 2])) > 0",
        "if #.d < \"ten\" then 1 else eod fi",
    ] {
        let cause = crate::harness::value(&format!(
            "failure(count.d({stream})).cause where dimension d; end"
        ));
        assert!(cause.contains("unlucky") || cause.contains("ten"), "{stream}: {cause}");
    }
}

#[test]
fn errors_that_are_not_in_a_row_do_not_stop_a_fold() {
    let source = "count.d(if #.d == 250000 then eod elseif #.d % 90000 == 0 then 1 else bad fi) where dimension d; bad = 1 / 0; end";
    assert_eq!(crate::harness::value(source), "250000");
}

#[test]
fn a_failure_names_its_procedure() {
    assert_eq!(
        crate::harness::value("failure(1 + pure(plain(13)))"),
        r#"{procedure: "plain", cause: "unlucky", trace: ""}"#
    );
}
