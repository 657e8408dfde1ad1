//! One direction of a session: records of any size are cut into segments, which may be lost,
//! repeated or reordered on the way, and are put together again.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::pacer::{Departure, Pacer};
use crate::codec::{self, DecodeError};

/// The size of a full segment on a fast link, and on the slowest. Between them it is an eighth of
/// the pacer's limit, so that the reader hears from the writer several times a second.
const SEGMENT: usize = 256 << 10;
const LEAST_SEGMENT: usize = 4 << 10;

/// Some bytes of a stream.
#[derive(Clone)]
pub struct Segment {
    pub offset: u64,
    pub bytes: Bytes,
    /// This is set if the reader is to confirm the segment at once.
    pub departure: Option<Departure>,
}

/// The writing end. A record is the length of its head, the head, and a body.
#[derive(Default)]
pub struct StreamWriter {
    /// Small records gather here, to share a segment.
    open: Vec<u8>,
    unsent: VecDeque<Bytes>,
    unacknowledged: VecDeque<Segment>,
    pub pacer: Pacer,
    /// The end of the last segment that the reader was to confirm.
    receipt_wanted: u64,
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

    /// The next segment, if the pacer allows one.
    pub fn next_segment(&mut self, now: Duration) -> Option<Segment> {
        let limit = self.pacer.limit();
        if self.sent == self.written || self.sent - self.acknowledged >= limit as u64 {
            return None;
        }
        let mut bytes = self.unsent.pop_front().unwrap_or_else(|| mem::take(&mut self.open).into());
        let size = (limit / 8).clamp(LEAST_SEGMENT, SEGMENT);
        if bytes.len() > size {
            self.unsent.push_front(bytes.split_off(size));
        }
        let offset = self.sent;
        self.sent += bytes.len() as u64;
        let unconfirmed = (self.sent - self.acknowledged) as usize;
        let since_receipt = (self.sent - self.receipt_wanted.max(self.acknowledged)) as usize;
        let wants_receipt = since_receipt >= limit / 4 || unconfirmed >= limit;
        if wants_receipt {
            self.receipt_wanted = self.sent;
        }
        let departure = wants_receipt.then_some(Departure { at: now, unconfirmed });
        self.unacknowledged.push_back(Segment { offset, bytes, departure });
        self.unacknowledged.back().cloned()
    }

    /// Forgets the segments that have arrived, and says whether there were any.
    pub fn acknowledge(&mut self, received: u64, now: Duration, round_trip: Duration) -> bool {
        let before = self.acknowledged;
        while let Some(segment) = self.unacknowledged.pop_front_if(|it| it.offset < received) {
            self.acknowledged = segment.offset + segment.bytes.len() as u64;
            if let Some(departure) = segment.departure {
                self.pacer.on_confirmed(departure, now, round_trip);
            }
        }
        self.acknowledged > before
    }

    pub fn unacknowledged(&self) -> impl Iterator<Item = Segment> {
        self.unacknowledged.iter().cloned()
    }
}

/// The reading end.
#[derive(Default)]
pub struct StreamReader {
    buffer: BytesMut,
    early: BTreeMap<u64, Bytes>,
    pub received: u64,
    last_size: usize,
}

impl StreamReader {
    /// Takes a segment, and says whether it is new.
    pub fn accept(&mut self, offset: u64, bytes: Bytes) -> bool {
        let new = offset >= self.received && self.early.insert(offset, bytes).is_none();
        while let Some(bytes) = self.early.remove(&self.received) {
            self.received += bytes.len() as u64;
            self.buffer.extend_from_slice(&bytes);
            self.last_size = bytes.len();
        }
        new
    }

    /// The likely size of the segment that is on its way, if only part of a record has come.
    pub fn awaited_bytes(&self) -> usize {
        if self.buffer.is_empty() { 0 } else { self.last_size }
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
