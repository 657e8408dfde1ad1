//! Why an evaluation gives no rows, or a row no value.

use std::sync::Arc;

use dmf_core::value;
use gipsy_runtime::{self as runtime, ErrorKind};

/// Why an evaluation gives no rows, or a row no value. The messages are the command line's.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program does not compile, or something that it was given cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A transport or the fleet does not answer.
    #[error("{0}")]
    Unavailable(String),
    /// The evaluation could not go on.
    #[error("{0}")]
    Failed(String),
    /// A row's value is an error.
    #[error("{}", .0.cause)]
    Row(Arc<value::Failure>),
    /// A row's value does not have the type that was asked for.
    #[error("the value is {found}, where {wanted} was wanted")]
    Type {
        /// What it is.
        found: &'static str,
        /// What was asked for.
        wanted: String,
    },
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid => Self::Invalid(error.to_string()),
            ErrorKind::Unavailable => Self::Unavailable(error.to_string()),
            ErrorKind::Failed | ErrorKind::Interrupted => Self::Failed(error.to_string()),
        }
    }
}
