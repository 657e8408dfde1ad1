//! One measurement, in a process of its own.
//!
//! A study starts `gipsy bench trial` for each, so that no trial inherits another's memory or
//! threads. The two talk in lines of JSON: an `Order` goes in, and `Word`s come out. When its
//! input closes, the trial ends.

mod calls;
mod capacity;
mod fleet;
mod latency;
mod ledger;
mod line;
mod program;
pub(crate) mod raw;
mod recovery;
mod throughput;
pub(crate) mod usage;

use std::io::{self, Read, Write};
use std::ops::Range;
use std::time::Duration;

use dmf_core::agent::TransportError;
use dmf_core::dispatch::DispatchError;
use dmf_core::dispatcher::ConnectError;
use gipsy_transports::{OpenError, Registry};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::experiment::{Cell, Measure, Method, Workload};
use crate::results::Sample;
use fleet::Fleet;
use ledger::Ledger;
use line::Line;
pub(crate) use line::lines_of;
use usage::Meter;

/// The longest that a trial waits without looking whether it should end.
const GLANCE: Duration = Duration::from_millis(100);
/// How long a trial waits for anything at all, beyond a demand's own time.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a study asks of a process.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Measure(Box<Task>),
    /// Be a standing ZeroMQ store at this URL, as `gipsy store` is, but end with the study.
    #[cfg(feature = "zmq")]
    Store(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub cell: Cell,
    pub method: Method,
    /// It may hold a password.
    pub url: String,
    /// The broker's process, if it is on this machine.
    pub broker: Option<u32>,
    /// Whether the broker keeps to a memory cap by itself.
    pub broker_is_capped: bool,
}

/// What a process tells its study.
#[derive(Serialize, Deserialize)]
pub(crate) enum Word {
    /// Kill the broker, start it again, and answer with the seconds that it was down.
    RestartBroker,
    Done(Result<Sample, String>),
}

/// Why a trial measured nothing.
#[derive(Debug, thiserror::Error)]
enum TrialError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
    #[error("wrong result: {0}")]
    Wrong(String),
    #[error("no {0} came within {PATIENCE:?}")]
    Stalled(&'static str),
    #[error("{0}")]
    Failed(String),
    #[error("the study has ended")]
    Dismissed,
}

type Outcome<T> = Result<T, TrialError>;

/// Where numbered demands go, and their results come from.
trait Port: Sync {
    /// How many should be outstanding.
    fn window(&self) -> usize;

    fn send(&self, numbers: Range<u64>) -> Outcome<()>;

    /// The numbers of the results that come within a [`GLANCE`], each checked for its value.
    fn receive(&self) -> Outcome<Vec<u64>>;
}

/// What the parts of a trial share.
struct Context<'a> {
    task: &'a Task,
    registry: &'a Registry,
    /// Moves frames on another thread, as it does under `gipsy run`.
    runtime: &'a Handle,
    study: &'a Line,
}

impl Context<'_> {
    /// Fails if the study has ended, or results have stopped coming.
    fn check(&self, ledger: &Ledger) -> Outcome<()> {
        let patience = PATIENCE + self.task.cell.workload.task().unwrap_or_default();
        if ledger.outstanding > 0 && ledger.last_heard.elapsed() > patience {
            return Err(TrialError::Stalled("result"));
        }
        self.study.check()
    }

    /// Waits for a future, but no longer than `limit`.
    fn within<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(limit, future).await.ok() })
    }
}

/// Carries out the order that comes on `input`. It blocks, while another thread drives `runtime`.
pub fn serve(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
    registry: &Registry,
    runtime: &Handle,
) -> io::Result<()> {
    let lines = lines_of(input);
    let order = serde_json::from_str(&lines.recv().unwrap_or_default())?;
    let study = Line::new(lines, output);
    let outcome = match order {
        Order::Measure(task) => measure(&Context { task: &task, registry, runtime, study: &study }),
        #[cfg(feature = "zmq")]
        Order::Store(url) => keep_store(&url, &study),
    };
    study.say(&Word::Done(outcome.map_err(|error| error.to_string())))
}

fn measure(context: &Context) -> Outcome<Sample> {
    let cell = &context.task.cell;
    let time = |port: &dyn Port, meter: Meter| match cell.measure {
        Measure::Latency { rate } => latency::measure(context, port, meter, rate),
        Measure::Throughput { demands } => throughput::measure(context, port, meter, demands),
        _ => Err(TrialError::Failed(format!("{} has no raw form", cell.measure.name()))),
    };
    if let Measure::Capacity { cap_bytes } = cell.measure {
        return capacity::measure(context, cap_bytes);
    }
    if cell.raw {
        return time(&raw::Raw::start(context)?, Meter::new(context, Vec::new()));
    }
    let mut fleet = Fleet::start(context)?;
    let sample = match (cell.measure, &cell.workload) {
        (Measure::Recovery { fault }, _) => recovery::measure(context, &mut fleet, fault),
        (_, Workload::Program(path)) => program::measure(context, &fleet, path),
        _ => time(&fleet, fleet.meter()),
    }?;
    fleet.count_workers()?;
    Ok(sample)
}

#[cfg(feature = "zmq")]
fn keep_store(url: &str, study: &Line) -> Outcome<Sample> {
    let _store = gipsy_transports::DemandStore::bind(url).map_err(io::Error::other)?;
    study.say(&Word::Done(Ok(Sample::default())))?;
    study.await_end();
    Err(TrialError::Dismissed)
}
