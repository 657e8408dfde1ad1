//! The benchmarks behind `gipsy bench`.
//!
//! An [`experiment`] says what to measure. A [`study`] carries it out, one [`trial`] at a time,
//! and saves [`results`], of which [`analysis`] and [`report`] make figures and pages.

pub mod analysis;
pub mod experiment;
pub mod report;
pub mod results;
pub mod study;
pub mod trial;
pub mod units;
