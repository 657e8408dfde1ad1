//! Tags as machine integers. An integer stands for itself, and any other tag is given a number
//! at the bottom of the range.

use std::sync::Arc;

use dmf_core::{ResourceId, Value};
use num_bigint::BigInt;
use rustc_hash::FxHashMap;

/// Tags below this are numbers given to other values.
pub const FIRST_PLAIN: i64 = i64::MIN + (1 << 40);

/// Whether a tag stands for itself.
#[inline(always)]
pub fn is_plain(tag: i64) -> bool {
    tag >= FIRST_PLAIN
}

/// Whether a tag stands for itself, and still does after any shifts that a program can write.
#[inline(always)]
pub fn is_shiftable(tag: i64) -> bool {
    (-1 << 62..1 << 62).contains(&tag)
}

#[derive(Default)]
pub struct TagNumbers {
    values: Vec<Value>,
    numbers: FxHashMap<TagIdentity, i64>,
}

#[derive(PartialEq, Eq, Hash)]
enum TagIdentity {
    Integer(BigInt),
    Float(u64),
    Bool(bool),
    Str(Arc<str>),
    Null,
    Array(ResourceId),
}

impl TagNumbers {
    /// The number for a value, if it is of a kind that can be a tag.
    pub fn number(&mut self, value: &Value) -> Option<i64> {
        let identity = match value.view() {
            Value::Int(tag) if is_plain(*tag) => return Some(*tag),
            Value::Int(int) => TagIdentity::Integer((*int).into()),
            Value::Big(big) => TagIdentity::Integer((**big).clone()),
            Value::Float(float) => TagIdentity::Float(float.to_bits()),
            Value::Bool(truth) => TagIdentity::Bool(*truth),
            Value::Str(text) => TagIdentity::Str(text.clone()),
            Value::Null => TagIdentity::Null,
            Value::Array(_) => TagIdentity::Array(ResourceId::of_value(value)),
            _ => return None,
        };
        // Only an array's identity covers its native form.
        let value = if let TagIdentity::Array(_) = identity { value } else { value.view() };
        Some(*self.numbers.entry(identity).or_insert_with(|| {
            self.values.push(value.clone());
            i64::MIN + self.values.len() as i64
        }))
    }

    pub fn value(&self, tag: i64) -> Value {
        if is_plain(tag) {
            Value::Int(tag)
        } else {
            self.values[(tag - i64::MIN - 1) as usize].clone()
        }
    }
}
