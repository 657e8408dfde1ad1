//! `gipsy run`.

mod flags;
mod progress;
mod rerun;

use std::io::{self, IsTerminal};
use std::time::Instant;

use gipsy_runtime::output::{Format, WriteOptions};
use gipsy_runtime::{PreparedRun, RunOptions};

pub use flags::{ExecutionFlags, RunFlags};

use super::console;
use super::error::{CommandError, has_colour};
use super::setup::Setup;
use super::signals::{self, Signals};

pub async fn execute(flags: RunFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let began = Some(Instant::now());
    let program = flags.program.compile(flags.tables.options(), setup)?;
    if let Some(name) = &flags.rerun {
        return rerun::execute(&program, name).await;
    }
    let runtime = flags.execution.start_runtime(setup)?;
    let options = RunOptions { began, ..flags.options(&setup.config) };
    let prepared = runtime.prepare(program, options)?;
    // A progress line would hide what someone is typing.
    let is_typed = prepared.reads_standard_input() && io::stdin().is_terminal();
    let mut signals = Signals::catch()?;
    let extras = Extras { shows_progress: !is_typed, offers_rerun: true };
    let outcome = print_rows(prepared, flags.format, extras, &mut signals).await;
    signals.unless_stopped(runtime.close()).await;
    outcome
}

/// What a run shows beside its rows.
#[derive(Default)]
pub struct Extras {
    shows_progress: bool,
    offers_rerun: bool,
}

/// Starts a run that prints its rows, and passes signals on to it until it ends.
pub async fn print_rows(
    prepared: PreparedRun,
    format: Format,
    Extras { shows_progress, offers_rerun }: Extras,
    signals: &mut Signals,
) -> Result<(), CommandError> {
    let is_remote = prepared.is_remote();
    let (rows, messages) = (Box::new(console::Stdout), Box::new(console::Stderr));
    let run =
        prepared.write(WriteOptions { format, rows, messages, colour: has_colour(), offers_rerun });
    let control = run.control();
    let pass_on_signals = async {
        loop {
            signals.next().await;
            control.interrupt();
        }
    };
    let finished = tokio::select! {
        finished = run.finish() => finished,
        never = pass_on_signals => never,
        never = signals::suspend_on_ctrl_z(&control), if is_remote => match never {},
        never = progress::show(&control), if shows_progress => match never {},
    };
    progress::hide();
    Ok(finished.outcome?)
}
