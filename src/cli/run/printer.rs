//! Prints rows on standard output, and failed rows on standard error.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dmf_core::{Value, value};
use gipsy_generator::{Explanation, Sink};
use lucid_frontend::Dialect;

use super::report::Reports;
use crate::cli::source::Source;
use crate::cli::{Failure, console};
use crate::output::{Encoder, notation};

const BUFFER: usize = 64 << 10;

/// Counts that other threads read during a run.
#[derive(Default)]
pub struct Tally {
    pub rows: AtomicU64,
    pub failed: AtomicU64,
}

pub struct Printer {
    encoder: Encoder,
    axes: Vec<String>,
    dialect: Dialect,
    reports: Reports,
    buffer: Vec<u8>,
    on_terminal: bool,
    tally: Arc<Tally>,
    broken: Option<io::Error>,
}

impl Printer {
    pub fn new(encoder: Encoder, axes: Vec<String>, dialect: Dialect, source: Arc<Source>) -> Self {
        Self {
            encoder,
            axes,
            dialect,
            reports: Reports::new(source),
            buffer: Vec::new(),
            on_terminal: io::stdout().is_terminal(),
            tally: Arc::default(),
            broken: None,
        }
    }

    pub fn tally(&self) -> Arc<Tally> {
        self.tally.clone()
    }

    /// Whether every row was printed.
    pub fn finish(mut self) -> Result<(), Failure> {
        self.encoder.finish(&mut self.buffer);
        let _ = self.flush();
        self.broken.as_ref().map_or(Ok(()), Failure::of_output)?;
        match (self.tally.failed.load(Relaxed), self.tally.rows.load(Relaxed)) {
            (0, _) => Ok(()),
            (_, 1) => Err(Failure::rendered(1, "")),
            (failed, rows) => Err(Failure::failed(format!("{failed} of {rows} rows failed"))),
        }
    }

    fn report(&mut self, tags: &[Value], failure: &value::Failure) -> ControlFlow<()> {
        self.tally.failed.fetch_add(1, Relaxed);
        if let Some(report) = self.reports.of(self.axes.iter().zip(tags), failure) {
            self.flush()?;
            console::say(&report);
        }
        if self.buffer.len() >= BUFFER {
            self.flush()?;
        }
        ControlFlow::Continue(())
    }
}

impl Sink for Printer {
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()> {
        self.tally.rows.fetch_add(1, Relaxed);
        if let Value::Error(failure) = value {
            self.encoder.write_failure(tags, value, &mut self.buffer);
            return self.report(tags, failure);
        }
        self.reports.end_run();
        match self.encoder.write(tags, value, &mut self.buffer) {
            Err(misfit) => self.report(tags, &value::Failure::new(misfit)),
            Ok(()) if self.buffer.len() >= BUFFER => self.flush(),
            Ok(()) => ControlFlow::Continue(()),
        }
    }

    fn explained(&mut self, explanation: &Explanation) {
        if self.flush().is_continue() {
            console::say(explanation.render(&|value| notation(value, self.dialect)).trim_end());
        }
    }

    fn printed(&mut self, text: &str) {
        let _ = console::Stderr.write_all(text.as_bytes());
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if !self.buffer.is_empty() && self.broken.is_none() {
            let write = || io::stdout().write_all(&self.buffer);
            self.broken =
                if self.on_terminal { console::clear_of_progress(write) } else { write() }.err();
            self.buffer.clear();
        }
        if self.broken.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
