//! Finds any row of a text by its index, for threads of which one may be waiting for a pipe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use dmf_core::Value;
use gipsy_generator::InputSource;
use parking_lot::Mutex;

use super::blocks::BlockReader;
use super::cursor::TextCursor;
use super::error::ReadError;
use super::formats::row_parser::RowParser;

/// An unfinished row of this many bytes is not parsed again for each piece that comes.
const LONG_ROW: u64 = 256 << 10;

/// Opens the text and its parser. For a pipe it is not called until a row is demanded.
type OpenText = dyn FnOnce() -> Result<(TextCursor, Box<dyn RowParser>), ReadError> + Send;

pub struct IndexedRows {
    name: Arc<str>,
    state: Mutex<LazyReader>,
    /// Whether the thread that has locked `state` may be waiting for a pipe.
    may_be_waiting: AtomicBool,
}

struct LazyReader {
    start: Option<Box<OpenText>>,
    reader: Option<BlockReader>,
}

impl IndexedRows {
    pub(super) fn new(name: Arc<str>, start: Box<OpenText>) -> Self {
        let state = Mutex::new(LazyReader { start: Some(start), reader: None });
        Self { name, state, may_be_waiting: AtomicBool::new(false) }
    }

    /// Reads as far as the first row, if that has not been done.
    pub(super) fn start(&self) -> Result<(), ReadError> {
        self.state.lock().reader().map(drop)
    }

    /// Where it can, this unlocks `state` while it waits for a pipe, so that other threads can still
    /// read earlier rows.
    fn row(&self, index: u64) -> Result<Value, ReadError> {
        loop {
            let mut state = self.state.lock();
            let mut pipe = None;
            if let Some(reader) = &mut state.reader {
                match reader.get(index, false) {
                    Err(ReadError::NotYet) if reader.unparsed() >= LONG_ROW => {}
                    Err(ReadError::NotYet) => pipe = reader.text.rest(),
                    found => return found,
                }
            }
            let Some(pipe) = pipe else {
                self.may_be_waiting.store(true, SeqCst);
                let found = state.reader().and_then(|reader| reader.get(index, true));
                self.may_be_waiting.store(false, SeqCst);
                return found;
            };
            drop(state);
            pipe.wait();
        }
    }
}

impl LazyReader {
    fn reader(&mut self) -> Result<&mut BlockReader, ReadError> {
        if let Some(start) = self.start.take() {
            let (text, parser) = start()?;
            self.reader = Some(BlockReader::new(text, parser));
        }
        self.reader.as_mut().ok_or_else(|| std::io::Error::other("it failed earlier").into())
    }
}

impl InputSource for IndexedRows {
    fn get(&self, index: u64) -> Result<Value, String> {
        self.row(index).map_err(|error| error.message(&self.name))
    }

    fn would_block(&self, index: u64) -> bool {
        let mut state = loop {
            if self.may_be_waiting.load(SeqCst) {
                return true;
            }
            if let Some(state) = self.state.try_lock_for(Duration::from_millis(1)) {
                break state;
            }
        };
        state.reader.as_mut().is_none_or(|reader| {
            reader.text.is_live() && matches!(reader.get(index, false), Err(ReadError::NotYet))
        })
    }
}
