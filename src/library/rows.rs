//! The rows of an evaluation, as they come from its thread.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::{mem, panic, vec};

use dmf_core::Value;
use gipsy_generator::Sink;
use gipsy_worker::FromValue;
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::cli::Failure;

/// The most rows that cross between the threads together.
const HANDFUL: usize = 256;

type Evaluator = JoinHandle<Result<(), Failure>>;

/// The program's value in one context.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// One tag for each of [`Rows::dimensions`].
    pub tags: Vec<Value>,
    /// It may be an error, and is never `eod`.
    pub value: Value,
}

impl Row {
    /// The value as a Rust type, unless it is an error or of another type.
    pub fn get<T: FromValue>(&self) -> Result<T, Error> {
        match &self.value {
            Value::Error(failure) => Err(Error::Row(failure.clone())),
            value => {
                T::from_value(value).map_err(|wanted| Error::Type { found: value.kind(), wanted })
            }
        }
    }
}

/// An iterator over rows, in order. It blocks until the next is known.
///
/// If the evaluation cannot go on, the last item is an `Err`. The evaluation keeps a few hundred
/// rows ahead, and dropping this cancels it and waits for it to end.
pub struct Rows {
    dimensions: Vec<String>,
    at_hand: vec::IntoIter<Row>,
    running: Option<(Receiver<Vec<Row>>, Evaluator)>,
    interrupt: CancellationToken,
}

impl Rows {
    pub(super) fn start(
        dimensions: Vec<String>,
        evaluate: impl FnOnce(Outlet) -> Result<(), Failure> + Send + 'static,
    ) -> Result<Self, Error> {
        let ((sender, receiver), interrupt) = (mpsc::sync_channel(1), CancellationToken::new());
        let outlet = Outlet { rows: Vec::new(), sender, interrupt: interrupt.clone() };
        let thread = thread::Builder::new().name("gipsy".into()).spawn(move || evaluate(outlet));
        let thread = thread.map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
        let (at_hand, running) = (Vec::new().into_iter(), Some((receiver, thread)));
        Ok(Self { dimensions, at_hand, running, interrupt })
    }

    /// The dimensions along which the rows advance.
    pub fn dimensions(&self) -> &[String] {
        &self.dimensions
    }
}

impl Iterator for Rows {
    type Item = Result<Row, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.at_hand.len() == 0 {
            let Ok(rows) = self.running.as_ref()?.0.recv() else {
                let ended = self.running.take()?.1.join();
                let outcome = ended.unwrap_or_else(|fault| panic::resume_unwind(fault));
                return outcome.err().map(|failure| Err(Error::of(failure)));
            };
            self.at_hand = rows.into_iter();
        }
        self.at_hand.next().map(Ok)
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.interrupt.cancel();
        if let Some((receiver, thread)) = self.running.take() {
            drop(receiver);
            let _ = thread.join();
        }
    }
}

/// The evaluation's end of [`Rows`].
pub(super) struct Outlet {
    rows: Vec<Row>,
    sender: SyncSender<Vec<Row>>,
    interrupt: CancellationToken,
}

impl Outlet {
    /// Fires when nobody wants the rows any more.
    pub fn interrupt(&self) -> CancellationToken {
        self.interrupt.clone()
    }
}

impl Sink for Outlet {
    fn row(&mut self, tags: &[Value], value: &Value) -> ControlFlow<()> {
        self.rows.push(Row { tags: tags.to_vec(), value: value.clone() });
        if self.rows.len() < HANDFUL { ControlFlow::Continue(()) } else { self.flush() }
    }

    fn printed(&mut self, text: &str) {
        tracing::info!(target: "gipsy::printed", "{}", text.trim_end());
    }

    fn flush(&mut self) -> ControlFlow<()> {
        if self.rows.is_empty() || self.sender.send(mem::take(&mut self.rows)).is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}
