//! The results of a run's immutable calls, any of which may be asked for again.
//!
//! Large ones that have not been used lately move to an unnamed file, so that a long run holds
//! little more than a signature for each.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use dmf_core::{Signature, Value, codec};
use rustc_hash::FxHashMap;

/// A result up to this size always stays in memory.
const SMALL: usize = 128;
/// How many bytes of larger results stay in memory at first. Reading one back raises the limit.
const FIRST_LIMIT: usize = 32 << 20;

#[derive(Default)]
pub struct Memo {
    in_memory: FxHashMap<Signature, Value>,
    /// The large results that are in memory, oldest first. Their sizes add up to `bytes`.
    large: VecDeque<Signature>,
    bytes: usize,
    limit: usize,
    max_limit: usize,
    file: Option<File>,
    written: u64,
    in_file: FxHashMap<Signature, Range<u64>>,
}

impl Memo {
    /// The large results in memory never take more than a quarter of `max_memory`.
    pub fn new(max_memory: u64) -> Self {
        let max_limit = usize::try_from(max_memory / 4).unwrap_or(usize::MAX);
        Self { limit: FIRST_LIMIT.min(max_limit), max_limit, ..Self::default() }
    }

    pub fn get(&mut self, call: Signature) -> Option<Value> {
        if let Some(value) = self.in_memory.get(&call) {
            return Some(value.clone());
        }
        let Range { start, end } = *self.in_file.get(&call)?;
        let mut bytes = vec![0; (end - start) as usize];
        self.file.as_ref()?.read_exact_at(&mut bytes, start).ok()?;
        let value: Value = codec::decode(&bytes).ok()?;
        self.limit = (self.limit + value.size()).min(self.max_limit);
        self.insert(call, value.clone());
        Some(value)
    }

    pub fn insert(&mut self, call: Signature, value: Value) {
        let size = value.size();
        if self.in_memory.insert(call, value).is_some() || size <= SMALL {
            return;
        }
        self.large.push_back(call);
        self.bytes += size;
        while self.bytes > self.limit && self.large.len() > 1 {
            if let Err(error) = self.spill_oldest() {
                tracing::warn!(
                    "immutable results stay in memory, since a temporary file cannot take them: {error}"
                );
                (self.limit, self.max_limit) = (usize::MAX / 2, usize::MAX / 2);
            }
        }
    }

    fn spill_oldest(&mut self) -> std::io::Result<()> {
        let call = self.large[0];
        if !self.in_file.contains_key(&call) {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            let bytes = codec::encode(&self.in_memory[&call]);
            file.write_all_at(&bytes, self.written)?;
            self.in_file.insert(call, self.written..self.written + bytes.len() as u64);
            self.written += bytes.len() as u64;
        }
        self.large.pop_front();
        self.bytes -= self.in_memory.remove(&call).map_or(0, |value| value.size());
        Ok(())
    }

    pub fn clear(&mut self) {
        self.in_memory.clear();
        self.large.clear();
        self.in_file.clear();
        (self.bytes, self.written) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_beyond_the_limit_come_back_from_the_file() {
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
            assert!(memo.in_memory.values().map(Value::size).sum::<usize>() <= 10_000);
        }
        assert_eq!(memo.get(entry(100).0), None);
        assert!(memo.written < 200_000, "a result was written twice");
    }
}
