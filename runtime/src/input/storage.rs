//! Keeps the UTF-8 bytes of an input's files where they can be read again at any offset.
//!
//! A plain file is read where it is. What comes from a pipe, or has to be decompressed or decoded
//! first, is copied to a temporary file as it is read. However many files there are, they share one
//! such copy, and only one of the others is open.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytes;

use super::error::ReadError;
use super::file;
use super::pipe::{PIECE, SharedPipe};

#[derive(Default)]
pub struct Storage {
    extents: Vec<FileExtent>,
    /// The plain file that was read last, with its index.
    open: Option<(usize, File)>,
    copy: Option<File>,
    copied: u64,
    /// What is yet to be copied of the last file.
    pub rest: Option<SharedPipe>,
    /// Whether `rest` is a pipe or a terminal, so that reading it may block.
    pub is_live: bool,
    /// Why a piece could not be copied. The piece is lost, so nothing after it may be read.
    copy_error: Option<io::Error>,
}

/// Where the bytes of one file are.
struct FileExtent {
    /// The path and inode of a plain file. Any other is in the copy.
    plain: Option<(PathBuf, u64)>,
    start: u64,
    /// Rows that are appended to a plain file during a run lie past this offset.
    end: u64,
}

impl Storage {
    /// Adds a file. The one before it must have been read to its end.
    pub fn add(&mut self, path: &Path, mut file: File) -> io::Result<()> {
        let metadata = file.metadata()?;
        self.is_live = !metadata.is_file();
        // The files of /proc have contents and no length.
        let is_stored = metadata.is_file() && metadata.len() > 0 && !file::is_compressed(path);
        let position = if is_stored { file.stream_position()? } else { 0 };
        let mut reader = BufReader::with_capacity(PIECE, file::contents(path, file.try_clone()?));
        let (encoding, mark) = Encoding::for_bom(reader.fill_buf()?).unwrap_or((UTF_8, 0));
        if is_stored && encoding == UTF_8 {
            let plain = Some((path.into(), metadata.ino()));
            self.open = Some((self.extents.len(), file));
            self.extents.push(FileExtent {
                plain,
                start: position + mark as u64,
                end: metadata.len(),
            });
            return Ok(());
        }
        self.rest = Some(if encoding == UTF_8 {
            reader.consume(mark);
            SharedPipe::new(reader)
        } else {
            SharedPipe::new(DecodeReaderBytes::new(reader))
        });
        self.extents.push(FileExtent { plain: None, start: self.copied, end: self.copied });
        Ok(())
    }

    /// How many files have been added.
    pub fn len(&self) -> usize {
        self.extents.len()
    }

    /// The offsets of a file's bytes so far.
    pub fn range(&self, index: usize) -> std::ops::Range<u64> {
        self.extents[index].start..self.extents[index].end
    }

    /// Reads into a buffer of [`PIECE`] bytes, or only `wanted` bytes of what is stored already. It
    /// gives no bytes only at the end of the file.
    pub fn read(
        &mut self,
        index: usize,
        offset: u64,
        buffer: &mut [u8],
        wanted: usize,
        may_wait: bool,
    ) -> Result<usize, ReadError> {
        let count = self.extents[index].end.saturating_sub(offset).min(wanted as u64) as usize;
        if count > 0 {
            let read = self.file(index)?.read_exact_at(&mut buffer[..count], offset);
            return read.map(|()| count).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => ReadError::changed(),
                _ => error.into(),
            });
        }
        let is_last = index + 1 == self.extents.len();
        let Some(rest) = self.rest.as_ref().filter(|_| is_last) else { return Ok(0) };
        if let Some(cause) = &self.copy_error {
            let folder = std::env::temp_dir().display().to_string();
            let why = format!("cannot keep a copy in {folder} (see TMPDIR): {cause}");
            return Err(io::Error::other(why).into());
        }
        if may_wait || !self.is_live {
            rest.wait();
        }
        let piece = rest.take().ok_or(ReadError::NotYet)??;
        buffer[..piece.len()].copy_from_slice(&piece);
        if let Err(error) = self.copy().and_then(|copy| copy.write_all_at(&piece, offset)) {
            self.copy_error = Some(error);
            return self.read(index, offset, buffer, wanted, true);
        }
        self.copied += piece.len() as u64;
        self.extents[index].end = self.copied;
        self.rest.take_if(|_| piece.is_empty());
        Ok(piece.len())
    }

    fn file(&mut self, index: usize) -> Result<&File, ReadError> {
        let Some((path, inode)) = &self.extents[index].plain else { return Ok(self.copy()?) };
        let file = match self.open.take() {
            Some((open, file)) if open == index => file,
            _ => {
                let file = File::open(path)?;
                if file.metadata()?.ino() != *inode {
                    return Err(ReadError::changed());
                }
                file
            }
        };
        Ok(&self.open.insert((index, file)).1)
    }

    fn copy(&mut self) -> io::Result<&File> {
        let copy = self.copy.take().map_or_else(tempfile::tempfile, Ok)?;
        Ok(self.copy.insert(copy))
    }
}
