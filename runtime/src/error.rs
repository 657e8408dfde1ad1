//! Why a program cannot be compiled, or a run cannot go on.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use dmf_core::agent::TransportError;
use dmf_core::dispatcher::ConnectError;
use gipsy_generator::RunError;
use gipsy_generator::store::{FileError, StoreError};
use lucid_frontend::Diagnostic;

/// Why a program cannot be compiled, or a run cannot go on. Messages name options by their flags.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program has faults.
    #[error("{0}")]
    Compile(Diagnostics),
    /// An option, an input or the code of a procedure cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A file that was named cannot be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// "read" or "write".
        action: &'static str,
        /// Which file.
        path: PathBuf,
        /// Why not.
        cause: String,
    },
    /// The store cannot be opened.
    #[error(transparent)]
    OpenStore(StoreError),
    /// The store failed during the run.
    #[error(transparent)]
    Store(StoreError),
    /// The fleet cannot be joined.
    #[error("{0}{remedy}", remedy = remedy(.0))]
    Connect(#[from] ConnectError),
    /// The run passed its memory limit. The diagnostic shows what took the memory.
    #[error("{0}")]
    OutOfMemory(Diagnostics),
    /// The engine stopped for another reason.
    #[error("{}", .0.to_string().trim_end())]
    Evaluation(RunError),
    /// Every row was written, but some were errors. Each of those has been reported.
    #[error("{failed} of {rows} rows failed")]
    RowsFailed {
        /// How many.
        failed: u64,
        /// Of how many.
        rows: u64,
    },
    /// The rows cannot be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    /// The system refused a thread, or one of gipsy's own threads panicked.
    #[error("{0}")]
    Internal(String),
    /// The caller stopped the run.
    #[error("interrupted")]
    Interrupted,
}

/// What an [`Error`] asks of the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The program, or something that it was given, must be corrected.
    Invalid,
    /// A transport or the fleet does not answer.
    Unavailable,
    /// The evaluation started, and failed.
    Failed,
    /// The caller stopped the run.
    Interrupted,
}

impl Error {
    /// What it asks of the user.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::OpenStore(StoreError { cause: FileError::Full(_), .. }) => ErrorKind::Failed,
            Self::Connect(ConnectError::Transport(_)) | Self::Evaluation(RunError::Dispatch(_)) => {
                ErrorKind::Unavailable
            }
            Self::Compile(_)
            | Self::Invalid(_)
            | Self::File { .. }
            | Self::OpenStore(_)
            | Self::Connect(_)
            | Self::Evaluation(RunError::Input(_)) => ErrorKind::Invalid,
            Self::Interrupted => ErrorKind::Interrupted,
            _ => ErrorKind::Failed,
        }
    }

    /// A file that was named cannot be read or written.
    pub fn file(action: &'static str, path: &Path, cause: impl Display) -> Self {
        Self::File { action, path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::Internal(cause.to_string())
    }
}

fn remedy(error: &ConnectError) -> String {
    match error {
        ConnectError::Transport(TransportError::Unreachable { remedy, .. }) => {
            format!("\n{remedy}")
        }
        _ => String::new(),
    }
}

/// Messages that point into a program's text.
#[derive(Debug)]
pub struct Diagnostics {
    /// What messages call the program.
    pub name: String,
    /// Its text.
    pub text: String,
    /// In the order of that text.
    pub list: Vec<Diagnostic>,
}

impl Diagnostics {
    /// Each message with the lines that it points to.
    pub fn render(&self, colour: bool) -> String {
        let render = |diagnostic: &Diagnostic| diagnostic.render(&self.name, &self.text, colour);
        self.list.iter().map(render).collect::<Vec<_>>().join("\n\n")
    }
}

impl Display for Diagnostics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.render(false))
    }
}
