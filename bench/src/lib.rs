//! Benchmarks, and the private brokers that they and the tests start.
//!
//! An [`experiment`] says what to measure. A [`study`] carries it out, one [`trial`] at a time,
//! and saves [`results`], of which [`analysis`] and [`report`] make figures and pages. All but
//! [`brokers`] need the feature `study`.

#[cfg(feature = "study")]
pub mod analysis;
pub mod brokers;
#[cfg(feature = "study")]
pub mod experiment;
#[cfg(feature = "study")]
pub mod report;
#[cfg(feature = "study")]
pub mod results;
#[cfg(feature = "study")]
pub mod study;
#[cfg(feature = "study")]
pub mod trial;
#[cfg(feature = "study")]
pub mod units;
