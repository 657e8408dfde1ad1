//! Collects bytes from a host, and cuts them into frames that each start with a `u32` length.

use std::mem;

use bytes::Buf;

/// The least and the most room that one read has.
const LEAST_ROOM: usize = 64 << 10;
const MOST_ROOM: usize = 2 << 20;
/// The inbox shrinks to this size after a long frame.
const MAX_IDLE: usize = 4 << 20;

#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// How many of the bytes have been received, and how many of those have been taken as frames.
    filled: usize,
    taken: usize,
}

/// The length of the frame at the start of `bytes`, with its head, if all of it is there.
fn whole_frame(bytes: &[u8]) -> Option<usize> {
    let length = 4 + { bytes }.try_get_u32_le().ok()? as usize;
    (length <= bytes.len()).then_some(length)
}

impl Inbox {
    /// Gives `read` room for more bytes. It returns how many it has put there, and so does this.
    pub fn fill(&mut self, read: impl FnOnce(&mut [u8]) -> usize) -> usize {
        let count = read(self.room(self.filled.clamp(LEAST_ROOM, MOST_ROOM)));
        self.filled += count;
        count
    }

    /// Adds `length` bytes, which the caller must fill.
    pub fn extend(&mut self, length: usize) -> &mut [u8] {
        self.room(length);
        self.filled += length;
        &mut self.bytes[self.filled - length..self.filled]
    }

    fn room(&mut self, least: usize) -> &mut [u8] {
        if self.bytes.len() < self.filled + least {
            self.bytes.resize(self.filled + least, 0);
        }
        &mut self.bytes[self.filled..]
    }

    /// Takes the next frame, without its length, if all of it has come.
    pub fn take_frame(&mut self) -> Option<&[u8]> {
        if let Some(length) = whole_frame(&self.bytes[self.taken..self.filled]) {
            self.taken += length;
            return Some(&self.bytes[self.taken - length + 4..self.taken]);
        }
        if self.taken > 0 {
            self.bytes.copy_within(self.taken..self.filled, 0);
            self.filled -= mem::take(&mut self.taken);
            self.bytes.truncate(MAX_IDLE.max(self.filled));
            self.bytes.shrink_to(MAX_IDLE);
        }
        None
    }
}
