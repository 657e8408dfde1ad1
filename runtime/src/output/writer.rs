//! Writes rows to one stream, and failed rows and other messages to another.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use dmf_core::Value;
use dmf_core::value::Failure;
use gipsy_generator::{Explanation, Generator, Sink};
use lucid_frontend::Dialect;

use super::cells::notation;
use super::encoder::{Encoder, Format};
use super::failed_rows::FailedRows;
use super::sink::{Output, RowCounts};
use crate::error::Error;
use crate::source::Source;

const BUFFER: usize = 64 << 10;

/// Where and how a run's rows are written.
pub struct WriteOptions {
    /// The format of the rows.
    pub format: Format,
    /// Takes the rows. If it is a pipe that its reader closes, the run ends without an error.
    pub rows: Box<dyn Write + Send>,
    /// Takes the reports of failed rows, explanations, and what procedures print.
    pub messages: Box<dyn Write + Send>,
    /// Whether those reports have a terminal's colours.
    pub colour: bool,
    /// Whether a report saves the call that failed, and says how `--rerun` runs it again.
    pub offers_rerun: bool,
}

pub struct RowWriter {
    options: WriteOptions,
    encoder: Encoder,
    dialect: Dialect,
    failed_rows: FailedRows,
    counts: Arc<RowCounts>,
    buffer: Vec<u8>,
    write_error: Option<io::Error>,
}

impl RowWriter {
    pub fn new(
        options: WriteOptions,
        encoder: Encoder,
        generator: &Generator,
        source: Source,
        dialect: Dialect,
        counts: Arc<RowCounts>,
    ) -> Self {
        Self {
            encoder,
            failed_rows: FailedRows::new(source, generator.axes(), &options),
            buffer: Vec::new(),
            write_error: None,
            options,
            dialect,
            counts,
        }
    }

    /// Writes a message after the rows that came before it.
    fn say(&mut self, message: &str) -> ControlFlow<()> {
        self.flush()?;
        self.printed(&format!("{message}\n"));
        ControlFlow::Continue(())
    }
}

impl Sink for RowWriter {
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()> {
        let failure = if let Value::Error(failure) = value {
            Some(failure.clone())
        } else {
            self.failed_rows.end_series();
            let misfit = self.encoder.write(tags, value, &mut self.buffer).err();
            misfit.map(|cause| Arc::new(Failure::new(cause)))
        };
        self.counts.add(failure.is_some());
        if let Some(failure) = failure {
            self.encoder.write_failure(tags, &failure, &mut self.buffer);
            if let Some(report) = self.failed_rows.report(tags, &failure) {
                self.say(&report)?;
            }
        }
        if self.buffer.len() >= BUFFER { self.flush() } else { ControlFlow::Continue(()) }
    }

    fn explained(&mut self, explanation: &Explanation) {
        let _ = self.say(explanation.render(&|value| notation(value, self.dialect)).trim_end());
    }

    fn printed(&mut self, text: &str) {
        // If this fails there is nobody to tell.
        let _ = self.options.messages.write_all(text.as_bytes());
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if !self.buffer.is_empty() && self.write_error.is_none() {
            let out = &mut self.options.rows;
            self.write_error = out.write_all(&self.buffer).and_then(|()| out.flush()).err();
            self.buffer.clear();
        }
        if self.write_error.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Output for RowWriter {
    fn finish(&mut self) -> Result<(), Error> {
        self.encoder.finish(&mut self.buffer);
        let _ = self.flush();
        let (failed, rows) = (self.counts.failed.load(Relaxed), self.counts.rows.load(Relaxed));
        match self.write_error.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => Err(Error::Output(error)),
            None if failed > 0 => Err(Error::RowsFailed { failed, rows }),
            None => Ok(()),
        }
    }
}
