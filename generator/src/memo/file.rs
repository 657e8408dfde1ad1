//! An unnamed file that only grows, with a buffer for its last bytes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const BUFFER_BYTES: usize = 64 << 10;

/// The file is made when the buffer first fills.
#[derive(Default)]
pub struct AppendFile {
    file: Option<File>,
    written: u64,
    buffer: Vec<u8>,
}

impl AppendFile {
    pub fn len(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// Adds the bytes that `write` appends to a vector, and returns where they are. After an error,
    /// the earlier bytes can still be read.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<Range<u64>> {
        let start = self.len();
        write(&mut self.buffer);
        if self.buffer.len() >= BUFFER_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            file.write_all_at(&self.buffer, self.written)?;
            self.written = self.len();
            self.buffer.clear();
            self.buffer.shrink_to(2 * BUFFER_BYTES);
        }
        Ok(start..self.len())
    }

    pub fn read(&self, Range { start, end }: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; end.min(self.written).saturating_sub(start) as usize];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut bytes, start)?;
        }
        let in_buffer = |offset: u64| offset.saturating_sub(self.written) as usize;
        bytes.extend_from_slice(&self.buffer[in_buffer(start)..in_buffer(end)]);
        Ok(bytes)
    }
}
