//! One direction of a session: records of any size are cut into segments, which may be lost,
//! repeated or reordered on the way, and are put together again.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::{self, DecodeError};

const SEGMENT: usize = 256 << 10;
/// How many bytes may be unacknowledged, which bounds what a stream keeps in the broker.
pub const WINDOW: u64 = 8 << 20;

/// The writing end. A record is the length of its head, the head, and a body.
#[derive(Default)]
pub struct StreamWriter {
    /// Small records gather here, to share a segment.
    open: Vec<u8>,
    unsent: VecDeque<Bytes>,
    unacknowledged: VecDeque<(u64, Bytes)>,
    pub written: u64,
    pub sent: u64,
    pub acknowledged: u64,
}

impl StreamWriter {
    pub fn write(&mut self, head: &impl Serialize, body: Bytes) {
        let start = self.open.len();
        self.open.extend([0; 4]);
        codec::encode_into(&(head, body.len()), &mut self.open);
        let length = self.open.len() - start - 4;
        self.open[start..start + 4].copy_from_slice(&(length as u32).to_be_bytes());
        self.written += (4 + length + body.len()) as u64;
        if self.open.len() + body.len() <= SEGMENT {
            self.open.extend_from_slice(&body);
        } else {
            self.unsent.push_back(mem::take(&mut self.open).into());
            self.unsent.extend((!body.is_empty()).then_some(body));
        }
    }

    /// The next segment and its offset, if the window has room.
    pub fn next_segment(&mut self) -> Option<(u64, Bytes)> {
        if self.sent == self.written || self.sent - self.acknowledged >= WINDOW {
            return None;
        }
        let bytes = match self.unsent.front_mut() {
            Some(large) if large.len() > SEGMENT => large.split_to(SEGMENT),
            _ => self.unsent.pop_front().unwrap_or_else(|| mem::take(&mut self.open).into()),
        };
        let segment = (self.sent, bytes);
        self.sent += segment.1.len() as u64;
        self.unacknowledged.push_back(segment.clone());
        Some(segment)
    }

    pub fn acknowledge(&mut self, received: u64) {
        while let Some((offset, bytes)) =
            self.unacknowledged.pop_front_if(|(offset, _)| *offset < received)
        {
            self.acknowledged = offset + bytes.len() as u64;
        }
    }

    pub fn unacknowledged(&self) -> impl Iterator<Item = (u64, Bytes)> {
        self.unacknowledged.iter().cloned()
    }
}

/// The reading end.
#[derive(Default)]
pub struct StreamReader {
    buffer: BytesMut,
    early: BTreeMap<u64, Bytes>,
    pub received: u64,
}

impl StreamReader {
    /// Takes a segment, and says whether it is new.
    pub fn accept(&mut self, offset: u64, bytes: Bytes) -> bool {
        let new = offset >= self.received && self.early.insert(offset, bytes).is_none();
        while let Some(bytes) = self.early.remove(&self.received) {
            self.received += bytes.len() as u64;
            self.buffer.extend_from_slice(&bytes);
        }
        new
    }

    /// The next record, if all of it has come.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<(T, Bytes)>, DecodeError> {
        let mut rest = &self.buffer[..];
        let Some(head) = rest.try_get_u32().ok().and_then(|length| rest.get(..length as usize))
        else {
            return Ok(None);
        };
        let (record, length): (T, usize) = codec::decode(head)?;
        if rest.len() - head.len() < length {
            return Ok(None);
        }
        self.buffer.advance(4 + head.len());
        let body = if length == 0 { Bytes::new() } else { self.buffer.split_to(length).freeze() };
        if length > SEGMENT {
            // Otherwise the buffer would keep the room of the largest record for ever.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(Some((record, body)))
    }
}
