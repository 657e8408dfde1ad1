//! The eduction engine, which evaluates a core program.
//!
//! [`Generator::new`] analyses and compiles a program for the rows that are wanted.
//! [`Generator::run`] evaluates them on the calling thread, and sends procedure calls to workers
//! through an [`IDemandDispatcher`](dmf_core::IDemandDispatcher).

mod code;
mod comparison;
mod demands;
mod generator;
mod input;
mod machine;
pub mod operators;
mod plan;
mod query;
mod retirement;
mod rows;
mod run;
mod schedule;
mod warehouse;

pub use demands::Link;
pub use generator::{Generator, Optimisations};
pub use input::{ReadFile, Source};
pub use query::{Axis, Query, QueryError, Tags};
pub use run::{Environment, RunError, Sink, Summary};
