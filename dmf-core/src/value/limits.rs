//! The limits on a value. Arrays and records refuse to grow past them, so code that walks a value
//! may recurse.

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

/// An element of an array, or a field of a record.
pub(super) trait Member: Clone {
    /// The length of its name, and its value.
    fn parts(&self) -> (usize, &Value);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SizeAndDepth {
    pub size: usize,
    pub depth: usize,
}

impl SizeAndDepth {
    /// That of a container without members.
    pub const EMPTY: Self = Self { size: 8, depth: 1 };

    /// Measures a container from its members.
    pub fn of(members: &[impl Member]) -> Self {
        let mut extent = Self::EMPTY;
        for (name, value) in members.iter().map(Member::parts) {
            extent.size += name + value.size().max(8);
            extent.depth = extent.depth.max(value.depth() + 1);
        }
        extent
    }

    /// Measures a container that has the members of two others.
    pub fn joined(self, other: Self) -> Self {
        Self { size: self.size + other.size - Self::EMPTY.size, depth: self.depth.max(other.depth) }
    }

    pub fn checked(self) -> Result<Self, LimitError> {
        if self.depth > MAX_DEPTH {
            Err(LimitError::TooDeep)
        } else if self.size > MAX_SIZE {
            Err(LimitError::TooLarge)
        } else {
            Ok(self)
        }
    }
}
