//! What is known of a tag, or of a value that may be used as one.

use std::cmp::Ordering;

use crate::warehouse::Word;
use crate::warehouse::tags::is_shiftable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TagRange {
    /// No tag, as when the value is `eod`.
    Nothing,
    At(i64),
    /// This integer or a greater one.
    From(i64),
    /// Any tag, of any kind.
    Any,
}

impl TagRange {
    pub fn at(tag: i64) -> Self {
        if is_shiftable(tag) { Self::At(tag) } else { Self::Any }
    }

    /// For a cell that holds a value.
    pub fn of(word: Word) -> Self {
        match word {
            Word::Int(int) => Self::at(int),
            Word::Eod => Self::Nothing,
            _ => Self::Any,
        }
    }

    pub fn lowest(self) -> Option<i64> {
        match self {
            Self::At(tag) | Self::From(tag) => Some(tag),
            Self::Nothing | Self::Any => None,
        }
    }

    /// These tags and all later ones.
    pub fn onward(self) -> Self {
        self.lowest().map_or(self, Self::From)
    }

    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => self.lowest().zip(other.lowest()).map_or(Self::Any, |(a, b)| Self::From(a.min(b))),
        }
    }

    /// The results of an operation whose result never decreases when an operand increases.
    pub fn combine(self, other: Self, operation: fn(i64, i64) -> Option<i64>) -> Self {
        if self == Self::Nothing || other == Self::Nothing {
            return Self::Nothing;
        }
        let least = self.lowest().zip(other.lowest()).and_then(|(a, b)| operation(a, b));
        let least = least.map_or(Self::Any, Self::at);
        if matches!((self, other), (Self::At(_), Self::At(_))) { least } else { least.onward() }
    }

    /// How these tags compare with `bound`, if they all compare alike.
    pub fn compare(self, bound: i64) -> Option<Ordering> {
        match self {
            Self::At(tag) => Some(tag.cmp(&bound)),
            Self::From(tag) if tag > bound => Some(Ordering::Greater),
            _ => None,
        }
    }
}
