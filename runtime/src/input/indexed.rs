//! Finds any row of a text by its index.
//!
//! Rows are parsed a block at a time. The position of every block is kept, and the values of only the
//! latest few, unless the program keeps going back over an input that is not large.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use dmf_core::Value;
use gipsy_generator::InputSource;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::cursor::{TextCursor, TextPosition};
use super::error::ReadError;
use super::formats::row_parser::RowParser;

/// A block ends at this many rows or this many bytes, on reaching another file, or where a pipe has no
/// more for now.
const BLOCK_ROWS: usize = 128;
const BLOCK_BYTES: u64 = 32 << 10;
/// Parsed blocks are dropped when they pass this size, down to this many.
const CACHED_BYTES: usize = 2 << 20;
const CACHED_BLOCKS: usize = 4;
/// An input up to this size stays whole, once it has been parsed this many more times over.
const SMALL_INPUT: usize = 64 << 20;
const PASSES: usize = 3;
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

struct BlockReader {
    text: TextCursor,
    parser: Box<dyn RowParser>,
    /// The first row and the position of each block, and last those of the next to be read.
    blocks: Vec<(u64, TextPosition)>,
    cache: BlockCache,
    /// The block that was last asked for.
    latest: usize,
}

/// The values of the blocks that were parsed last.
#[derive(Default)]
struct BlockCache {
    blocks: FxHashMap<usize, Vec<Value>>,
    /// The keys of `blocks`, oldest first, with their sizes.
    ages: VecDeque<(usize, usize)>,
    bytes: usize,
    /// The size of all rows so far, and of those that were parsed again.
    all_bytes: usize,
    repeated_bytes: usize,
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
            let (blocks, cache) = (vec![(0, text.position())], BlockCache::default());
            self.reader = Some(BlockReader { text, parser, blocks, cache, latest: 0 });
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

impl BlockReader {
    fn unparsed(&self) -> u64 {
        self.text.bytes_after(self.blocks[self.blocks.len() - 1].1)
    }

    fn get(&mut self, index: u64, may_wait: bool) -> Result<Value, ReadError> {
        while let (first, position) = self.blocks[self.blocks.len() - 1]
            && first <= index
        {
            let Some((rows, end)) = self.parse(position, BLOCK_ROWS, may_wait)? else {
                return Ok(Value::Eod);
            };
            self.blocks.push((first + rows.len() as u64, end));
            self.cache.all_bytes += self.cache.insert(self.blocks.len() - 2, rows);
        }
        if !(self.blocks[self.latest].0..self.blocks[self.latest + 1].0).contains(&index) {
            self.latest = self.blocks.partition_point(|(first, _)| *first <= index) - 1;
        }
        let ((first, position), (next, end)) =
            (self.blocks[self.latest], self.blocks[self.latest + 1]);
        if !self.cache.blocks.contains_key(&self.latest) {
            let count = (next - first) as usize;
            let again = self.parse(position, count, false)?;
            let same = again.filter(|(rows, again)| rows.len() == count && *again == end);
            self.cache.repeated_bytes +=
                self.cache.insert(self.latest, same.ok_or_else(ReadError::changed)?.0);
        }
        Ok(self.cache.blocks[&self.latest][(index - first) as usize].clone())
    }

    /// Parses a block, and gives the position after it. Only its first row may wait or fail. A
    /// later row that would do so is left to start the next block.
    fn parse(
        &mut self,
        start: TextPosition,
        most: usize,
        may_wait: bool,
    ) -> Result<Option<(Vec<Value>, TextPosition)>, ReadError> {
        self.text.go_to(start);
        self.text.may_wait = may_wait;
        let Some(first) = self.parser.row(&mut self.text)? else { return Ok(None) };
        let (mut rows, mut end) = (vec![first], self.text.position());
        self.text.may_wait = false;
        while rows.len() < most
            && end.file == start.file
            && end.offset - start.offset < BLOCK_BYTES
            && let Ok(Some(row)) = self.parser.row(&mut self.text)
        {
            rows.push(row);
            end = self.text.position();
        }
        Ok(Some((rows, end)))
    }
}

impl BlockCache {
    /// Adds a block, drops old ones to make room, and returns the size of its rows.
    fn insert(&mut self, block: usize, rows: Vec<Value>) -> usize {
        let stays = self.all_bytes <= SMALL_INPUT && self.repeated_bytes > PASSES * self.all_bytes;
        while !stays
            && self.bytes > CACHED_BYTES
            && self.ages.len() >= CACHED_BLOCKS
            && let Some((oldest, size)) = self.ages.pop_front()
        {
            self.blocks.remove(&oldest);
            self.bytes -= size;
        }
        let size = rows.iter().map(|row| row.size() + size_of::<Value>()).sum();
        self.bytes += size;
        self.ages.push_back((block, size));
        self.blocks.insert(block, rows);
        size
    }
}
