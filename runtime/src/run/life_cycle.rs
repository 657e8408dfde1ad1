//! The steps of a run: join the fleet, evaluate, save the last results, leave, and report.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use gipsy_generator::{Environment, Generator, RunError, Summary};
use lucid_frontend::Diagnostic;
use tokio::task::spawn_blocking;

use super::control::RunControl;
use super::fleet::RunConnections;
use super::job::Job;
use super::statistics::Statistics;
use crate::error::Error;
use crate::input::read_whole;
use crate::output::Output;
use crate::program::Program;
use crate::resources::Resources;

/// How long an interrupted evaluation has to notice. It may be stuck writing its output.
const GRACE: Duration = Duration::from_millis(500);
/// The time spent on repeated arguments that earns a hint.
const NOTICEABLE: Duration = Duration::from_millis(200);

/// How a run ended.
#[derive(Debug)]
pub struct Finished {
    /// Its counts and times, if it came as far as evaluating.
    pub statistics: Option<Statistics>,
    /// Whether it gave all its rows.
    pub outcome: Result<(), Error>,
}

pub async fn run(
    mut job: Job,
    output: impl Output,
    resources: Arc<Resources>,
    control: RunControl,
) -> Finished {
    let mut connections = RunConnections::default();
    let joined =
        control.stop.run_until_cancelled(connections.join(&mut job, &resources, &control)).await;
    let dispatch = match joined.unwrap_or(Err(Error::Interrupted)) {
        Ok(dispatch) => dispatch,
        Err(error) => {
            connections.leave().await;
            return Finished { statistics: None, outcome: Err(error) };
        }
    };
    let Job { program, generator, inputs, max_memory, statistics_file, trace_file, began, .. } =
        job;
    let tracing = trace_file.map(|file| tokio::spawn(file.record(connections.dispatcher.clone())));
    let environment = Environment {
        dispatch,
        max_memory: max_memory.0,
        interrupt: control.stop.child_token(),
        inputs,
        read_file: Box::new(|path| read_whole(path.as_ref())),
    };

    let (name, evaluation_began) = (program.source.name.clone(), Instant::now());
    let mut evaluation =
        spawn_blocking(move || evaluate(generator, &environment, &program, output));
    let outcome = match control.stop.run_until_cancelled(&mut evaluation).await {
        Some(Ok(outcome)) => outcome,
        Some(Err(_)) => Err(Error::internal("the engine stopped on a fault of its own")),
        None => {
            let _ = tokio::time::timeout(GRACE, evaluation).await;
            Err(Error::Interrupted)
        }
    };
    let evaluation_time = evaluation_began.elapsed();
    control.stop.cancel();

    let has_finished = matches!(outcome, Ok(()) | Err(Error::RowsFailed { .. }));
    let saved = connections.close_store(has_finished).await;
    let has_left = control.abandon.run_until_cancelled(connections.leave()).await.is_some();
    let demands = connections.dispatcher.as_ref().map(|it| it.stats()).unwrap_or_default();
    let store = connections.store_stats();
    let statistics =
        Statistics::new(name, &control.counts, began.elapsed(), evaluation_time, demands, store);
    let written = statistics_file.map_or(Ok(()), |file| file.write(&statistics));
    // The trace ends when the run has left the fleet.
    let traced = match tracing.filter(|_| has_left) {
        Some(task) => task.await.unwrap_or_else(|panic| Err(Error::internal(panic))),
        None => Ok(()),
    };
    Finished { statistics: Some(statistics), outcome: saved.and(outcome).and(written).and(traced) }
}

fn evaluate(
    generator: Generator,
    environment: &Environment,
    program: &Program,
    mut output: impl Output,
) -> Result<(), Error> {
    let summary = generator.run(environment, &mut output);
    let finished = output.finish();
    let summary =
        summary.map_err(|error| explain(error, program, ByteSize(environment.max_memory)))?;
    hints(&summary, program).for_each(|hint| output.printed(&hint));
    finished
}

fn explain(error: RunError, program: &Program, max_memory: ByteSize) -> Error {
    let RunError::OutOfMemory { name, span, depth } = &error else {
        return if matches!(error, RunError::Interrupted) {
            Error::Interrupted
        } else {
            Error::Evaluation(error)
        };
    };
    let (label, advice) = match depth {
        Some(depth) => (
            format!("{depth} demands are waiting for each other"),
            format!("check that `{name}` reaches a base case"),
        ),
        None => (
            "its values take most of it".into(),
            format!("check whether `{name}` grows without end"),
        ),
    };
    let diagnostic =
        Diagnostic::new(format!("{error}: the run passed its memory limit of {max_memory}"))
            .label(*span, label)
            .hint(format!("{advice}, or raise --max-memory"));
    Error::OutOfMemory(program.source.diagnostics(vec![diagnostic]))
}

/// Suggests `immutable` for each plain procedure that kept giving the same results.
fn hints(summary: &Summary, program: &Program) -> impl Iterator<Item = String> {
    let repeated = summary.repeated.iter().filter(|(_, wasted)| **wasted >= NOTICEABLE);
    repeated.map(|(&procedure, wasted)| {
        let (name, seconds) = (&program.core[procedure].name, wasted.as_secs_f64());
        format!(
            "hint: `{name}` spent {seconds:.1} s getting the same results from arguments that it had already had. \
             If they alone decide its result, write `immutable {name};` under `#funcdecl`, and it will run once for each.\n"
        )
    })
}
