//! A map from signatures to places in a file, which is itself mostly in files.
//!
//! The newest entries are in memory, and the others in sorted *tables*. Tables of like size are
//! merged, so there are few, and each has a Bloom filter, so a new signature seldom costs a read.

use std::io;
use std::ops::Range;

use dmf_core::Signature;
use itertools::{Itertools, process_results};
use rustc_hash::FxHashMap;

use super::file::AppendFile;

/// How many entries gather in memory before they become a table.
const NEWEST_ENTRIES: usize = 50_000;
/// How many entries a lookup reads, and how many a merge reads at a time.
const BLOCK_ENTRIES: usize = 64;
const MERGE_ENTRIES: usize = 4096;
/// Each word of a filter serves this many entries, which lets about one lookup in 200 through.
const ENTRIES_PER_WORD: usize = 4;

/// A signature as a number, and the start and end of its place.
type Entry = (u128, u64, u64);
const ENTRY_BYTES: usize = 32;

#[derive(Default)]
pub struct FileIndex {
    newest: FxHashMap<u128, (u64, u64)>,
    /// The largest is first.
    tables: Vec<SortedTable>,
}

impl FileIndex {
    pub fn find(&self, call: Signature) -> io::Result<Option<Range<u64>>> {
        let key = u128::from_le_bytes(call.0);
        if let Some(&(start, end)) = self.newest.get(&key) {
            return Ok(Some(start..end));
        }
        self.tables.iter().find_map(|table| table.find(key).transpose()).transpose()
    }

    /// After an error, every entry can still be found.
    pub fn insert(&mut self, call: Signature, place: Range<u64>) -> io::Result<()> {
        self.newest.insert(u128::from_le_bytes(call.0), (place.start, place.end));
        if self.newest.len() < NEWEST_ENTRIES {
            return Ok(());
        }
        let entries = self.newest.iter().map(|(&key, &(start, end))| (key, start, end));
        self.tables.push(SortedTable::new(entries.sorted_unstable(), self.newest.len())?);
        self.newest.clear();
        while let [.., older, newer] = &self.tables[..]
            && older.count <= newer.count
        {
            let merged = older.merge(newer)?;
            self.tables.splice(self.tables.len() - 2.., [merged]);
        }
        Ok(())
    }
}

struct SortedTable {
    file: AppendFile,
    count: usize,
    /// The first key of each block.
    block_keys: Vec<u128>,
    filter: Vec<u64>,
}

impl SortedTable {
    fn new(entries: impl Iterator<Item = Entry>, count: usize) -> io::Result<Self> {
        let filter = vec![0; count.div_ceil(ENTRIES_PER_WORD)];
        let mut table = Self { file: AppendFile::default(), count, block_keys: Vec::new(), filter };
        for (index, (key, start, end)) in entries.enumerate() {
            table.block_keys.extend((index % BLOCK_ENTRIES == 0).then_some(key));
            let (word, bits) = table.filter_bits(key);
            table.filter[word] |= bits;
            let halves = [key, u128::from(start) << 64 | u128::from(end)].map(u128::to_le_bytes);
            table.file.append(|bytes| bytes.extend_from_slice(halves.as_flattened()))?;
        }
        Ok(table)
    }

    /// The word of the filter for a key, and the bits in it. A key is a hash already, and its top
    /// half chooses the word, so that sorted keys fill the words in order.
    fn filter_bits(&self, key: u128) -> (usize, u64) {
        let word = ((key >> 64) * self.filter.len() as u128) >> 64;
        (word as usize, (0..5).fold(0, |bits, part| bits | 1 << (key >> (6 * part) & 63)))
    }

    fn find(&self, key: u128) -> io::Result<Option<Range<u64>>> {
        let (word, bits) = self.filter_bits(key);
        if self.filter[word] & bits != bits {
            return Ok(None);
        }
        let block = self.block_keys.partition_point(|first| *first <= key).saturating_sub(1);
        let entries = self.read(block * BLOCK_ENTRIES, BLOCK_ENTRIES)?;
        Ok(entries.into_iter().find(|entry| entry.0 == key).map(|(_, start, end)| start..end))
    }

    /// Up to `count` entries from the one at `first`.
    fn read(&self, first: usize, count: usize) -> io::Result<Vec<Entry>> {
        let [start, end] =
            [first, self.count.min(first + count)].map(|it| (it * ENTRY_BYTES) as u64);
        let bytes = self.file.read(start..end)?;
        let halves = bytes.as_chunks().0.iter().copied().map(u128::from_le_bytes);
        Ok(halves.tuples().map(|(key, place)| (key, (place >> 64) as u64, place as u64)).collect())
    }

    fn entries(&self) -> impl Iterator<Item = io::Result<Entry>> {
        let firsts = (0..self.count).step_by(MERGE_ENTRIES);
        firsts.map(|first| self.read(first, MERGE_ENTRIES)).flatten_ok()
    }

    fn merge(&self, other: &Self) -> io::Result<Self> {
        let count = self.count + other.count;
        process_results(self.entries(), |mine| {
            process_results(other.entries(), |others| Self::new(mine.merge(others), count))?
        })?
    }
}
