//! The large values that a host keeps, so that calls name them instead of carrying them.

use std::borrow::Cow;

use dmf_core::Value;
use dmf_core::signature::LARGE;
use dmf_core::value::{Identity, MAX_SIZE};
use rustc_hash::FxHashMap;

use super::frames::{self, Arguments};
use super::values::Encoding;
use crate::calling::Calling;

const MOST_BYTES: usize = 2 * MAX_SIZE;
/// The C host has a file open for each.
const MOST_VALUES: usize = 256;

/// The number of the result that the host holds.
const HELD: u32 = 0;

/// A procedure's name, and the index of one of its arguments.
type Parameter = (String, usize);

struct Entry {
    /// The form in which a parameter takes the value. Making that may cost as much as a copy.
    forms: FxHashMap<Parameter, Value>,
    /// Those forms that the host has, and their numbers there.
    numbers: FxHashMap<Identity, u32>,
    /// Counts the assignments up to the last that had the value.
    used: u64,
    size: usize,
}

/// What one host keeps. Values that it has not used for longest go when there are too many.
#[derive(Default)]
pub struct Kept {
    entries: FxHashMap<Identity, Entry>,
    /// The values of this assignment, and their forms, each with the value that it is a form of.
    current: FxHashMap<Identity, Value>,
    /// The result that the host holds.
    held: Option<Identity>,
    /// How the host takes values, which the calls tell.
    encoding: Encoding,
    assignments: u64,
    last_number: u32,
    free_numbers: Vec<u32>,
    /// What the host must be told before its next batch.
    pub requests: Vec<u8>,
}

impl Kept {
    /// Makes room for the values that an assignment's calls share.
    pub fn begin(&mut self, shared: &[Value]) {
        self.assignments += 1;
        self.current.clear();
        for value in shared {
            let (Some(key), Some(same)) = (Identity::of(value), Identity::of(value)) else {
                continue;
            };
            let (forms, numbers, size) = (FxHashMap::default(), FxHashMap::default(), value.size());
            let entry = self.entries.entry(key).or_insert(Entry { forms, numbers, used: 0, size });
            entry.used = self.assignments;
            self.current.insert(same, value.clone());
        }
        while let Some(used) = self.surplus() {
            for (_, entry) in self.entries.extract_if(|_, entry| entry.used == used) {
                for number in entry.numbers.into_values() {
                    frames::forget(&mut self.requests, number);
                    self.free_numbers.push(number);
                }
            }
        }
    }

    /// If too much is kept, the earliest assignment whose values can go.
    fn surplus(&self) -> Option<u64> {
        let bytes: usize = self.entries.values().map(|entry| entry.size).sum();
        let earliest = self.entries.values().map(|entry| entry.used).min();
        let is_full = bytes > MOST_BYTES || self.entries.len() > MOST_VALUES;
        earliest.filter(|used| is_full && *used < self.assignments)
    }

    /// A call's arguments as the host takes them, or why they do not fit.
    pub fn arguments<'v>(
        &mut self,
        calling: &Calling<'_>,
        given: &'v [Value],
    ) -> Result<Arguments<'v>, String> {
        self.encoding = calling.encoding();
        calling.check(given)?;
        let mut passed = Cow::Borrowed(given);
        for (index, value) in given.iter().enumerate() {
            match self.argument(calling, index, value)? {
                Cow::Borrowed(same) if std::ptr::eq(same, value) => {}
                form => passed.to_mut()[index] = form.into_owned(),
            }
        }
        Ok(Arguments { values: passed, encoding: self.encoding })
    }

    fn argument<'v>(
        &mut self,
        calling: &Calling<'_>,
        index: usize,
        value: &'v Value,
    ) -> Result<Cow<'v, Value>, String> {
        let Some(entry) = self.large(value).and_then(|key| self.entries.get_mut(&key)) else {
            return calling.argument(index, value);
        };
        let parameter = (calling.name().to_owned(), index);
        let form = match entry.forms.get(&parameter) {
            Some(form) => form.clone(),
            None => {
                let form = calling.argument(index, value)?.into_owned();
                entry.forms.entry(parameter).or_insert(form).clone()
            }
        };
        self.current.extend(Identity::of(&form).map(|key| (key, value.clone())));
        Ok(Cow::Owned(form))
    }

    pub fn hold(&mut self, result: &Value) {
        self.held = Identity::of(result);
    }

    /// As [`Self::number`], for the first call of a batch. Only that one is sure of what the host
    /// holds, since any call may replace it.
    pub fn number_at_start(&mut self, form: &Value) -> Option<u32> {
        let is_held =
            self.held.is_some() && form.size() >= LARGE && Identity::of(form) == self.held;
        if is_held { Some(HELD) } else { self.number(form) }
    }

    /// The number by which calls name a value, if it is one to keep. The host is sent it if need be.
    pub fn number(&mut self, form: &Value) -> Option<u32> {
        let key = self.large(form)?;
        let entry = self.entries.get_mut(&Identity::of(self.current.get(&key)?)?)?;
        Some(*entry.numbers.entry(key).or_insert_with(|| {
            self.last_number += u32::from(self.free_numbers.is_empty());
            let number = self.free_numbers.pop().unwrap_or(self.last_number);
            frames::keep(&mut self.requests, number, form, self.encoding);
            number
        }))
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
        let (mut kept, shared) = (Kept::default(), [text()]);
        for _ in 0..3 {
            kept.begin(&shared);
            assert_eq!((kept.number(&shared[0]), kept.number(&text())), (Some(1), None));
        }
        assert_eq!(kept.requests.len() / LARGE, 1);
    }

    #[test]
    fn a_value_that_has_made_room_for_others_is_sent_again() {
        let (mut kept, first) = (Kept::default(), [text()]);
        kept.begin(&first);
        kept.number(&first[0]);
        kept.begin(&[(); MOST_VALUES].map(|()| text()));
        assert_eq!(kept.entries.len(), MOST_VALUES);
        kept.begin(&first);
        kept.requests.clear();
        assert_eq!((kept.number(&first[0]), kept.requests.len() / LARGE), (Some(1), 1));
    }
}
