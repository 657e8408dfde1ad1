//! Builds the array of an expression's values at consecutive tags.
//!
//! One whose elements can wait is a task, which goes over them three times: once to start them all,
//! then a few each time it is woken until none waits, and once more to take their values.

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};

use super::Machine;
use crate::plan::Dim;
use crate::warehouse::Word;

#[derive(Default)]
pub(super) struct Gathering {
    count: i64,
    /// The tag to go back to.
    tag: i64,
    /// Whether this pass only looks for an element that still waits.
    checking: bool,
    first_awaited: Option<i64>,
    may_end: bool,
    values: Vec<Value>,
    size: usize,
    /// The result, whatever the other elements are, unless one of them is `eod`.
    failure: Option<Value>,
}

impl Gathering {
    fn keep(&mut self, value: Value) {
        self.size += value.size().max(8);
        match value {
            Value::Eod => self.failure = Some(value),
            _ if self.failure.is_some() => {}
            Value::Error(_) => self.failure = Some(value),
            _ if self.size > MAX_SIZE => self.failure = Some(too_large()),
            _ => self.values.push(value),
        }
    }
}

fn too_large() -> Value {
    Value::error(LimitError::TooLarge.to_string())
}

fn array(values: Vec<Value>) -> Value {
    Value::array(values).unwrap_or_else(|limit| Value::error(limit.to_string()))
}

impl Machine<'_> {
    /// Moves to the first element to evaluate, or returns the result if there is none.
    #[inline(never)]
    pub(super) fn gather(&mut self, pc: usize, count: Word, dim: Dim, waits: bool) -> Option<Word> {
        if count.is_awaited() {
            return Some(count);
        }
        let result = match self.heap.value(count).view().clone() {
            Value::Int(..=0) => array(Vec::new()),
            Value::Int(count) if count as usize <= MAX_SIZE / 8 => {
                let position = waits.then(|| self.tasks.running().place.position).flatten();
                let tag = std::mem::replace(&mut self.context[dim], position.unwrap_or(0));
                self.gatherings.push(Gathering {
                    count,
                    tag,
                    checking: position.is_some(),
                    ..Gathering::default()
                });
                return None;
            }
            Value::Int(_) | Value::Big(_) => too_large(),
            Value::Eod | Value::Error(_) => return Some(count),
            other => {
                Value::error(format!("a count must be an integer, and this is {}", other.kind()))
            }
        };
        Some(self.outcome(pc, result))
    }

    /// Takes an element. Moves to the next one to evaluate, or returns the result.
    #[inline(never)]
    pub(super) fn collect(&mut self, pc: usize, word: Word, dim: Dim) -> Option<Word> {
        let gathering = self.gatherings.last_mut().expect("an element belongs to a gathering");
        let index = self.context[dim];
        gathering.may_end |= word.may_end();
        if word.is_awaited() {
            gathering.first_awaited.get_or_insert(index);
        } else if !gathering.checking && gathering.first_awaited.is_none() {
            gathering.keep(self.heap.value(word));
        }
        let is_last = index + 1 == gathering.count;
        let is_over = if gathering.checking { word.is_awaited() } else { is_last };
        if !is_over {
            gathering.checking &= !is_last;
            self.context[dim] = if is_last { 0 } else { index + 1 };
            return None;
        }
        let gathering = self.gatherings.pop().expect("it was there just now");
        self.context[dim] = gathering.tag;
        if gathering.first_awaited.is_none() {
            return Some(
                self.outcome(pc, gathering.failure.unwrap_or_else(|| array(gathering.values))),
            );
        }
        let task = self.tasks.running();
        task.place.position = gathering.first_awaited;
        Some(Word::awaited(if gathering.checking { task.may_end } else { gathering.may_end }))
    }
}
