//! The eduction engine, which evaluates a core program.
//!
//! [`Generator::new`] analyses and compiles a program for the rows that are wanted.
//! [`Generator::run`] evaluates them on the calling thread, and sends procedure calls to workers
//! through an [`IDemandDispatcher`](dmf_core::IDemandDispatcher).

mod code;
mod comparison;
mod console;
mod demands;
mod eager;
mod explain;
mod generator;
mod input;
mod intension;
mod machine;
mod memo;
mod native;
pub mod operators;
mod plan;
mod query;
mod reading;
mod retirement;
pub mod reuse;
mod rows;
mod run;
mod schedule;
pub mod store;
mod warehouse;

pub use console::Console;
pub use demands::Link;
pub use explain::{Detail, Explanation};
pub use generator::{Generator, Optimisations};
pub use input::{ReadFile, Source};
pub use intension::{Distribution, Intension};
pub use plan::{INTENSIONAL, Split};
pub use query::{Axis, Query, QueryError, Tags};
pub use run::{Environment, RunError, Sink, Summary};
