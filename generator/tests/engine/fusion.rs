//! Which calls are fused, and that fusing them changes nothing else.

use std::sync::Arc;

use dmf_core::Value;
use gipsy_generator::{Generator, Optimisations, Query, Tags};

use crate::fleet::Fleet;
use crate::harness::{compile, environment, over, run_with};
use crate::naive::Naive;
use crate::programs::program;

/// The names of the different demands that a program makes for `d` from 0 to 9.
fn demanded(subject: &str, definitions: &str) -> String {
    let program = compile(&format!("{subject} where dimension d, e; {definitions} end"));
    let query = over(&[("d", Tags::Range(0, 9))]);
    let generator = Generator::new(&program, &query, &Optimisations::default()).unwrap();
    let fleet = Arc::new(Fleet::new(100, 1).fusing(0));
    let environment = environment(&program, &generator, fleet.clone());
    generator.run(&environment, &mut Vec::new()).unwrap();
    Vec::from_iter(fleet.log.lock().unwrap().demanded.iter().cloned()).join(" ")
}

#[test]
fn a_result_that_only_the_next_call_takes_is_fused() {
    for (subject, definitions, expected) in [
        ("plain(plain(#.d))", "", "plain(plain)"),
        ("plain(x)", "x = plain(#.d);", "plain(plain)"),
        ("f(y)", "f(a) = plain(a); y = x; x = plain(#.d);", "plain(plain)"),
        ("plain(plain(pure(#.d)))", "", "plain(plain(pure))"),
        ("pair(plain(1), plain(plain(2)))", "", "pair(plain, plain(plain))"),
        ("x", "x = 0 fby.d plain(plain(x));", "plain(plain)"),
        ("f(3)", "f(n) = if n == 0 then 0 else plain(plain(f(n - 1))) fi;", "plain(plain)"),
        ("sum.e(plain(plain(elements.e([1, 2, 3]))))", "", "plain(plain)"),
        ("plain(plain(pure(0) + #.d))", "", "plain(plain) pure"),
    ] {
        assert_eq!(demanded(subject, definitions), expected, "{subject}");
    }
}

#[test]
fn a_result_that_the_generator_may_need_is_not_fused() {
    for (subject, definitions, expected) in [
        ("plain(x) + x", "x = plain(#.d);", "plain"),
        ("pair(x, x)", "x = plain(#.d);", "pair plain"),
        ("plain(plain(#.d) + 1)", "", "plain"),
        ("plain(first.d plain(#.d))", "", "plain"),
        ("plain(pure(#.d % 2))", "", "plain pure"),
        ("plain(pure(7))", "", "plain pure"),
        ("plain(pure(#.d)) + pure(3)", "", "plain pure"),
    ] {
        assert_eq!(demanded(subject, definitions), expected, "{subject}");
    }
}

#[test]
fn calls_that_could_run_side_by_side_do_so_while_slots_are_idle() {
    let most_outstanding = |source: &str| {
        let fleet = Fleet::new(100, 1).fusing(0).with_slots(4);
        run_with(&compile(source), &Query::default(), &Optimisations::default(), fleet)
            .most_outstanding
    };
    assert_eq!(most_outstanding("pair(pair(plain(1), plain(2)), plain(plain(3)))"), 3);
    assert_eq!(
        most_outstanding("x @.d 50 where dimension d; x = 0 fby.d pair(x, plain(2 * #.d)); end"),
        4
    );
}

#[test]
fn an_error_has_the_same_source_whichever_call_gives_it() {
    for subject in ["y", "pair(plain(1), y)", "pair(x, 1 / 0)"] {
        let source = format!("{subject} where dimension d; x = plain(#.d); y = plain(x); end");
        let [apart, fused] = [Fleet::new(9, 1), Fleet::new(9, 1).fusing(0)].map(|fleet| {
            let query = over(&[("d", Tags::Range(11, 14))]);
            run_with(&compile(&source), &query, &Optimisations::default(), fleet)
        });
        assert!(matches!(fused.rows[2].1, Value::Error(_)));
        assert_eq!((fused.rows, fused.calls), (apart.rows, apart.calls), "{subject}");
    }
}

#[test]
fn generated_programs_give_the_same_values_calls_and_seeds() {
    let chains = "given = 0; one(x) = plain(plain(x)); two(x) = pair(plain(x), one(#.d));";
    let mut fused_somewhere = 0;
    for seed in (0..1200).step_by(2) {
        let chain = if seed % 4 == 0 { "one(" } else { "two(" };
        let source = program(seed).replace("plain(", chain).replace("given = 0;", chains);
        let program = compile(&source);
        let mut naive = Naive::new(&program, 20_000);
        if !(0..=12).all(|d| naive.row(&[("d", Value::Int(d)), ("e", Value::Int(0))]).is_some()) {
            continue;
        }
        let query = over(&[("d", Tags::Range(0, 12))]);
        let chosen =
            Optimisations { lookahead: false, retained: Some(1), ..Optimisations::default() };
        let run = |fleet: Fleet| {
            let generator = Generator::new(&program, &query, &chosen).unwrap();
            let (fleet, mut rows) = (Arc::new(fleet), Vec::new());
            let environment = environment(&program, &generator, fleet.clone());
            generator.run(&environment, &mut rows).unwrap();
            let shown =
                |value: &Value| (!matches!(value, Value::Error(_))).then(|| value.to_string());
            let values: Vec<_> = rows.iter().map(|(_, value)| shown(value)).collect();
            let mut log = fleet.log.lock().unwrap();
            let mut calls: Vec<_> =
                log.calls.clone().into_iter().zip(log.seeds.drain(..)).collect();
            calls.sort();
            ((values, calls), log.demanded.iter().any(|name| name.contains('(')))
        };
        let (expected, _) = run(Fleet::new(5, seed));
        for (window, slots, left_out) in [(1, 1, 0), (4, 3, 30), (1000, 2, 10)] {
            let (got, any_fused) = run(Fleet::new(window, seed).fusing(left_out).with_slots(slots));
            assert_eq!(got, expected, "seed {seed}, window {window}:\n{source}");
            fused_somewhere += usize::from(any_fused);
        }
    }
    assert!(fused_somewhere > 150, "only {fused_somewhere} runs fused anything");
}
