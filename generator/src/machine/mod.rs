//! The register machine that performs eduction. It is made of parts that each own their state, and
//! the loop in `execute` gives each instruction to the part that it concerns.

mod error_runs;
mod error_trace;
mod execute;
mod inputs;
mod interpreter;
mod slow_path;
mod tiering;
mod tracer;
mod waiting;

use error_runs::ErrorRuns;
pub use error_trace::ErrorTrace;
pub use inputs::{RunInputs, UnreadInput};
pub use interpreter::{Cursor, Interpreter, Parked};
pub use tiering::{Alarm, Tiering};
pub use tracer::Tracer;
pub use waiting::{Blocker, TaskAge, TaskCell, Tasks, Waiting};

use crate::warehouse::Word;

/// Why [`Machine::execute`] returned.
pub enum Stop {
    /// The unit that the scheduler started has returned this.
    Done(Word),
    /// A pause was requested. The machine can go on from here, and nothing else may run first.
    Paused(Cursor),
    /// The instruction at the cursor cannot be performed yet. The evaluation can be parked.
    Blocked(Cursor, Blocker),
}

pub struct Machine<'a> {
    pub interpreter: Interpreter<'a>,
    pub waiting: Waiting<'a>,
    pub inputs: RunInputs<'a>,
    pub tiering: Tiering<'a>,
    pub tracer: Tracer,
    pub error_runs: ErrorRuns,
}
