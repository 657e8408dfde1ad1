//! The values that programs compute and demands carry.

mod array;
pub(crate) mod buffer;
mod display;
mod failure;
mod identity;
mod layout;
mod limits;
mod members;
pub mod memory_file;
mod native;
mod object;
mod packed;
mod record;
mod rope;
mod serial;
mod state;
mod tree;
#[cfg(test)]
mod version_tests;

use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::ToPrimitive;

pub use array::Array;
pub use failure::{Demander, Failure, Span};
pub use identity::Identity;
pub use layout::{Labels, Layout, Table};
pub use limits::{LimitError, MAX_DEPTH, MAX_SIZE};
pub use native::Native;
pub use object::{Object, PythonVersion};
pub use packed::{Element, Packed};
pub use record::Record;
pub use state::State;

/// A Lucid value. Cloning is cheap. `==` is structural: `1` and `1.0` differ.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// An integer that fits 64 bits.
    Int(i64),
    /// An integer that does not fit 64 bits. Build it with `Value::from`, which keeps that true.
    Big(Arc<BigInt>),
    /// A 64-bit float.
    Float(f64),
    /// `true` or `false`.
    Bool(bool),
    /// Text.
    Str(Arc<str>),
    /// Raw bytes.
    Bytes(Arc<[u8]>),
    /// Values in order.
    Array(Arc<Array>),
    /// Named values in order.
    Record(Arc<Record>),
    /// A missing value: Python's `None`, `null` in Java and JSON, or an empty cell.
    Null,
    /// End of data.
    Eod,
    /// The result of a failed operation.
    Error(Arc<Failure>),
    /// A bare name: a word of pLucid, or a dimension in a set.
    Word(Arc<str>),
    /// Dimensions with their tags, sorted by name. Build it with [`Value::context`].
    Context(Arc<Record>),
    /// Distinct contexts, or dimensions, in order.
    Set(Arc<Array>),
    /// A Java or Python object.
    Object(Arc<Object>),
    /// A Python value of a type that Lucid lacks. Look at it through [`Value::view`].
    Native(Arc<Native>),
}

impl Value {
    /// An array, unless it would pass the limits on a value.
    pub fn array(items: Vec<Value>) -> Result<Self, LimitError> {
        Array::new(items).map(|array| Self::Array(Arc::new(array)))
    }

    /// An array whose elements are made when they are read, unless it would pass the limits.
    pub fn compact(layout: Layout) -> Result<Self, LimitError> {
        let extent = layout.extent().checked()?;
        Ok(Array::with_extent(layout, extent).into())
    }

    /// A record, unless it would pass the limits on a value. The names must differ.
    pub fn record(fields: Vec<(Arc<str>, Value)>) -> Result<Self, LimitError> {
        Record::new(fields).map(|record| Self::Record(Arc::new(record)))
    }

    /// A context, unless it would pass the limits on a value. The names must differ.
    pub fn context(mut pairs: Vec<(Arc<str>, Value)>) -> Result<Self, LimitError> {
        pairs.sort_by(|(one, _), (other, _)| one.cmp(other));
        Record::new(pairs).map(|pairs| Self::Context(Arc::new(pairs)))
    }

    /// A set, unless it would pass the limits on a value. The members must differ.
    pub fn set(members: Vec<Value>) -> Result<Self, LimitError> {
        Array::new(members).map(|members| Self::Set(Arc::new(members)))
    }

    /// An error with only a cause.
    pub fn error(cause: impl Into<String>) -> Self {
        Failure::new(cause).into()
    }

    /// What Lucid sees: the view of a [`Native`], and any other value itself.
    #[inline]
    pub fn view(&self) -> &Self {
        if let Self::Native(native) = self { &native.view } else { self }
    }

    /// The bytes that count toward [`MAX_SIZE`]: contents, and 8 for each scalar or container.
    pub fn size(&self) -> usize {
        match self {
            Self::Int(_) | Self::Float(_) | Self::Bool(_) | Self::Null | Self::Eod => 8,
            Self::Big(big) => big.bits().div_ceil(8) as usize,
            Self::Str(text) | Self::Word(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Array(array) | Self::Set(array) => array.extent.size,
            Self::Record(record) | Self::Context(record) => record.extent.size,
            Self::Object(it) => it.label.len() + it.state.len() + it.fields.extent.size,
            Self::Native(native) => native.form.len() + native.names.len() + native.view.size(),
            Self::Error(failure) => failure.cause.len() + failure.trace.len() + failure.call.len(),
        }
    }

    /// How many arrays and records enclose the innermost value.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(array) | Self::Set(array) => array.extent.depth,
            Self::Record(record) | Self::Context(record) => record.extent.depth,
            Self::Object(object) => object.fields.extent.depth,
            Self::Native(native) => native.view.depth(),
            _ => 0,
        }
    }

    /// The type as a message names it, with its article: "an integer".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Int(_) | Self::Big(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Bool(_) => "a boolean",
            Self::Str(_) => "a string",
            Self::Bytes(_) => "bytes",
            Self::Array(_) => "an array",
            Self::Record(_) => "a record",
            Self::Null => "null",
            Self::Eod => "eod",
            Self::Error(_) => "an error",
            Self::Word(_) => "a word",
            Self::Context(_) => "a context",
            Self::Set(_) => "a set",
            Self::Object(_) => "an object",
            Self::Native(native) => native.view.kind(),
        }
    }
}

impl From<BigInt> for Value {
    fn from(big: BigInt) -> Self {
        big.to_i64().map_or_else(|| Self::Big(Arc::new(big)), Self::Int)
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(Arc::new(array))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<Failure> for Value {
    fn from(failure: Failure) -> Self {
        Self::Error(Arc::new(failure))
    }
}
