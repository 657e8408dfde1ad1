//! On generated programs the engine gives the naive evaluator's values and makes its calls, whatever
//! is optimised, however small the window, and in whatever order results arrive.

use std::collections::BinaryHeap;
use std::sync::Arc;

use dmf_core::Value;
use gipsy_generator::{Detail, Generator, InputSource, Optimisations, Query, Tags};
use lucid_frontend::{Input, Options};

use crate::distribution::distributed;
use crate::fleet::Fleet;
use crate::harness::{compile, compile_with, eager, environment, over, run_with};
use crate::naive::{Naive, input};
use crate::programs::program;

/// Which of several errors comes first is left open.
fn shown(value: &Value) -> String {
    if matches!(value, Value::Error(_)) { "error".into() } else { value.to_string() }
}

/// The input, which claims now and then that it would block.
struct Hesitant(u64);

impl InputSource for Hesitant {
    fn get(&self, index: u64) -> Result<Value, String> {
        Ok(input(index))
    }

    fn would_block(&self, index: u64) -> bool {
        index % 3 == self.0 % 3
    }
}

/// From this seed, the rows are many enough for cells to be retired again and again.
const LONG: u64 = 1 << 20;

/// How many demands native code answered, if the naive evaluator could finish the program.
fn agrees(seed: u64) -> Option<u64> {
    let source = program(seed);
    let inputs = vec![Input { name: "given".into(), dimension: Some("d".into()) }];
    let program = compile_with(&source, &Options { inputs, ..Options::default() });
    let (d, e) = match seed / 2 % 3 {
        _ if seed >= LONG => (Tags::Range(0, 70), vec![Value::Int(2)]),
        0 => (Tags::Range(0, 12), vec![Value::Int(2)]),
        1 => (Tags::Range(3, 5), vec![Value::Int(3), Value::Int(-1), Value::Int(1)]),
        _ => (Tags::Range(-1, 2), vec![Value::Int(0), Value::Float(1.5)]),
    };
    let Tags::Range(first, last) = d else { unreachable!() };
    let mut naive = Naive::new(&program, if seed >= LONG { 60_000 } else { 20_000 });
    let contexts = (first..=last)
        .flat_map(|d| e.iter().map(move |e| [("d", Value::Int(d)), ("e", e.clone())]));
    let values = contexts.map(|context| naive.row(&context)).collect::<Option<Vec<_>>>()?;
    let values: Vec<String> =
        values.iter().filter(|value| **value != Value::Eod).map(shown).collect();
    let mut calls: Vec<String> = naive.calls.into_values().collect();
    calls.sort();

    let query = match &e[..] {
        [only] => Query { at: vec![("e".into(), only.clone())], ..over(&[("d", d)]) },
        _ => over(&[("d", d), ("e", Tags::List(e))]),
    };
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut coin = || rng.bool();
    let mixed = Optimisations {
        copies: coin(),
        in_place: coin(),
        by_value: coin(),
        shifts: coin(),
        loops: coin(),
        machine_code: coin() && coin(),
        lookahead: false,
        retained: Some(1),
        head_start: 2,
        ..eager()
    };
    let none = Optimisations {
        copies: false,
        in_place: false,
        by_value: false,
        shifts: false,
        loops: false,
        machine_code: false,
        lookahead: false,
        retained: None,
        ..Optimisations::default()
    };
    let guessing = Optimisations { lookahead: true, machine_code: false, ..mixed.clone() };
    let mut native_answers = 0;
    for (optimisations, window) in [
        (Some(Optimisations::default()), 1),
        (Some(mixed), 3),
        (Some(guessing), 6),
        (Some(none), 1000),
        (None, 2),
    ] {
        let generator = match &optimisations {
            Some(optimisations) => Generator::new(&program, &query, optimisations).unwrap(),
            None => Generator::explaining(&program, &query, Detail::default()).unwrap(),
        };
        let (fleet, mut rows) = (Arc::new(Fleet::new(window, seed)), Vec::new());
        let mut environment = environment(&program, &generator, fleet.clone());
        environment.inputs.insert("given".into(), Arc::new(Hesitant(seed)));
        native_answers += generator.run(&environment, &mut rows).unwrap().native_answers;
        let got: Vec<String> = rows.iter().map(|(_, value)| shown(value)).collect();
        let mut log = fleet.log.lock().unwrap();
        log.calls.sort();
        if window > 1 && optimisations.as_ref().is_some_and(|chosen| chosen.lookahead) {
            log.calls.retain(|call| call.starts_with("plain") || calls.contains(call));
        }
        assert_eq!(
            (&got, &log.calls),
            (&values, &calls),
            "seed {seed} with {optimisations:?}:\n{source}"
        );
        assert!(log.most_outstanding <= window);
    }
    let plain = |calls: &[String]| {
        calls.iter().filter(|call| call.starts_with("plain")).cloned().collect::<Vec<_>>()
    };
    for name in ["v1", "v2", "v3"] {
        if let Some(run) = distributed(&program, &query, name, Arc::new(Hesitant(seed))) {
            let got: Vec<String> = run.rows.iter().map(|(_, value)| shown(value)).collect();
            let made = [plain(&run.here), plain(&run.there)]
                .concat()
                .into_iter()
                .collect::<BinaryHeap<_>>()
                .into_sorted_vec();
            assert_eq!(
                (&got, made),
                (&values, plain(&calls)),
                "seed {seed}, distributing {name}:\n{source}"
            );
        }
    }
    Some(native_answers)
}

fn agree_on(seeds: std::ops::Range<u64>) {
    let answers: Vec<u64> = seeds.clone().filter_map(agrees).collect();
    let (finished, native) = (answers.len(), answers.iter().filter(|&&count| count > 0).count());
    assert!(native > finished / 8, "only {native} programs ran native code");
    assert!(finished > seeds.count() / 2, "only {finished} programs terminate");
}

#[test]
fn the_engine_agrees_with_the_naive_evaluator() {
    agree_on(0..700);
    agree_on(LONG..LONG + 200);
}

#[test]
#[ignore = "slow"]
fn the_engine_agrees_with_the_naive_evaluator_on_many_more() {
    agree_on(700..20_000);
}

#[test]
#[ignore = "slow"]
fn the_engine_agrees_with_the_naive_evaluator_on_many_long_runs() {
    agree_on(LONG + 200..LONG + 6000);
}

#[test]
fn machine_arithmetic_agrees_with_the_operators_at_the_edges() {
    let numbers = "0 1 -1 2 7 -7 10007 4294967296 9007199254740993 9223372036854775807 -9223372036854775807 \
                   (-9223372036854775807-1) 0.0 -0.0 2.5 -1e308 9007199254740992.0 sqrt(-1) true eod";
    let numbers: Vec<&str> = numbers.split_whitespace().collect();
    let operators = ["+", "-", "*", "/", "%", "<", "<=", "==", "!=", ">", ">=", "and", "or"];
    let mut forms: Vec<String> =
        operators.iter().map(|operator| format!("a {operator} B")).collect();
    forms.extend(
        operators[5..].iter().map(|operator| format!("if a {operator} B then 1 else 2 fi")),
    );
    forms.extend(
        ["min(a, B)", "max(a, B, 3)", "abs(B)", "-(B)", "sqrt(B)", "not B", "iseod (B)"]
            .map(String::from),
    );
    let select = |tag: &str| {
        (0..)
            .zip(&numbers)
            .map(|(n, number)| format!("if #.{tag} == {n} then {number} else "))
            .collect::<String>()
            + "0"
    };
    let last = numbers.len() as i64 - 1;
    for form in forms {
        // The right operand is in a register, and then each constant in turn.
        let cases: Vec<String> = (0..)
            .zip(&numbers)
            .map(|(n, b)| format!("if #.e == {n} then ({}) else ", form.replace('B', b)))
            .collect();
        for body in [form.replace('B', "b"), cases.concat() + "0"] {
            let program = compile(&format!(
                "{body} where dimension d, e; a = {}; b = {}; end",
                select("d"),
                select("e")
            ));
            let mut naive = Naive::new(&program, u32::MAX);
            let query = over(&[("d", Tags::Range(0, last)), ("e", Tags::Range(0, last))]);
            let runs = [Optimisations::default(), eager()]
                .map(|it| run_with(&program, &query, &it, Fleet::new(1, 0)));
            assert!(runs[1].summary.native_answers > 0, "{form}");
            for (tags, value) in runs.into_iter().flat_map(|run| run.rows) {
                let expected =
                    naive.row(&[("d", tags[0].clone()), ("e", tags[1].clone())]).unwrap();
                assert_eq!(shown(&value), shown(&expected), "{form} at {tags:?}");
            }
        }
    }
}
