//! The types of native code: the kinds of value that an expression is expected to have.
//!
//! An expectation is never trusted. Code that takes a value out of an array, say, checks its kind.

use std::ops::{BitOr, BitOrAssign};

use dmf_core::Value;

/// A set of kinds. Each further byte holds the kinds of the elements of the arrays in the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u32);

/// How native code holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Int,
    Float,
    Bool,
    /// An integer or a float, [boxed](super::boxed) but held as a float.
    Number,
    Boxed,
}

impl Kinds {
    pub const NONE: Self = Self(0);
    /// An integer of 64 bits.
    pub const INT: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const BOOL: Self = Self(4);
    /// A string of one character.
    pub const LETTER: Self = Self(8);
    /// Any other string.
    pub const TEXT: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OTHER: Self = Self(64);
    pub const EOD: Self = Self(128);
    pub const NUMBER: Self = Self(1 | 2);
    pub const STRING: Self = Self(8 | 16);
    /// All but `eod`.
    pub const ANY: Self = Self(127);

    /// The kind of a value. Of an array it looks at no more than `sample` elements.
    pub fn of(value: &Value, sample: usize) -> Self {
        match value {
            Value::Int(_) => Self::INT,
            Value::Float(_) => Self::FLOAT,
            Value::Bool(_) => Self::BOOL,
            Value::Str(text) if letter(text).is_some() => Self::LETTER,
            Value::Str(_) => Self::TEXT,
            Value::Array(items) => {
                let kinds = items.values().take(sample).map(|item| Self::of(&item, sample / 16));
                kinds.fold(Self::NONE, Self::bitor).in_array()
            }
            Value::Eod => Self::EOD,
            Value::Error(_) => Self::NONE,
            _ => Self::OTHER,
        }
    }

    /// Without `eod`, and without what is known of elements.
    pub fn own(self) -> Self {
        Self(self.0 & Self::ANY.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Those that are also in `other`. An array keeps the kinds of its elements.
    pub fn only(self, other: Self) -> Self {
        Self(self.0 & (other.0 | if other.has(Self::ARRAY) { !0xFF } else { 0 }))
    }

    /// Whether it has any of these.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether a value other than `eod` is sure to be one of these.
    pub fn is(self, other: Self) -> bool {
        self.own().without(other) == Self::NONE
    }

    pub fn may_end(self) -> bool {
        self.has(Self::EOD)
    }

    pub fn elements(self) -> Self {
        Self(self.0 >> 8)
    }

    pub fn in_array(self) -> Self {
        Self(self.without(Self::EOD).0 << 8) | Self::ARRAY
    }

    /// These kinds if `holds`, and otherwise none.
    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::NONE }
    }

    /// One bit for each of its own kinds.
    pub fn bits(self) -> u64 {
        self.own().0.into()
    }

    pub fn form(self) -> Form {
        match self.own() {
            Self::NONE | Self::INT => Form::Int,
            Self::FLOAT => Form::Float,
            Self::BOOL => Form::Bool,
            Self::NUMBER => Form::Number,
            _ => Form::Boxed,
        }
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Kinds {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The only character of a string.
pub fn letter(text: &str) -> Option<char> {
    text.chars().next().filter(|first| first.len_utf8() == text.len())
}
