//! Values, demands and the dispatcher that migrates them.
//!
//! Generators see only [`IDemandDispatcher`], and workers only [`DemandSource`]. A middleware plugs in
//! underneath as an [`ITransportAgent`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use dmf_core::dispatcher::Fleet;
//! use dmf_core::memory::MemoryTransport;
//! use dmf_core::*;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let fleet = Fleet::new(vec![Arc::new(MemoryTransport::default())]);
//! let generator = Dispatcher::connect(&fleet, Default::default()).await?;
//! let worker = WorkerDispatcher::connect(&fleet, Default::default()).await?;
//!
//! let procedure = Arc::new(Procedure::new("echo", Code::BuiltIn));
//! let arguments = vec![Value::Int(7)];
//! let signature = Signature::of_call(&procedure, &arguments);
//! generator.write_demands(vec![Demand { signature, procedure, arguments, seed: 0 }]);
//!
//! let assignment = worker.read_demands().await.expect("the worker is not draining");
//! let outcome = Outcome::Returned(assignment.demands[0].arguments[0].clone());
//! let result = Computed::new(signature, outcome);
//! worker.write_results(assignment.ticket, vec![result]);
//!
//! assert_eq!(generator.read_results().await?[0].outcome, Outcome::Returned(Value::Int(7)));
//! # Ok(())
//! # }
//! ```

pub mod agent;
pub mod codec;
pub mod demand;
pub mod dispatch;
pub mod dispatcher;
mod hashes;
pub mod key;
pub mod memory;
pub mod observation;
pub mod signature;
pub mod unit;
pub mod value;
mod wire;

pub use unit::{Language, Unit};
pub use value::Value;
pub use {
    agent::ITransportAgent,
    demand::{Code, Computed, Demand, Need, Outcome, Procedure},
    dispatch::{DemandSource, IDemandDispatcher},
    dispatcher::{Dispatcher, WorkerDispatcher},
    key::FleetKey,
    signature::{Digest, ResourceId, Signature},
    wire::PROTOCOL_VERSION,
};
