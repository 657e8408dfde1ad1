//! The eduction engine, which evaluates a core program.
//!
//! [`Generator::new`] analyses and compiles a program for the rows that are wanted.
//! [`Generator::run`] evaluates them on the calling thread, and sends procedure calls to workers
//! through an [`IDemandDispatcher`](dmf_core::IDemandDispatcher).

#![deny(unsafe_code)]

mod code;
mod comparison;
mod compiled;
mod console;
mod demands;
mod explain;
mod footprint;
mod generator;
mod input;
mod intension;
mod intrinsic;
mod machine;
mod memo;
mod native;
pub mod operators;
mod optimisations;
mod plan;
mod query;
mod retirement;
pub mod reuse;
mod rows;
mod run;
mod schedule;
pub mod store;
mod warehouse;

pub use console::Console;
pub use demands::ProcedureDispatch;
pub use explain::{Detail, Explanation};
pub use generator::Generator;
pub use input::{InputSource, ReadFile};
pub use intension::Intension;
pub use native::Strategy;
pub use optimisations::Optimisations;
pub use plan::{Distribution, INTENSIONAL, Split};
pub use query::{Axis, Query, QueryError, Tags};
pub use run::{Environment, RunError, Sink, Summary};
