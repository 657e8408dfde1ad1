//! What a worker computes of a distributed variable, and what stays with the generator.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, mpsc};

use dmf_core::{Code, Procedure, Value};
use gipsy_generator::{
    Distribution, Generator, INTENSIONAL, InputSource, Intension, Query, Sink, Tags,
};
use lucid_frontend::core::Program;
use lucid_frontend::{Input, Options};

use crate::fleet::Fleet;
use crate::harness::{compile_with, environment, over};

pub struct Run {
    pub rows: Vec<(Vec<Value>, Value)>,
    /// The generator's calls, sorted.
    pub here: Vec<String>,
    /// The worker's.
    pub there: Vec<String>,
    most_outstanding: usize,
}

struct Answers(mpsc::Sender<Value>);

impl Sink for Answers {
    fn row(&mut self, _: &[Value], value: &Value) -> ControlFlow<()> {
        self.0.send(value.clone()).unwrap();
        ControlFlow::Continue(())
    }
}

/// Runs a program, whose input is `given`, with one worker. `None` if it cannot be split there.
pub fn distributed(
    program: &Program,
    query: &Query,
    name: &str,
    given: Arc<dyn InputSource>,
) -> Option<Run> {
    let generator = Generator::distributing(program, query, name).ok()?;
    let Some(Distribution::Split(split)) = generator.distribution.clone() else { return None };
    let ((ask, demands), (reply, answers)) = (mpsc::channel(), mpsc::channel());
    let answers = Mutex::new(answers);
    let (mut here, there) = (Fleet::new(50, 1), Arc::new(Fleet::new(2, 2)));
    here.worker = Some(Box::new(move |arguments| {
        ask.send(arguments).unwrap();
        answers.lock().unwrap().recv().unwrap()
    }));
    let (here, mut rows) = (Arc::new(here), Vec::new());
    let (mut near, far) = (
        environment(program, &generator, here.clone()),
        environment(program, &generator, there.clone()),
    );
    near.inputs.insert("given".into(), given);
    near.dispatch
        .as_mut()?
        .procedures
        .insert(INTENSIONAL, Arc::new(Procedure::new("intension", Code::BuiltIn)));
    let program = program.clone();
    std::thread::spawn(move || {
        Intension::new(&program, &split)
            .serve(&far, &mut demands.into_iter(), &mut Answers(reply))
            .unwrap()
    });
    generator.run(&near, &mut rows).unwrap();
    let calls = |fleet: &Fleet| {
        let mut calls = std::mem::take(&mut fleet.log.lock().unwrap().calls);
        calls.sort();
        calls
    };
    let most_outstanding = here.log.lock().unwrap().most_outstanding;
    Some(Run { rows, here: calls(&here), there: calls(&there), most_outstanding })
}

/// 10, 11, 12.
struct Three;

impl InputSource for Three {
    fn get(&self, index: u64) -> Result<Value, String> {
        Ok(if index < 3 { Value::Int(10 + index as i64) } else { Value::Eod })
    }
}

fn run(subject: &str, definitions: &str, tags: Tags) -> Option<Run> {
    let given = Input { name: "given".into(), dimension: Some("d".into()) };
    let inputs = Vec::from_iter(definitions.contains("given").then_some(given));
    let program = compile_with(
        &format!("{subject} where dimension d; {definitions} end"),
        &Options { inputs, ..Options::default() },
    );
    distributed(&program, &over(&[("d", tags)]), "v", Arc::new(Three))
}

#[test]
fn a_chain_over_an_input_runs_whole_on_the_worker_and_all_at_once() {
    let run = run("v", "v = plain(b); b = pure(a + 10); a = plain(given);", Tags::From(0)).unwrap();
    assert!(run.here.iter().all(|call| call.starts_with("intension")), "{:?}", run.here);
    assert_eq!((run.rows.len(), run.there.len(), run.most_outstanding), (3, 9, 4));
}

#[test]
fn a_result_that_is_shared_stays_with_the_generator() {
    let run = run("v + x", "v = plain(x + prev.d x + pure(7)); x = plain(#.d);", Tags::Range(1, 2))
        .unwrap();
    let here: Vec<&String> =
        run.here.iter().filter(|call| !call.starts_with("intension")).collect();
    assert_eq!(here, ["plain(0)", "plain(1)", "plain(2)", "pure(7)"]);
    assert_eq!(run.there, ["plain(10)", "plain(8)"]);
}

#[test]
fn a_variable_that_needs_itself_takes_one_demand() {
    let run = run(
        "v",
        "v = if #.d < 2 then #.d else prev.d v + prev.d prev.d v fi;",
        Tags::Range(60, 60),
    )
    .unwrap();
    assert_eq!((&run.rows[0].1, run.here.len()), (&Value::Int(1_548_008_755_920), 1));
}

#[test]
fn a_variable_that_may_or_may_not_need_a_shared_result_is_not_split() {
    assert!(run("v", "v = 0 fby.d v + plain(#.d);", Tags::Range(0, 3)).is_none());
}
