//! Benchmarks, and the private brokers that they and the tests start.

pub mod brokers;
