//! The ways to hold an array in less room than one value for each element.

use std::sync::Arc;

use super::limits::SizeAndDepth;
use super::{Array, Object, Packed, Record, Value};

/// The contents of an array whose elements are made when they are read.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Numbers, or rows of them.
    Packed(Packed),
    /// Records that have the same fields.
    Table(Table),
    /// Objects of one class.
    Labels(Labels),
}

/// Named columns of one length. Its elements are its rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Table(Arc<Record>);

impl Table {
    /// `None` unless this is a record of arrays that have one length.
    pub fn new(columns: Value) -> Option<Self> {
        let Value::Record(columns) = columns else { return None };
        let table = Self(columns);
        let rows = table.len();
        let fits = |column: &Value| matches!(column, Value::Array(cells) if cells.len() == rows);
        table.0.iter().all(|(_, column)| fits(column)).then_some(table)
    }

    /// An array for each name.
    pub fn columns(&self) -> &Record {
        &self.0
    }

    fn len(&self) -> usize {
        match self.0.first() {
            Some((_, Value::Array(cells))) => cells.len(),
            _ => 0,
        }
    }

    fn at(&self, index: usize) -> Value {
        let cell = |(name, column): &(Arc<str>, Value)| match column {
            Value::Array(cells) => Some((name.clone(), cells.at(index)?.into_owned())),
            _ => None,
        };
        let row = Value::record(self.0.iter().filter_map(cell).collect());
        row.unwrap_or_else(|limit| Value::error(limit.to_string()))
    }
}

/// Objects that their printed forms describe in full, such as points in time. The state of each is
/// a prefix, which names the class, and then its label.
#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// The start of every state.
    pub prefix: Arc<str>,
    /// The unit that has their methods.
    pub home: Arc<str>,
    /// A string for each object. Any other element, such as null, stands for itself.
    pub texts: Arc<Array>,
}

impl Labels {
    /// `None` unless `texts` is an array.
    pub fn new(prefix: Arc<str>, home: Arc<str>, texts: Value) -> Option<Self> {
        let Value::Array(texts) = texts else { return None };
        Some(Self { prefix, home, texts })
    }

    fn at(&self, index: usize) -> Value {
        let Value::Str(label) = &self.texts[index] else { return self.texts[index].clone() };
        Value::from(Object {
            label: label.clone(),
            home: self.home.clone(),
            state: [self.prefix.as_bytes(), label.as_bytes()].concat().into(),
            writer: None,
            fields: Arc::default(),
        })
    }
}

impl Layout {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Packed(packed) => packed.len(),
            Self::Table(table) => table.len(),
            Self::Labels(labels) => labels.texts.len(),
        }
    }

    /// The index must be less than the length.
    pub(super) fn at(&self, index: usize) -> Value {
        match self {
            Self::Packed(packed) => packed.at(index),
            Self::Table(table) => table.at(index),
            Self::Labels(labels) => labels.at(index),
        }
    }

    pub(super) fn extent(&self) -> SizeAndDepth {
        match self {
            Self::Packed(packed) => packed.extent(),
            Self::Table(table) => table.0.extent,
            Self::Labels(Labels { prefix, texts, .. }) => SizeAndDepth {
                size: texts.extent.size + prefix.len(),
                depth: texts.extent.depth + 1,
            },
        }
    }
}
