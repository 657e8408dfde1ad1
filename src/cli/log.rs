//! The log: which events are shown, and how they read.

use std::{env, fmt};

use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::console::Stderr;
use super::error::CommandError;

pub fn start(verbose: u8, quiet: bool) -> Result<(), CommandError> {
    let level = match verbose {
        _ if quiet => LevelFilter::ERROR,
        0 => LevelFilter::INFO,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    // The broker clients' own logs repeat ours, and may quote a URL.
    let ours = Targets::new().with_targets([("gipsy", level), ("dmf_core", level)]);
    let filter = match env::var("GIPSY_LOG") {
        Ok(text) => text.parse().map_err(|error| {
            CommandError::usage(format!("GIPSY_LOG is not a log filter: {error}"))
        })?,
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
            _ => {
                let time = humantime::format_rfc3339_millis(std::time::SystemTime::now());
                write!(line, "{time} {}: ", event.metadata().target())
            }
        }?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
