//! The results of a run's immutable calls, any of which may be asked for again.
//!
//! Large ones that have not been used lately move to an unnamed file, so that a long run holds
//! little more than a signature for each.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;

use dmf_core::{Signature, Value, codec};
use rustc_hash::FxHashMap;

/// A result up to this size always stays in memory.
const SMALL: usize = 128;
/// How many bytes of the others do, until some are wanted back.
const ROOM: usize = 32 << 20;

#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    length: u32,
}

pub struct Memo {
    held: FxHashMap<Signature, Value>,
    /// The large ones among them, oldest first.
    large: VecDeque<Signature>,
    bytes: usize,
    room: usize,
    most_room: usize,
    file: Option<File>,
    written: u64,
    filed: FxHashMap<Signature, Extent>,
}

impl Memo {
    /// It keeps within a share of `max_memory`.
    pub fn new(max_memory: u64) -> Self {
        let most_room = usize::try_from(max_memory / 4).unwrap_or(usize::MAX);
        Self {
            held: FxHashMap::default(),
            large: VecDeque::new(),
            bytes: 0,
            room: ROOM.min(most_room),
            most_room,
            file: None,
            written: 0,
            filed: FxHashMap::default(),
        }
    }

    pub fn get(&mut self, call: Signature) -> Option<Value> {
        if let Some(value) = self.held.get(&call) {
            return Some(value.clone());
        }
        let Extent { start, length } = *self.filed.get(&call)?;
        let mut bytes = vec![0; length as usize];
        self.file.as_ref()?.read_exact_at(&mut bytes, start).ok()?;
        let value: Value = codec::decode(&bytes).ok()?;
        self.room = (self.room + value.size()).min(self.most_room);
        self.insert(call, value.clone());
        Some(value)
    }

    pub fn insert(&mut self, call: Signature, value: Value) {
        let size = value.size();
        if self.held.insert(call, value).is_some() || size <= SMALL {
            return;
        }
        self.large.push_back(call);
        self.bytes += size;
        while self.bytes > self.room && self.large.len() > 1 {
            if let Err(error) = self.file_oldest() {
                tracing::warn!(
                    "immutable results stay in memory, since a temporary file cannot take them: {error}"
                );
                (self.room, self.most_room) = (usize::MAX / 2, usize::MAX / 2);
            }
        }
    }

    fn file_oldest(&mut self) -> std::io::Result<()> {
        let call = self.large[0];
        if !self.filed.contains_key(&call) {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            let bytes = codec::encode(&self.held[&call]);
            file.write_all_at(&bytes, self.written)?;
            self.filed.insert(call, Extent { start: self.written, length: bytes.len() as u32 });
            self.written += bytes.len() as u64;
        }
        self.large.pop_front();
        self.bytes -= self.held.remove(&call).map_or(0, |value| value.size());
        Ok(())
    }

    pub fn clear(&mut self) {
        self.held.clear();
        self.large.clear();
        self.filed.clear();
        (self.bytes, self.written) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_beyond_the_room_come_back_from_the_file() {
        let entry = |n: usize| {
            let value = Value::from(&*n.to_string().repeat(1000));
            (Signature([n as u8; 16]), value)
        };
        let mut memo = Memo::new(40_000);
        for (call, value) in (0..100).map(entry) {
            memo.insert(call, value);
        }
        for (call, value) in (0..100).chain(0..100).map(entry) {
            assert_eq!(memo.get(call), Some(value));
            assert!(memo.held.values().map(Value::size).sum::<usize>() <= 10_000);
        }
        assert_eq!(memo.get(entry(100).0), None);
        assert!(memo.written < 200_000, "a result was written twice");
    }
}
