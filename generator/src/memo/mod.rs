//! The results of a run's immutable calls, any of which may be asked for again.
//!
//! The older ones move to unnamed files, so that a long run holds about two bytes for each.

mod file;
mod index;

use std::collections::VecDeque;
use std::io;

use dmf_core::{Signature, Value, codec};
use rustc_hash::FxHashMap;

use file::AppendFile;
use index::FileIndex;

use crate::footprint::footprint;

/// What a result in memory costs beside its value.
const OVERHEAD: usize = 128;
/// How many bytes of results stay in memory at first. Reading one back raises the limit.
const FIRST_LIMIT: usize = 32 << 20;
/// The limit is never more than this share of the run's memory.
const SHARE_OF_MEMORY: u64 = 8;

#[derive(Default)]
pub struct Memo {
    in_memory: FxHashMap<Signature, Value>,
    /// The results in memory, oldest first, each with whether the file has it too.
    order: VecDeque<(Signature, bool)>,
    bytes: usize,
    limit: usize,
    max_limit: usize,
    values: AppendFile,
    index: FileIndex,
}

impl Memo {
    pub fn new(max_memory: u64) -> Self {
        let max_limit = usize::try_from(max_memory / SHARE_OF_MEMORY).unwrap_or(usize::MAX);
        Self { limit: FIRST_LIMIT.min(max_limit), max_limit, ..Self::default() }
    }

    pub fn get(&mut self, call: Signature) -> Option<Value> {
        if let Some(value) = self.in_memory.get(&call) {
            return Some(value.clone());
        }
        let value = self.read(call).unwrap_or_else(|error| {
            let cause =
                format!("an earlier result cannot be read from its temporary file: {error}");
            Some(Value::error(cause))
        })?;
        self.limit = (self.limit + OVERHEAD + footprint(&value)).min(self.max_limit);
        self.keep(call, value.clone(), true);
        Some(value)
    }

    fn read(&self, call: Signature) -> io::Result<Option<Value>> {
        let Some(place) = self.index.find(call)? else { return Ok(None) };
        codec::decode(&self.values.read(place)?).map(Some).map_err(io::Error::other)
    }

    /// Adds the result of a call that [`Self::get`] did not know.
    pub fn insert(&mut self, call: Signature, value: Value) {
        self.keep(call, value, false);
    }

    fn keep(&mut self, call: Signature, value: Value, is_in_file: bool) {
        self.bytes += OVERHEAD + footprint(&value);
        self.in_memory.insert(call, value);
        self.order.push_back((call, is_in_file));
        while self.bytes > self.limit && self.order.len() > 1 {
            if let Err(error) = self.spill_oldest() {
                tracing::warn!(
                    "immutable results stay in memory, since a temporary file cannot take them: {error}"
                );
                (self.limit, self.max_limit) = (usize::MAX / 2, usize::MAX / 2);
            }
        }
    }

    fn spill_oldest(&mut self) -> io::Result<()> {
        let (call, is_in_file) = self.order[0];
        if !is_in_file {
            let value = &self.in_memory[&call];
            let place = self.values.append(|bytes| codec::encode_into(value, bytes))?;
            self.index.insert(call, place)?;
        }
        self.order.pop_front();
        self.bytes -= self.in_memory.remove(&call).map_or(0, |value| OVERHEAD + footprint(&value));
        Ok(())
    }

    pub fn clear(&mut self) {
        *self = Self { limit: self.limit, max_limit: self.max_limit, ..Self::default() };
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
        let mut memo = Memo::new(80_000);
        for (call, value) in (0..100).map(entry) {
            memo.insert(call, value);
        }
        for (call, value) in (0..100).chain(0..100).map(entry) {
            assert_eq!(memo.get(call), Some(value));
            assert!(memo.in_memory.values().map(Value::size).sum::<usize>() <= 10_000);
        }
        assert_eq!(memo.get(entry(100).0), None);
        assert!(memo.values.len() < 200_000, "a result was written twice");
    }

    #[test]
    fn very_many_small_results_come_back_too() {
        let call = |n: i64| Signature::default().at(Signature::default(), 0, &[Value::Int(n)]);
        let mut memo = Memo::new(80_000);
        (0..200_000).for_each(|n| memo.insert(call(n), Value::Int(n)));
        for n in (0..210_000).step_by(7) {
            assert_eq!(memo.get(call(n)), (n < 200_000).then_some(Value::Int(n)));
        }
        assert!(memo.in_memory.len() < 100);
    }
}
