//! Why a command ends badly, and the exit code that says so.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use dmf_core::agent::TransportError;
use dmf_core::dispatcher::ConnectError;
use gipsy_generator::store::StoreError;
use regex_lite::Regex;

use super::console;

#[derive(Debug)]
pub struct Failure {
    pub code: u8,
    /// Empty if all has been said.
    pub message: String,
}

impl Failure {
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
    pub fn file(verb: &str, path: &Path, error: impl Display) -> Self {
        Self::usage(format!("cannot {verb} {}: {error}", path.display()))
    }

    pub fn rendered(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// What a failed write to standard output means. A closed pipe is no failure.
    pub fn of_output(error: &io::Error) -> Result<(), Self> {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(Self::failed(format!("cannot write the output: {error}"))),
        }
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

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Full { .. } => Self::failed(error),
            _ => Self::usage(error),
        }
    }
}

impl From<ConnectError> for Failure {
    fn from(error: ConnectError) -> Self {
        match &error {
            ConnectError::Transport(TransportError::Unreachable { remedy, .. }) => {
                Self::unavailable(format!("{error}\n{remedy}"))
            }
            ConnectError::Transport(_) => Self::unavailable(error),
            ConnectError::Key(_) | ConnectError::NoTransport => Self::usage(error),
        }
    }
}
