//! A *gathering* builds the array of an expression's values at the tags 0, 1, 2 and so on.
//!
//! One whose elements can wait is a task, which goes over them three times: once to start them all,
//! then a few each time it is woken until none waits, and once more to take their values.

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};

use crate::warehouse::{Heap, Word};

#[derive(Default)]
pub struct Gathering {
    count: i64,
    /// The tag that the dimension had before, and gets back afterwards.
    pub outer_tag: i64,
    /// Whether this pass only looks for an element that still waits.
    pub is_checking: bool,
    pub first_awaited: Option<i64>,
    /// Whether an element that this pass has seen may be `eod`.
    pub may_end: bool,
    values: Vec<Value>,
    size: usize,
    /// The result, whatever the other elements are, unless one of them is `eod`.
    failure: Option<Value>,
}

impl Gathering {
    /// Starts on `count` elements. If there are none to evaluate, the `Err` is the result.
    pub fn new(count: &Value, outer_tag: i64, is_checking: bool) -> Result<Self, Value> {
        Err(match *count {
            Value::Int(..=0) => Self::default().into_value(),
            Value::Int(count) if count as usize <= MAX_SIZE / 8 => {
                return Ok(Self { count, outer_tag, is_checking, ..Self::default() });
            }
            Value::Int(_) | Value::Big(_) => too_large(),
            _ => Value::error(format!("a count must be an integer, and this is {}", count.kind())),
        })
    }

    /// Takes the element at `index`. Returns the next index to evaluate, unless the pass is over.
    pub fn take(&mut self, index: i64, word: Word, heap: &Heap) -> Option<i64> {
        self.may_end |= word.may_end();
        if word.is_awaited() {
            self.first_awaited.get_or_insert(index);
        } else if !self.is_checking && self.first_awaited.is_none() {
            self.keep(heap.value(word));
        }
        let is_last = index + 1 == self.count;
        let is_over = if self.is_checking { word.is_awaited() } else { is_last };
        if is_over {
            return None;
        }
        self.is_checking &= !is_last;
        Some(if is_last { 0 } else { index + 1 })
    }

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

    /// The result, once no element is awaited.
    pub fn into_value(self) -> Value {
        let array = self.failure.map_or_else(|| Value::array(self.values), Ok);
        array.unwrap_or_else(|limit| Value::error(limit.to_string()))
    }
}

fn too_large() -> Value {
    Value::error(LimitError::TooLarge.to_string())
}
