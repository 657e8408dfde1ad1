//! The rows of an evaluation, with their values as Rust types.

use dmf_core::Value;
use gipsy_runtime::{self as runtime, Statistics};
use gipsy_worker::FromValue;

use super::error::Error;

/// The program's value in one context.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// One tag for each of [`Rows::dimensions`].
    pub tags: Vec<Value>,
    /// It may be an error, and is never `eod`.
    pub value: Value,
}

impl Row {
    /// The value as a Rust type, unless it is an error or of another type.
    pub fn get<T: FromValue>(&self) -> Result<T, Error> {
        match &self.value {
            Value::Error(failure) => Err(Error::Row(failure.clone())),
            value => {
                T::from_value(value).map_err(|wanted| Error::Type { found: value.kind(), wanted })
            }
        }
    }
}

/// An iterator over rows, in order. It blocks until the next is known.
///
/// If the evaluation cannot go on, the last item is an `Err`. The evaluation keeps a few hundred
/// rows ahead, and dropping this cancels it and waits for it to end.
pub struct Rows(pub(super) Result<runtime::Rows, Option<Error>>);

impl Rows {
    /// The dimensions along which the rows advance.
    pub fn dimensions(&self) -> &[String] {
        self.0.as_ref().map_or(&[], runtime::Rows::dimensions)
    }

    /// What `--stats` would write, once the iterator has ended.
    pub fn statistics(&self) -> Option<&Statistics> {
        self.0.as_ref().ok()?.statistics()
    }
}

impl Iterator for Rows {
    type Item = Result<Row, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Ok(rows) => {
                Some(rows.next()?.map(|(tags, value)| Row { tags, value }).map_err(Error::from))
            }
            Err(could_not_start) => could_not_start.take().map(Err),
        }
    }
}
