//! The engine, from source text to rows, with a scripted fleet in place of workers.

mod agreement;
mod errors;
mod fleet;
mod harness;
mod naive;
mod programs;
mod scale;
mod waiting;
