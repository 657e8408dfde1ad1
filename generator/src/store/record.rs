//! One result as it is stored. These bytes outlive releases, so they are spelt out here, and owe
//! nothing to the wire format or to the shape of Rust types. docs/store.md describes them.

use std::time::{Duration, SystemTime};

use bytes::{Buf, BufMut};
use dmf_core::Value;

use super::value_bytes::{put, take};

/// A stored result.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// When it was saved, to the second.
    pub saved: SystemTime,
    /// How long the procedure ran, to the microsecond.
    pub computing: Duration,
    /// What it returned.
    pub value: Value,
}

impl Record {
    /// Its bytes, unless its value is an error. One inside the value is a missing part, and is kept.
    pub fn encode(&self) -> Option<Vec<u8>> {
        if matches!(self.value, Value::Error(_)) {
            return None;
        }
        let saved = self.saved.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut bytes = Vec::with_capacity(32 + self.value.size());
        bytes.put_u64_le(saved.as_secs());
        bytes.put_u64_le(self.computing.as_micros() as u64);
        put(&mut bytes, &self.value);
        Some(bytes)
    }

    /// The record that has exactly these bytes.
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let (saved, computing) = Self::times(&mut bytes)?;
        let value = take(&mut bytes, 0)?;
        bytes.is_empty().then_some(Self { saved, computing, value })
    }

    /// Reads no further than the two times.
    pub(super) fn times(bytes: &mut &[u8]) -> Option<(SystemTime, Duration)> {
        let saved = Duration::from_secs(bytes.try_get_u64_le().ok()?);
        let computing = Duration::from_micros(bytes.try_get_u64_le().ok()?);
        Some((SystemTime::UNIX_EPOCH.checked_add(saved)?, computing))
    }
}
