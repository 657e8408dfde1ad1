//! Tracks the large values that a host keeps, so that a call can give the number of such a value
//! and need not carry it.

use std::borrow::Cow;

use dmf_core::Value;
use dmf_core::signature::LARGE;
use dmf_core::value::{Identity, MAX_SIZE, memory_file};
use rustc_hash::FxHashMap;

use super::callee::Callee;
use super::frames;
use super::request::{self, Request};
use super::values::Encoding;

const MAX_BYTES: usize = 2 * MAX_SIZE;
/// The most values that a host keeps. The C host has a file open for each.
const MAX_VALUES: usize = 256;

/// The number that stands for the last result which the host said that it holds.
const HELD: u32 = 0;

/// A procedure's name, and the index of one of its arguments.
type ParameterKey = (String, usize);

#[derive(Default)]
struct KeptValue {
    /// The value as converted for each parameter. Converting may cost as much as a copy. It is `None`
    /// where that is the value itself, which must not be kept alive here.
    conversions: FxHashMap<ParameterKey, Option<Value>>,
    /// The number of each conversion that the host has been sent.
    numbers: FxHashMap<Identity, u32>,
    /// The number of the last assignment that had the value.
    last_used: u64,
    size: usize,
    /// How many memory files the host holds open for it.
    files: usize,
}

/// The values that one host keeps. A value is dropped when the worker no longer has it, and the least
/// recently used are dropped when there are too many.
#[derive(Default)]
pub struct KeptValues {
    entries: FxHashMap<Identity, KeptValue>,
    /// Maps each shared value of this assignment, and each conversion of one, to the original.
    current: FxHashMap<Identity, Value>,
    /// The result that the host holds.
    held: Option<Identity>,
    /// The encoding in which the host takes values.
    encoding: Encoding,
    assignments: u64,
    last_number: u32,
    free_numbers: Vec<u32>,
    /// The `keep` requests to send before the next batch.
    pub requests: Vec<Request>,
}

impl KeptValues {
    /// Starts an assignment whose calls have these `shared` values, and makes room for them.
    pub fn begin(&mut self, shared: &[Value]) {
        self.assignments += 1;
        self.current.clear();
        for value in shared {
            let (Some(key), Some(same)) = (Identity::of(value), Identity::of(value)) else {
                continue;
            };
            let entry = self.entries.entry(key).or_default();
            (entry.last_used, entry.size) = (self.assignments, value.size());
            self.current.insert(same, value.clone());
        }
        self.forget(|key, _| key.is_gone());
        while let Some(last_used) = self.assignment_to_evict() {
            self.forget(|_, entry| entry.last_used == last_used);
        }
    }

    fn forget(&mut self, chosen: impl FnMut(&Identity, &mut KeptValue) -> bool) {
        for (_, entry) in self.entries.extract_if(chosen) {
            for number in entry.numbers.into_values() {
                self.requests.push(frames::forget(number));
                self.free_numbers.push(number);
            }
        }
    }

    /// If too much is kept, the earliest assignment whose values can go.
    fn assignment_to_evict(&self) -> Option<u64> {
        let bytes: usize = self.entries.values().map(|entry| entry.size).sum();
        let earliest = self.entries.values().map(|entry| entry.last_used).min();
        let is_full = bytes > MAX_BYTES || self.entries.len() > MAX_VALUES;
        earliest.filter(|last_used| is_full && *last_used < self.assignments)
    }

    /// A call's arguments as the host takes them, or why they do not fit.
    pub fn arguments<'v>(
        &mut self,
        callee: &Callee<'_>,
        given: &'v [Value],
    ) -> Result<Cow<'v, [Value]>, String> {
        self.encoding = callee.encoding();
        callee.check(given)?;
        let mut passed = Cow::Borrowed(given);
        for (index, value) in given.iter().enumerate() {
            match self.argument(callee, index, value)? {
                Cow::Borrowed(same) if std::ptr::eq(same, value) => {}
                converted => passed.to_mut()[index] = converted.into_owned(),
            }
        }
        Ok(passed)
    }

    fn argument<'v>(
        &mut self,
        callee: &Callee<'_>,
        index: usize,
        value: &'v Value,
    ) -> Result<Cow<'v, Value>, String> {
        let Some(entry) = self.large(value).and_then(|key| self.entries.get_mut(&key)) else {
            return callee.argument(index, value);
        };
        let parameter = (callee.name.to_owned(), index);
        let converted = match entry.conversions.get(&parameter) {
            Some(converted) => converted.as_ref().unwrap_or(value).clone(),
            None => {
                let converted = callee.argument(index, value)?.into_owned();
                let is_other = Identity::of(&converted) != Identity::of(value);
                entry.conversions.insert(parameter, is_other.then(|| converted.clone()));
                converted
            }
        };
        self.current.extend(Identity::of(&converted).map(|key| (key, value.clone())));
        Ok(Cow::Owned(converted))
    }

    pub fn hold(&mut self, result: &Value) {
        self.held = Identity::of(result);
    }

    /// As [`Self::number`], for the first call of a batch. Only that call may refer to the held
    /// result, since any call may replace it.
    pub fn number_at_start(&mut self, converted: &Value) -> Option<u32> {
        let is_held = self.held.is_some()
            && converted.size() >= LARGE
            && Identity::of(converted) == self.held;
        if is_held { Some(HELD) } else { self.number(converted) }
    }

    /// The number by which calls refer to a value, or `None` if it is not kept. If the host does
    /// not have the value yet, a request to keep it is queued.
    pub fn number(&mut self, converted: &Value) -> Option<u32> {
        let key = self.large(converted)?;
        let original = Identity::of(self.current.get(&key)?)?;
        if let Some(number) = self.entries.get(&original)?.numbers.get(&key) {
            return Some(*number);
        }
        self.last_number += u32::from(self.free_numbers.is_empty());
        let number = self.free_numbers.pop().unwrap_or(self.last_number);
        let open_files: usize = self.entries.values().map(|entry| entry.files).sum();
        let most_files = (memory_file::most_open() / 2 - open_files).min(request::most_files());
        let request = frames::keep(number, converted, self.encoding, most_files);
        let entry = self.entries.get_mut(&original)?;
        entry.numbers.insert(key, number);
        entry.files += request.files.len();
        self.requests.push(request);
        Some(number)
    }

    fn large(&self, value: &Value) -> Option<Identity> {
        (!self.current.is_empty() && value.size() >= LARGE).then(|| Identity::of(value))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text() -> Value {
        Value::from(&*"x".repeat(LARGE))
    }

    #[test]
    fn a_host_is_sent_a_shared_value_once_and_any_other_never() {
        let (mut kept, shared) = (KeptValues::default(), [text()]);
        for _ in 0..3 {
            kept.begin(&shared);
            assert_eq!((kept.number(&shared[0]), kept.number(&text())), (Some(1), None));
        }
        assert_eq!(kept.requests.len(), 1);
    }

    #[test]
    fn a_host_forgets_a_value_that_its_worker_has_dropped() {
        let (mut kept, shared) = (KeptValues::default(), [text()]);
        kept.begin(&shared);
        kept.number(&shared[0]);
        drop(shared);
        kept.begin(&[]);
        assert_eq!((kept.entries.len(), kept.requests.len()), (0, 2));
    }

    #[test]
    fn a_value_that_has_made_room_for_others_is_sent_again() {
        let (mut kept, first) = (KeptValues::default(), [text()]);
        kept.begin(&first);
        kept.number(&first[0]);
        kept.begin(&[(); MAX_VALUES].map(|()| text()));
        assert_eq!(kept.entries.len(), MAX_VALUES);
        kept.begin(&first);
        kept.requests.clear();
        assert_eq!((kept.number(&first[0]), kept.requests.len()), (Some(1), 1));
    }
}
