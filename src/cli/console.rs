//! Standard error and the log, which share the terminal with the progress line.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::{env, fmt};

use comfy_table::{Table, presets};
use indicatif::ProgressBar;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::Failure;

/// Set once a progress line is shown.
pub static PROGRESS: OnceLock<ProgressBar> = OnceLock::new();

/// Writes to the terminal with the progress line out of the way.
pub fn clear_of_progress<T>(write: impl FnOnce() -> T) -> T {
    match PROGRESS.get() {
        Some(line) => line.suspend(write),
        None => write(),
    }
}

/// Writes a message and a line end to standard error. If that fails there is nobody to tell.
pub fn say(message: &str) {
    let _ = Stderr.write_all(format!("{message}\n").as_bytes());
}

/// Writes a command's result and a line end to standard output.
pub fn print(text: impl fmt::Display) -> Result<(), Failure> {
    writeln!(io::stdout(), "{text}").or_else(|error| Failure::of_output(&error))
}

/// Columns without rules.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn has_colour() -> bool {
    io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        clear_of_progress(|| io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start_logging(verbose: u8, quiet: bool) -> Result<(), Failure> {
    let level = match verbose {
        _ if quiet => LevelFilter::ERROR,
        0 => LevelFilter::INFO,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    // The broker clients' own logs repeat ours, and may quote a URL.
    let ours = Targets::new().with_targets([("gipsy", level), ("dmf_core", level)]);
    let filter = match env::var("GIPSY_LOG") {
        Ok(text) => text
            .parse()
            .map_err(|error| Failure::usage(format!("GIPSY_LOG is not a log filter: {error}")))?,
        Err(_) => ours,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Stderr).event_format(Plain);
    // A program that embeds the command line may have set up a log of its own.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
    Ok(())
}

/// A log line as a person would want it: `warning: …`.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Plain
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        match *event.metadata().level() {
            Level::ERROR => write!(line, "error: "),
            Level::WARN => write!(line, "warning: "),
            Level::INFO => write!(line, "gipsy: "),
            _ => write!(
                line,
                "{} {}: ",
                humantime::format_rfc3339_millis(std::time::SystemTime::now()),
                event.metadata().target()
            ),
        }?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
