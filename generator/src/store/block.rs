//! The blocks of the log. A block has all its entries first, and then their values, so that a
//! store can be indexed without reading the values.

use std::fs::File;
use std::os::unix::fs::FileExt;

use bytes::{Buf, BufMut};

use super::{FileError, LogEntry};

/// A checksum, the length of the entries, and the length of the values.
const HEADER_BYTES: usize = 4 + 8 + 8;
/// [`BlockWriter::push`] begins another block at this size.
const FULL_BYTES: usize = 4 << 20;
/// A block's values are checked with its entries if they are at most this much longer than those.
const CHEAP_BYTES: u64 = 4096;

/// Where a value lies in the log, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogExtent {
    pub offset: u64,
    pub length: u32,
    checksum: u32,
}

impl LogExtent {
    pub fn check(self, value: &[u8]) -> Result<(), FileError> {
        let is_intact = crc32fast::hash(value) == self.checksum;
        if is_intact { Ok(()) } else { Err(FileError::wrong_checksum(self.offset)) }
    }
}

/// A block that has yet to be written.
#[derive(Default)]
pub struct LogBlock {
    entries: Vec<u8>,
    values: Vec<u8>,
}

impl LogBlock {
    /// Adds an entry, whose value is what `put_value` appends.
    pub fn push(&mut self, entry: &LogEntry, put_value: impl FnOnce(&mut Vec<u8>)) {
        let start = self.values.len();
        put_value(&mut self.values);
        let value = &self.values[start..];
        entry.encode(&mut self.entries);
        self.entries.put_u32_le(value.len() as u32);
        self.entries.put_u32_le(crc32fast::hash(value));
    }

    pub fn size(&self) -> usize {
        self.entries.len() + self.values.len()
    }
}

/// Writes blocks one after another.
pub struct BlockWriter<'a> {
    file: &'a File,
    end: u64,
    unwritten: LogBlock,
}

impl BlockWriter<'_> {
    /// Lets `write` write from `start` on, and says where it ended.
    pub fn run<T>(
        file: &File,
        start: u64,
        write: impl FnOnce(&mut BlockWriter) -> Result<T, FileError>,
    ) -> Result<(T, u64), FileError> {
        let mut writer = BlockWriter { file, end: start, unwritten: LogBlock::default() };
        let outcome = write(&mut writer)?;
        writer.flush()?;
        Ok((outcome, writer.end))
    }

    pub fn push(&mut self, entry: &LogEntry, value: &[u8]) -> Result<(), FileError> {
        self.unwritten.push(entry, |out| out.extend_from_slice(value));
        if self.unwritten.size() >= FULL_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn push_block(&mut self, block: &LogBlock) -> Result<(), FileError> {
        self.flush()?;
        self.write(block)
    }

    fn flush(&mut self) -> Result<(), FileError> {
        let block = std::mem::take(&mut self.unwritten);
        self.write(&block)
    }

    fn write(&mut self, block: &LogBlock) -> Result<(), FileError> {
        if block.size() == 0 {
            return Ok(());
        }
        let mut lengths = Vec::new();
        lengths.put_u64_le(block.entries.len() as u64);
        lengths.put_u64_le(block.values.len() as u64);
        let header = [&checksum(&lengths, &block.entries).to_le_bytes()[..], &lengths].concat();
        for part in [&header, &block.entries, &block.values] {
            self.file.write_all_at(part, self.end)?;
            self.end += part.len() as u64;
        }
        Ok(())
    }
}

fn checksum(lengths: &[u8], entries: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(lengths);
    hasher.update(entries);
    hasher.finalize()
}

/// Reads the block at `start`, which must end by `limit`, and says where it ends.
/// `receive` is given its entries only if they are all intact.
pub fn read(
    file: &File,
    start: u64,
    limit: u64,
    receive: impl FnOnce(Vec<(LogEntry, LogExtent)>),
) -> Result<u64, FileError> {
    let mut header = [0; HEADER_BYTES];
    file.read_exact_at(&mut header, start)?;
    let mut fields = &header[..];
    let (expected, entry_bytes, value_bytes) =
        (fields.get_u32_le(), fields.get_u64_le(), fields.get_u64_le());
    let entries_start = start + HEADER_BYTES as u64;
    let values_start = entries_start.saturating_add(entry_bytes);
    let end = values_start.saturating_add(value_bytes);
    if end > limit {
        return Err(FileError::wrong_checksum(start));
    }

    let reads_values = value_bytes <= entry_bytes + CHEAP_BYTES;
    let mut bytes = vec![0; (entry_bytes + if reads_values { value_bytes } else { 0 }) as usize];
    file.read_exact_at(&mut bytes, entries_start)?;
    let (entries, mut values) = bytes.split_at(entry_bytes as usize);
    if checksum(&header[4..], entries) != expected {
        return Err(FileError::wrong_checksum(start));
    }
    let entries = decode(entries, values_start, end)
        .ok_or_else(|| FileError::Damaged(format!("the block at byte {start} cannot be read")))?;
    if reads_values {
        for (_, extent) in &entries {
            let (value, rest) = values.split_at(extent.length as usize);
            extent.check(value)?;
            values = rest;
        }
    }
    receive(entries);
    Ok(end)
}

/// The entries of a block whose values fill the log from `offset` to `end`.
fn decode(mut bytes: &[u8], mut offset: u64, end: u64) -> Option<Vec<(LogEntry<'_>, LogExtent)>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let entry = LogEntry::decode(&mut bytes)?;
        let (length, checksum) = (bytes.try_get_u32_le().ok()?, bytes.try_get_u32_le().ok()?);
        entries.push((entry, LogExtent { offset, length, checksum }));
        offset += u64::from(length);
    }
    (offset == end).then_some(entries)
}
