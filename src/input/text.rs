//! UTF-8 text that can be read again from any earlier place.
//!
//! A file is read where it is. What comes from a pipe, or has to be decoded first, is copied to a
//! temporary file as it is read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::FileExt;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytes;

use super::Fault;
use super::feed::{Feed, PIECE};

/// The longest row, in bytes.
const MAX_ROW: usize = 64 << 20;

/// Where a text stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub offset: u64,
    line_ends: u64,
    /// Whether a line feed here would only complete a line end.
    after_return: bool,
}

impl Place {
    pub fn line(self) -> u64 {
        self.line_ends + 1
    }
}

pub struct Text {
    file: File,
    /// How far `file` may be read. Rows that are appended during a run are not part of it.
    length: u64,
    /// What is yet to be copied to `file`.
    pub rest: Option<Feed>,
    /// Whether reading `rest` may wait for someone.
    pub is_live: bool,
    /// If not, a read that might wait gives [`Fault::NotYet`].
    pub may_wait: bool,
    place: Place,
    buffer: Box<[u8]>,
    /// The part of `file` that is in `buffer`.
    buffered: std::ops::Range<u64>,
    line: Vec<u8>,
}

impl Text {
    pub fn new(mut file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        // The files of /proc have contents and no length.
        let is_stored = metadata.is_file() && metadata.len() > 0;
        let start = if is_stored { file.stream_position()? } else { 0 };
        let mut reader = BufReader::with_capacity(PIECE, file);
        let (encoding, mark) = Encoding::for_bom(reader.fill_buf()?).unwrap_or((UTF_8, 0));
        let (file, start, length, rest) = if encoding != UTF_8 {
            (spool()?, 0, 0, Some(Feed::new(DecodeReaderBytes::new(reader))))
        } else if is_stored {
            (reader.into_inner(), start + mark as u64, metadata.len(), None)
        } else {
            reader.consume(mark);
            (spool()?, 0, 0, Some(Feed::new(reader)))
        };
        Ok(Self {
            file,
            length,
            rest,
            is_live: !metadata.is_file(),
            may_wait: true,
            place: Place { offset: start, ..Place::default() },
            buffer: vec![0; PIECE].into(),
            buffered: 0..0,
            line: Vec::new(),
        })
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// How many bytes have come after a place.
    pub fn beyond(&self, place: Place) -> u64 {
        self.length - place.offset
    }

    pub fn go_to(&mut self, place: Place) {
        self.place = place;
    }

    /// The bytes that come next, of which there are none only at the end.
    pub fn ahead(&mut self) -> Result<&[u8], Fault> {
        if !self.buffered.contains(&self.place.offset) {
            self.fill()?;
        }
        Ok(self.unread())
    }

    fn unread(&self) -> &[u8] {
        let index = |offset: u64| (offset - self.buffered.start) as usize;
        &self.buffer[index(self.place.offset)..index(self.buffered.end)]
    }

    fn fill(&mut self) -> Result<(), Fault> {
        let offset = self.place.offset;
        self.buffered = offset..offset;
        let mut count = self.length.saturating_sub(offset).min(PIECE as u64) as usize;
        if count > 0 {
            let read = self.file.read_exact_at(&mut self.buffer[..count], offset);
            read.map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => changed(),
                _ => error.into(),
            })?;
        } else if let Some(rest) = &self.rest {
            if self.may_wait || !self.is_live {
                rest.wait();
            }
            let piece = rest.take().ok_or(Fault::NotYet)??;
            count = piece.len();
            self.buffer[..count].copy_from_slice(&piece);
            self.file.write_all_at(&self.buffer[..count], offset).map_err(no_spool)?;
            self.length += count as u64;
            self.rest.take_if(|_| count == 0);
        }
        self.buffered.end += count as u64;
        Ok(())
    }

    /// Moves past some of the bytes [ahead](Self::ahead).
    pub fn advance(&mut self, count: usize) {
        let mut place = self.place;
        for &byte in &self.unread()[..count] {
            place.line_ends += u64::from(byte == b'\r' || byte == b'\n' && !place.after_return);
            place.after_return = byte == b'\r';
        }
        self.place = Place { offset: place.offset + count as u64, ..place };
    }

    /// Takes the text up to the place that `end` finds, or all that is left. `end` is given one
    /// piece after another.
    pub fn take(&mut self, mut end: impl FnMut(&[u8]) -> Option<usize>) -> Result<&str, Fault> {
        let line = self.place.line();
        self.line.clear();
        while !self.ahead()?.is_empty() {
            let start = (self.place.offset - self.buffered.start) as usize;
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
            Fault::At(line, "it is not UTF-8 text; save the file as UTF-8 text or CSV".into())
        };
        match memchr::memchr(0, &self.line) {
            Some(zero) => Err(refusal(zero)),
            None => str::from_utf8(&self.line).map_err(|error| refusal(error.valid_up_to())),
        }
    }

    /// The next line, without its end.
    pub fn line(&mut self) -> Result<Option<&str>, Fault> {
        if self.place.after_return && self.ahead()?.starts_with(b"\n") {
            self.advance(1);
        }
        let line = self.take(|piece| memchr::memchr2(b'\n', b'\r', piece).map(|end| end + 1))?;
        Ok((!line.is_empty()).then(|| line.trim_end_matches(['\n', '\r'])))
    }
}

/// Refuses a row, starting on this line, that has grown too long.
pub fn check_length(length: usize, line: u64) -> Result<(), Fault> {
    if length <= MAX_ROW {
        return Ok(());
    }
    Err(Fault::At(line, format!("the row is longer than the limit of {} MiB", MAX_ROW >> 20)))
}

pub fn changed() -> Fault {
    io::Error::other("it changed during the run").into()
}

fn spool() -> io::Result<File> {
    tempfile::tempfile().map_err(no_spool)
}

fn no_spool(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!("cannot keep a copy in {} (see TMPDIR): {error}", folder.display()))
}
