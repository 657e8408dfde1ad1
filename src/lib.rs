//! A demand-driven runtime for Lucid, with worker fleets over AMQP, Redis and ZeroMQ.
//!
//! This crate wires the others together, and is the `gipsy` command.

pub mod cli;
mod input;
mod output;
pub mod procedures;

pub use dmf_core as dmf;
pub use gipsy_generator as generator;
pub use gipsy_transports as transports;
pub use gipsy_worker as worker;
pub use lucid_frontend as frontend;
