//! Lucid source text to a checked core program.

pub mod core;
