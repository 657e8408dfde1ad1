//! Why a command ends badly, and the exit code that says so.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use dmf_core::dispatcher::ConnectError;
use gipsy_generator::store::StoreError;
use gipsy_runtime::{Error, ErrorKind};
use regex_lite::Regex;

use super::console;

#[derive(Debug)]
pub struct CommandError {
    pub code: u8,
    /// Empty if all has been said.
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

    /// A file named on the command line cannot be read or written.
    pub fn file(verb: &'static str, path: &Path, error: impl Display) -> Self {
        Error::file(verb, path, error).into()
    }

    pub fn rendered(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn is_interruption(&self) -> bool {
        self.code == 130
    }

    pub fn report(self) -> ExitCode {
        if !self.message.is_empty() {
            let login = Regex::new(r"(://[^:/@\s]*):\S*@").expect("the pattern is valid");
            console::say(&login.replace_all(&self.message, "$1:***@"));
        }
        ExitCode::from(self.code)
    }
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
            Error::Compile(faults) | Error::OutOfMemory(faults) => {
                faults.render(console::has_colour())
            }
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
