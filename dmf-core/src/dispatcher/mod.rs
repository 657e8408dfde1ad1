//! The dispatchers of generators and workers, and all the policy of demand migration.
//!
//! `generator` and `worker` are the two sides, as state machines without I/O. They talk through
//! `session`s and `links`; a `connection` task for each transport does what they leave there.

mod connection;
mod direct;
mod for_generator;
mod for_worker;
mod generator;
mod large;
mod links;
mod node;
mod observer;
mod parts;
mod process;
mod reception;
mod session;
mod settings;
mod shared;
mod start;
mod stats;
mod status;
mod stream;
mod timing;
mod worker;

pub use direct::DirectDispatcher;
pub use for_generator::Dispatcher;
pub use for_worker::WorkerDispatcher;
pub use observer::{NoAnswer, Observer};
pub(crate) use process::Process;
pub use settings::{Batch, BatchError, Fleet, GeneratorSettings, WorkerSettings, host_name};
pub use start::ConnectError;
pub use stats::{ProcedureStats, Stats, Timeline, TransportStats, Work, WorkerStats};
pub use status::{FleetStatus, Progress, RunStatus, WorkerStatus};
pub use timing::EXPIRY;
pub use worker::MAX_SLOTS;
