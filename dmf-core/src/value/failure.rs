//! What an error value carries.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A range of bytes in a program's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

/// Why, where and in which context an operation failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// One line, such as "division by zero".
    pub cause: String,
    /// The procedure whose call failed, or nothing. The generator fills this in.
    pub procedure: String,
    /// A procedure's traceback, or nothing.
    pub trace: String,
    /// The expression that failed. The generator fills this in for a procedure's error.
    pub span: Option<Span>,
    /// The dimensions that the expression depends on, each with its tag as printed.
    pub context: Vec<(String, String)>,
    /// The nearest of the demands that first led to the expression, innermost first.
    pub chain: Vec<Demander>,
    /// The encoding of the `FailedCall` that gave this error, or nothing.
    #[serde(with = "super::buffer")]
    pub call: Bytes,
}

/// A variable or function that was being evaluated when an operation failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demander {
    /// Its name.
    pub name: Arc<str>,
    /// Where it is defined.
    pub span: Span,
    /// Its dimensions, each with its tag as printed. Empty where that was not kept.
    pub context: Vec<(String, String)>,
}

impl Failure {
    /// A failure with only a cause.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }
}
