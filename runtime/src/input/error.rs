//! Why an input gives no further rows.

use std::io;
use std::path::Path;

use dmf_core::Value;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("line {0}: {1}")]
    At(u64, String),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The row has not all arrived, and the cursor was told not to wait.
    #[error("the next row has not arrived")]
    NotYet,
}

impl ReadError {
    pub fn changed() -> Self {
        io::Error::other("it changed during the run").into()
    }

    /// Adds which of a pattern's files the error is in.
    pub fn within(self, file: impl AsRef<Path>) -> Self {
        in_file(file.as_ref())(io::Error::other(self)).into()
    }

    /// What users are told.
    pub fn message(self, input: &str) -> String {
        format!("cannot read {input}: {self}")
    }
}

/// Adds to an error which of an input's files or folders it is about.
pub fn in_file(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Part of an input as a message shows it.
pub fn quote(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(40)];
    format!("{}{}", Value::from(shown), if shown.len() < text.len() { "…" } else { "" })
}
