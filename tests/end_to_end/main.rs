//! The `gipsy` binary, as its users run it.

mod brokers;
mod cases;
mod command_line;
mod fleet;
mod formats;
mod manual;
mod process;
mod workers;
