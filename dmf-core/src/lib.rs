//! Values, demands and the dispatcher that migrates them.
//!
//! Generators and workers see only [`IDemandDispatcher`]. A middleware plugs in underneath as an
//! [`ITransportAgent`].

pub mod agent;
pub mod codec;
pub mod demand;
pub mod dispatch;
pub mod dispatcher;
pub mod key;
pub mod memory;
pub mod signature;
pub mod value;
mod wire;

pub use agent::ITransportAgent;
pub use demand::{Code, Computed, Demand, Language, Outcome, Procedure};
pub use dispatch::IDemandDispatcher;
pub use dispatcher::Dispatcher;
pub use key::FleetKey;
pub use signature::{ResourceId, Signature};
pub use value::Value;
pub use wire::PROTOCOL_VERSION;
