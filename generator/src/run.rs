//! What a run is given, and what it gives back.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use dmf_core::Value;
use dmf_core::dispatch::DispatchError;
use dmf_core::observation::Observation;
use dmf_core::value::Span;
use lucid_frontend::core::ProcedureId;
use tokio_util::sync::CancellationToken;

use crate::{Explanation, InputSource, ProcedureDispatch, ReadFile};

/// A stream with this many errors in a row is taken to have no end.
pub const MAX_FAILURES: u64 = 100_000;

/// The world around a run.
pub struct Environment {
    /// The way to workers. A program without procedures needs none.
    pub dispatch: Option<ProcedureDispatch>,
    /// The run fails once the process holds more bytes than this.
    pub max_memory: u64,
    /// Cancel it to have the run fail as if it had passed `max_memory`.
    pub out_of_memory: CancellationToken,
    /// Cancel it to stop the run.
    pub interrupt: CancellationToken,
    /// A source for each of the program's inputs, by name.
    pub inputs: BTreeMap<String, Arc<dyn InputSource>>,
    /// How `file(path)` reads. By default it is refused.
    pub read_file: Box<ReadFile>,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            dispatch: None,
            max_memory: u64::MAX,
            out_of_memory: CancellationToken::new(),
            interrupt: CancellationToken::new(),
            inputs: BTreeMap::new(),
            read_file: Box::new(|_| Err(std::io::Error::other("this run may not read files"))),
        }
    }
}

/// Takes a run's output. To end the run quietly, a method returns `Break`.
pub trait Sink {
    /// Takes the next row, with one tag for each axis. Its value may be an error, and is never `eod`.
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()>;

    /// Takes the demands behind the row just given, if the generator is one that explains.
    fn explained(&mut self, _explanation: &Explanation) {}

    /// Takes what a procedure printed.
    fn printed(&mut self, _text: &str) {}

    /// Takes what a worker observed of a call.
    fn observed(&mut self, _observation: Observation) {}

    /// Learns that a call has failed, even if no row shows it.
    fn call_failed(&mut self) {}

    /// Passes on what is buffered. It is called whenever the next row may be slow to come.
    fn flush(&mut self) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Collects the rows.
impl Sink for Vec<(Vec<Value>, Value)> {
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()> {
        self.push((tags.to_vec(), value.clone()));
        ControlFlow::Continue(())
    }
}

/// What a finished run has to say.
#[derive(Debug)]
pub struct Summary {
    /// The time that plain procedures spent getting the same result from the same arguments again.
    pub repeated: BTreeMap<ProcedureId, Duration>,
    /// How often the run began a definition or took a turn of a loop. Each such step does a bounded
    /// number of operations. It is 0 except after [`Generator::counting`](crate::Generator::counting).
    pub steps: u64,
    /// How many of the interpreter's demands native code has answered.
    pub native_answers: u64,
    /// How many values other threads have computed for native code.
    pub shared_values: u64,
}

/// Why a run could not give all its rows.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// It passed [`Environment::max_memory`].
    #[error("out of memory while evaluating `{name}`")]
    OutOfMemory {
        /// The variable or function that most of it went to.
        name: String,
        /// Where that is defined.
        span: Span,
        /// How many demands were unfinished, if it went to a chain of them.
        depth: Option<usize>,
    },
    /// Rows that were to go on until `eod` kept failing.
    #[error(
        "stopped after {MAX_FAILURES} failed rows in a row, since the stream may never end; \
         a filter fails for good once its condition has, unless that tests `not iserror` first"
    )]
    Endless,
    /// A segment does not compile or load. This is the compiler's message.
    #[error("{0}")]
    Unusable(String),
    /// An input has no source, or its source failed. This is the message.
    #[error("{0}")]
    Input(String),
    /// Demands cannot reach workers.
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
    /// [`Environment::interrupt`] was cancelled.
    #[error("interrupted")]
    Interrupted,
}
