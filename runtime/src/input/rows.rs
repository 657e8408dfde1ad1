//! Finds any row of a text by its index.
//!
//! Rows are parsed a block at a time. The place of every block is kept, and the values of only the
//! latest few, unless the program keeps going back over an input that is not large.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use dmf_core::Value;
use gipsy_generator::InputSource;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::storage::changed;
use super::text::{Place, Text};
use super::{Fault, Parser, Unreadable};

/// A block ends at this many rows or this many bytes, on reaching another file, or where a pipe has no
/// more for now.
const BLOCK_ROWS: usize = 128;
const BLOCK_BYTES: u64 = 32 << 10;
/// Parsed blocks are dropped when they pass this size, down to this many.
const KEPT_BYTES: usize = 2 << 20;
const KEPT_BLOCKS: usize = 4;
/// An input up to this size stays whole, once it has been parsed this many more times over.
const SMALL_INPUT: usize = 64 << 20;
const PASSES: usize = 3;
/// An unfinished row of this many bytes is not parsed again for each piece that comes.
const LONG_ROW: u64 = 256 << 10;

type Start = dyn FnOnce() -> Result<(Text, Box<dyn Parser>), Fault> + Send;

pub struct Rows {
    name: Arc<str>,
    state: Mutex<State>,
    /// Whether the thread that has the state may be waiting for a pipe.
    is_held: AtomicBool,
}

#[derive(Default)]
struct State {
    start: Option<Box<Start>>,
    reader: Option<Reader>,
}

struct Reader {
    text: Text,
    parser: Box<dyn Parser>,
    /// The first row and the place of each block, and last those of the next to be read.
    blocks: Vec<(u64, Place)>,
    kept: FxHashMap<usize, Vec<Value>>,
    /// The blocks in `kept`, oldest first, with their sizes.
    ages: VecDeque<(usize, usize)>,
    kept_bytes: usize,
    /// The size of all rows so far, and of those that were parsed again.
    all_bytes: usize,
    repeated_bytes: usize,
    /// The block that was last asked for.
    latest: usize,
}

impl Rows {
    pub(super) fn new(name: Arc<str>, start: Box<Start>) -> Self {
        Self {
            name,
            state: Mutex::new(State { start: Some(start), reader: None }),
            is_held: AtomicBool::new(false),
        }
    }

    /// Reads as far as the first row, if that has not been done.
    pub(super) fn start(&self) -> Result<(), Fault> {
        self.state.lock().reader().map(drop)
    }

    /// It waits for a pipe without the state where it can, so that earlier rows can still be read.
    fn row(&self, index: u64) -> Result<Value, Fault> {
        loop {
            let mut state = self.state.lock();
            let feed = match state.reader.as_mut().map(|reader| (reader.get(index, false), reader))
            {
                Some((Err(Fault::NotYet), reader)) => {
                    reader.text.rest().filter(|_| reader.unparsed() < LONG_ROW)
                }
                Some((found, _)) => return found,
                None => None,
            };
            let Some(feed) = feed else {
                self.is_held.store(true, SeqCst);
                let found = state.reader().and_then(|reader| reader.get(index, true));
                self.is_held.store(false, SeqCst);
                return found;
            };
            drop(state);
            feed.wait();
        }
    }
}

impl State {
    fn reader(&mut self) -> Result<&mut Reader, Fault> {
        if let Some(start) = self.start.take() {
            let (text, parser) = start()?;
            self.reader = Some(Reader {
                blocks: vec![(0, text.place())],
                text,
                parser,
                kept: FxHashMap::default(),
                ages: VecDeque::new(),
                kept_bytes: 0,
                all_bytes: 0,
                repeated_bytes: 0,
                latest: 0,
            });
        }
        self.reader.as_mut().ok_or_else(|| std::io::Error::other("it failed earlier").into())
    }
}

impl InputSource for Rows {
    fn get(&self, index: u64) -> Result<Value, String> {
        self.row(index).map_err(|fault| Unreadable { name: self.name.clone(), fault }.to_string())
    }

    fn would_block(&self, index: u64) -> bool {
        let mut state = loop {
            if self.is_held.load(SeqCst) {
                return true;
            }
            if let Some(state) = self.state.try_lock_for(Duration::from_millis(1)) {
                break state;
            }
        };
        state.reader.as_mut().is_none_or(|reader| {
            reader.text.is_live() && matches!(reader.get(index, false), Err(Fault::NotYet))
        })
    }
}

impl Reader {
    fn unparsed(&self) -> u64 {
        self.text.beyond(self.blocks[self.blocks.len() - 1].1)
    }

    fn get(&mut self, index: u64, may_wait: bool) -> Result<Value, Fault> {
        while let (first, place) = self.blocks[self.blocks.len() - 1]
            && first <= index
        {
            let Some((rows, end)) = self.parse(place, BLOCK_ROWS, may_wait)? else {
                return Ok(Value::Eod);
            };
            self.blocks.push((first + rows.len() as u64, end));
            self.all_bytes += self.keep(self.blocks.len() - 2, rows);
        }
        if !(self.blocks[self.latest].0..self.blocks[self.latest + 1].0).contains(&index) {
            self.latest = self.blocks.partition_point(|(first, _)| *first <= index) - 1;
        }
        let ((first, place), (next, end)) =
            (self.blocks[self.latest], self.blocks[self.latest + 1]);
        if !self.kept.contains_key(&self.latest) {
            let count = (next - first) as usize;
            let again = self.parse(place, count, false)?;
            let same = again.filter(|(rows, again)| rows.len() == count && *again == end);
            self.repeated_bytes += self.keep(self.latest, same.ok_or_else(changed)?.0);
        }
        Ok(self.kept[&self.latest][(index - first) as usize].clone())
    }

    /// One or more rows and the place after them. It waits and fails only for the first, and leaves
    /// a later one that is faulty to start the next block.
    fn parse(
        &mut self,
        start: Place,
        most: usize,
        may_wait: bool,
    ) -> Result<Option<(Vec<Value>, Place)>, Fault> {
        self.text.go_to(start);
        self.text.may_wait = may_wait;
        let Some(first) = self.parser.row(&mut self.text)? else { return Ok(None) };
        let (mut rows, mut end) = (vec![first], self.text.place());
        self.text.may_wait = false;
        while rows.len() < most
            && end.file == start.file
            && end.offset - start.offset < BLOCK_BYTES
            && let Ok(Some(row)) = self.parser.row(&mut self.text)
        {
            rows.push(row);
            end = self.text.place();
        }
        Ok(Some((rows, end)))
    }

    /// Returns the size of the rows.
    fn keep(&mut self, block: usize, rows: Vec<Value>) -> usize {
        let stays = self.all_bytes <= SMALL_INPUT && self.repeated_bytes > PASSES * self.all_bytes;
        while !stays
            && self.kept_bytes > KEPT_BYTES
            && self.ages.len() >= KEPT_BLOCKS
            && let Some((oldest, size)) = self.ages.pop_front()
        {
            self.kept.remove(&oldest);
            self.kept_bytes -= size;
        }
        let size = rows.iter().map(|row| row.size() + size_of::<Value>()).sum();
        self.kept_bytes += size;
        self.ages.push_back((block, size));
        self.kept.insert(block, rows);
        size
    }
}
