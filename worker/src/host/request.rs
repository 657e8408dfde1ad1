//! A request for a host, with the memory files that go with it.

use std::sync::Arc;

use dmf_core::value::memory_file::{self, MemoryFile};

/// The most descriptors that Linux passes in one message.
pub const MAX_FILES: usize = 253;

/// How many memory files a request may bring, so that the host has descriptors left.
pub fn most_files() -> usize {
    MAX_FILES.min(memory_file::most_open() / 2)
}

pub struct Request {
    /// It starts with room for its length.
    pub frame: Vec<u8>,
    pub files: Vec<Arc<MemoryFile>>,
    most_files: usize,
}

impl Request {
    pub fn new(most_files: usize) -> Self {
        Self { frame: vec![0; 4], files: Vec::new(), most_files }
    }

    /// Adds the memory file that holds a buffer, and returns its index and the buffer's offset. If
    /// it returns `None`, the buffer must be written into the frame.
    pub fn attach(&mut self, buffer: &[u8]) -> Option<(usize, usize)> {
        let range = memory_file::locate(buffer).filter(|_| self.files.len() < self.most_files)?;
        self.files.push(range.file);
        Some((self.files.len() - 1, range.offset))
    }
}

/// Writes the length of the rest of `part` into its first four bytes.
pub fn write_length(part: &mut [u8]) {
    let length = (part.len() - 4) as u32;
    part[..4].copy_from_slice(&length.to_le_bytes());
}
