//! Arrays and records. They refuse to grow past the limits, so code that walks a value may recurse.

use std::ops::Deref;
use std::sync::Arc;

use super::Value;

/// The largest value, in bytes as [`Value::size`] counts them.
pub const MAX_SIZE: usize = 256 << 20;
/// The deepest nesting of arrays and records.
pub const MAX_DEPTH: usize = 256;

/// A value would pass [`MAX_SIZE`] or [`MAX_DEPTH`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    /// Past [`MAX_SIZE`].
    #[error("the value is larger than the limit of {} MiB", MAX_SIZE >> 20)]
    TooLarge,
    /// Past [`MAX_DEPTH`].
    #[error("the value is nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
}

#[derive(Debug, PartialEq)]
pub(super) struct Extent {
    pub size: usize,
    pub depth: usize,
}

impl Extent {
    /// Measures a container from its members, each with the length of its name.
    fn of<'a>(members: impl Iterator<Item = (usize, &'a Value)>) -> Result<Self, LimitError> {
        let mut extent = Self { size: 8, depth: 1 };
        for (name, value) in members {
            extent.size += name + value.size().max(8);
            extent.depth = extent.depth.max(value.depth() + 1);
        }
        if extent.depth > MAX_DEPTH {
            Err(LimitError::TooDeep)
        } else if extent.size > MAX_SIZE {
            Err(LimitError::TooLarge)
        } else {
            Ok(extent)
        }
    }
}

/// The elements of [`Value::Array`].
#[derive(Debug, PartialEq)]
pub struct Array {
    items: Vec<Value>,
    pub(super) extent: Extent,
}

impl Array {
    pub(super) fn new(items: Vec<Value>) -> Result<Self, LimitError> {
        let extent = Extent::of(items.iter().map(|item| (0, item)))?;
        Ok(Self { items, extent })
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

/// The fields of [`Value::Record`], in the order written.
#[derive(Debug, PartialEq)]
pub struct Record {
    fields: Vec<(Arc<str>, Value)>,
    pub(super) extent: Extent,
}

impl Record {
    pub(super) fn new(fields: Vec<(Arc<str>, Value)>) -> Result<Self, LimitError> {
        let extent = Extent::of(fields.iter().map(|(name, value)| (name.len(), value)))?;
        Ok(Self { fields, extent })
    }

    /// The value of the field with this name.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(field, _)| **field == *name).map(|(_, value)| value)
    }
}

impl Deref for Record {
    type Target = [(Arc<str>, Value)];

    fn deref(&self) -> &Self::Target {
        &self.fields
    }
}
