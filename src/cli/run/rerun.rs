//! `gipsy run --rerun`.

use std::sync::Arc;

use dmf_core::Value;
use gipsy_runtime::{Program, Rerun};

use crate::cli::console;
use crate::cli::error::CommandError;
use crate::cli::signals::Signals;

pub async fn execute(program: &Program, name: &str) -> Result<(), CommandError> {
    let rerun = Arc::new(Rerun::prepare(program, name)?);
    let mut signals = Signals::catch()?;
    tracing::info!("running {} again", rerun.label);
    let caller = rerun.clone();
    let mut call = tokio::task::spawn_blocking(move || caller.call());
    let outcome = loop {
        tokio::select! {
            outcome = &mut call => break outcome.map_err(CommandError::failed)?,
            // Ctrl-C reaches the procedure too, and is for it or its debugger to handle.
            () = signals.termination() => rerun.interrupt(),
        }
    };
    let value = outcome?;
    match value.view() {
        Value::Error(failure) => {
            let trace = failure.trace.trim_start_matches('\n');
            Err(CommandError::failed(format!("{}\n{trace}", failure.cause).trim_end()))
        }
        Value::Str(text) => console::print(text),
        _ => console::print(value),
    }
}
