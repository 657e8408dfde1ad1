//! Why a command ends badly, and the exit code that says so.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal};

use dmf_core::dispatcher::ConnectError;
use gipsy_generator::store::StoreError;
use gipsy_runtime::{Error, ErrorKind};

#[derive(Debug)]
pub struct CommandError {
    pub code: u8,
    /// Empty if the cause has been reported already.
    pub message: String,
}

impl CommandError {
    /// Evaluation failed.
    pub fn failed(cause: impl Display) -> Self {
        Self::rendered(1, format!("error: {cause}"))
    }

    /// The command cannot be carried out as it was given.
    pub fn usage(cause: impl Display) -> Self {
        Self::rendered(2, format!("error: {cause}"))
    }

    /// A transport or the fleet does not answer.
    pub fn unavailable(cause: impl Display) -> Self {
        Self::rendered(3, format!("error: {cause}"))
    }

    pub fn interrupted() -> Self {
        Self::rendered(130, "")
    }

    pub fn rendered(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn is_interruption(&self) -> bool {
        self.code == 130
    }
}

/// Whether error messages are shown in colour.
pub fn has_colour() -> bool {
    io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Failed => 1,
            ErrorKind::Invalid => 2,
            ErrorKind::Unavailable => 3,
            ErrorKind::Interrupted => 130,
        };
        let message = match error {
            Error::Compile(faults) | Error::OutOfMemory(faults) => faults.render(has_colour()),
            // The only row has been reported, or the user has stopped the run.
            Error::RowsFailed { rows: 1, .. } | Error::Interrupted => String::new(),
            _ => format!("error: {error}"),
        };
        Self { code, message }
    }
}

impl From<StoreError> for CommandError {
    fn from(error: StoreError) -> Self {
        Error::OpenStore(error).into()
    }
}

impl From<ConnectError> for CommandError {
    fn from(error: ConnectError) -> Self {
        Error::Connect(error).into()
    }
}
