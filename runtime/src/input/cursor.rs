//! The UTF-8 text of one or more files, which can be read again from any earlier position.

use std::fs::File;
use std::io;
use std::path::Path;

use super::error::ReadError;
use super::pipe::{PIECE, SharedPipe};
use super::storage::Storage;

/// The longest row, in bytes.
const MAX_ROW: usize = 64 << 20;

/// A position that a cursor can go back to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TextPosition {
    /// Which of the files it is in.
    pub file: usize,
    pub offset: u64,
    line_ends: u64,
    /// Whether a line feed here would only complete a line end.
    after_return: bool,
}

/// The way from one position to another that is less than 32 KiB later in the same file.
#[derive(Clone, Copy)]
pub struct ShortDistance {
    /// Twice the number of bytes, plus 1 if the later position is after a carriage return.
    bytes_and_return: u16,
    line_ends: u16,
}

impl TextPosition {
    pub fn distance_to(self, later: Self) -> Option<ShortDistance> {
        let bytes = (later.file == self.file).then(|| later.offset - self.offset)?;
        Some(ShortDistance {
            bytes_and_return: (2 * bytes + u64::from(later.after_return)).try_into().ok()?,
            line_ends: (later.line_ends - self.line_ends).try_into().ok()?,
        })
    }

    pub fn after(self, distance: ShortDistance) -> Self {
        Self {
            file: self.file,
            offset: self.offset + u64::from(distance.bytes_and_return / 2),
            line_ends: self.line_ends + u64::from(distance.line_ends),
            after_return: distance.bytes_and_return % 2 == 1,
        }
    }

    pub fn line(self) -> u64 {
        self.line_ends + 1
    }
}

pub struct TextCursor {
    storage: Storage,
    /// If this is false, a read that might wait gives [`ReadError::NotYet`].
    pub may_wait: bool,
    position: TextPosition,
    buffer: Box<[u8]>,
    /// The part of the current file that is in `buffer`.
    buffered: std::ops::Range<u64>,
    /// How many bytes the next read from the file should take at most.
    wanted: usize,
    line: Vec<u8>,
}

impl TextCursor {
    /// A cursor at the start of its first file.
    pub fn new(path: &Path, file: File) -> io::Result<Self> {
        let mut storage = Storage::default();
        storage.add(path, file)?;
        Ok(Self {
            position: TextPosition { offset: storage.range(0).start, ..TextPosition::default() },
            storage,
            may_wait: true,
            buffer: vec![0; PIECE].into(),
            buffered: 0..0,
            wanted: PIECE,
            line: Vec::new(),
        })
    }

    /// Moves to the start of a file. A new one must be the next, after all before it have been read.
    pub fn open(&mut self, index: usize, path: &Path) -> Result<(), ReadError> {
        if index == self.storage.len() {
            self.storage.add(path, File::open(path)?)?;
        }
        let offset = self.storage.range(index).start;
        self.go_to(TextPosition { file: index, offset, ..TextPosition::default() });
        Ok(())
    }

    /// Whether the text comes from a pipe or a terminal, so that a read may block.
    pub fn is_live(&self) -> bool {
        self.storage.is_live
    }

    /// What has yet to come from a pipe.
    pub fn rest(&self) -> Option<SharedPipe> {
        self.storage.rest.clone()
    }

    pub fn position(&self) -> TextPosition {
        self.position
    }

    /// How many bytes have arrived after a position.
    pub fn bytes_after(&self, position: TextPosition) -> u64 {
        self.storage.range(position.file).end - position.offset
    }

    pub fn go_to(&mut self, position: TextPosition) {
        if position.file != self.position.file {
            self.buffered = 0..0;
        }
        (self.position, self.wanted) = (position, PIECE);
    }

    /// Goes to a position from which the text will be read only as far as `end`.
    pub fn go_to_part(&mut self, start: TextPosition, end: TextPosition) {
        self.go_to(start);
        if end.file == start.file {
            // A parser may look at the byte after a row.
            self.wanted = PIECE.min((end.offset - start.offset) as usize + 1);
        }
    }

    /// The bytes that come next, of which there are none only at the end.
    pub fn ahead(&mut self) -> Result<&[u8], ReadError> {
        if !self.buffered.contains(&self.position.offset) {
            self.fill()?;
        }
        Ok(self.unread())
    }

    fn unread(&self) -> &[u8] {
        let index = |offset: u64| (offset - self.buffered.start) as usize;
        &self.buffer[index(self.position.offset)..index(self.buffered.end)]
    }

    fn fill(&mut self) -> Result<(), ReadError> {
        let TextPosition { file, offset, .. } = self.position;
        self.buffered = offset..offset;
        let wanted = std::mem::replace(&mut self.wanted, PIECE);
        let count = self.storage.read(file, offset, &mut self.buffer, wanted, self.may_wait)?;
        self.buffered.end += count as u64;
        Ok(())
    }

    /// Moves past some of the bytes [ahead](Self::ahead).
    pub fn advance(&mut self, count: usize) {
        let mut position = self.position;
        for &byte in &self.unread()[..count] {
            position.line_ends +=
                u64::from(byte == b'\r' || byte == b'\n' && !position.after_return);
            position.after_return = byte == b'\r';
        }
        self.position = TextPosition { offset: position.offset + count as u64, ..position };
    }

    /// Takes the text up to the index that `end` finds, or all that is left. `end` is given one
    /// piece after another.
    pub fn take(&mut self, mut end: impl FnMut(&[u8]) -> Option<usize>) -> Result<&str, ReadError> {
        let line = self.position.line();
        self.line.clear();
        while !self.ahead()?.is_empty() {
            let start = (self.position.offset - self.buffered.start) as usize;
            let found = end(self.unread());
            let count = found.unwrap_or(self.unread().len());
            self.line.extend_from_slice(&self.buffer[start..start + count]);
            self.advance(count);
            check_length(self.line.len(), line)?;
            if found.is_some() {
                break;
            }
        }
        let refusal = |before: usize| {
            let line = line + memchr::memchr_iter(b'\n', &self.line[..before]).count() as u64;
            ReadError::At(line, "it is not UTF-8 text; save the file as UTF-8 text or CSV".into())
        };
        match memchr::memchr(0, &self.line) {
            Some(zero) => Err(refusal(zero)),
            None => str::from_utf8(&self.line).map_err(|error| refusal(error.valid_up_to())),
        }
    }

    /// The next line, without its end.
    pub fn line(&mut self) -> Result<Option<&str>, ReadError> {
        if self.position.after_return && self.ahead()?.starts_with(b"\n") {
            self.advance(1);
        }
        let line = self.take(|piece| memchr::memchr2(b'\n', b'\r', piece).map(|end| end + 1))?;
        Ok((!line.is_empty()).then(|| line.trim_end_matches(['\n', '\r'])))
    }

    /// How the line that was just read ends.
    pub fn line_end(&mut self) -> Result<&'static str, ReadError> {
        if !self.position.after_return {
            return Ok("\n");
        }
        Ok(if self.ahead()?.starts_with(b"\n") { "\r\n" } else { "\r" })
    }
}

/// Refuses a row, starting on this line, that has grown too long.
pub fn check_length(length: usize, line: u64) -> Result<(), ReadError> {
    if length <= MAX_ROW {
        return Ok(());
    }
    Err(ReadError::At(line, format!("the row is longer than the limit of {} MiB", MAX_ROW >> 20)))
}
