//! Prints rows on standard output, and failed rows on standard error.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dmf_core::Value;
use dmf_core::value::{self, Span};
use gipsy_generator::{Generator, Sink};
use lucid_frontend::Diagnostic;

use crate::cli::source::Source;
use crate::cli::{Failure, console};
use crate::output::{Encoder, Format};

const BUFFER: usize = 64 << 10;
/// For each place in the source, this many different causes are shown in full.
const IN_FULL: usize = 3;

/// Counts that other threads read during a run.
#[derive(Default)]
pub struct Tally {
    pub rows: AtomicU64,
    pub failed: AtomicU64,
}

pub struct Printer {
    encoder: Encoder,
    axes: Vec<String>,
    source: Arc<Source>,
    buffer: Vec<u8>,
    on_terminal: bool,
    shown: HashMap<Span, Vec<String>>,
    tally: Arc<Tally>,
    broken: Option<io::Error>,
}

impl Printer {
    pub fn new(format: Format, generator: &Generator, source: Arc<Source>) -> Self {
        Self {
            encoder: Encoder::new(format, generator.axes(), generator.is_plain_stream()),
            axes: generator.axes(),
            source,
            buffer: Vec::new(),
            on_terminal: io::stdout().is_terminal(),
            shown: HashMap::new(),
            tally: Arc::default(),
            broken: None,
        }
    }

    pub fn tally(&self) -> Arc<Tally> {
        self.tally.clone()
    }

    /// Whether every row was printed.
    pub fn finish(self) -> Result<(), Failure> {
        self.broken.as_ref().map_or(Ok(()), Failure::of_output)?;
        match (self.tally.failed.load(Relaxed), self.tally.rows.load(Relaxed)) {
            (0, _) => Ok(()),
            (_, 1) => Err(Failure::rendered(1, "")),
            (failed, rows) => Err(Failure::failed(format!("{failed} of {rows} rows failed"))),
        }
    }

    fn report(&mut self, tags: &[Value], failure: &value::Failure) -> ControlFlow<()> {
        self.tally.failed.fetch_add(1, Relaxed);
        self.flush()?;
        let row = context(self.axes.iter().zip(tags));
        let title = if tags.is_empty() {
            failure.cause.clone()
        } else {
            format!("row {row} failed: {}", failure.cause)
        };
        let causes = failure.span.map(|span| (span, self.shown.entry(span).or_default()));
        match causes
            .filter(|(_, causes)| causes.len() < IN_FULL && !causes.contains(&failure.cause))
        {
            Some((span, causes)) => {
                causes.push(failure.cause.clone());
                let tags = failure.context.iter().map(|(dimension, tag)| (dimension, tag));
                let label = if failure.context.is_empty() {
                    String::new()
                } else {
                    format!("in the context {}", context(tags))
                };
                let rendered = self.source.render(&Diagnostic::new(title).label(span, label));
                console::say(format!("{rendered}\n{}", failure.trace).trim_end());
            }
            None => console::say(&format!("error: {title}")),
        }
        ControlFlow::Continue(())
    }
}

fn context<'a>(pairs: impl Iterator<Item = (&'a String, impl std::fmt::Display)>) -> String {
    format!(
        "[{}]",
        pairs.map(|(dimension, tag)| format!("{dimension}: {tag}")).collect::<Vec<_>>().join(", ")
    )
}

impl Sink for Printer {
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()> {
        self.tally.rows.fetch_add(1, Relaxed);
        if let Value::Error(failure) = value {
            return self.report(tags, failure);
        }
        match self.encoder.write(tags, value, &mut self.buffer) {
            Err(misfit) => self.report(tags, &value::Failure::new(misfit)),
            Ok(()) if self.buffer.len() >= BUFFER => self.flush(),
            Ok(()) => ControlFlow::Continue(()),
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
