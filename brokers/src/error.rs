//! The error of this crate.

use std::io;

/// Why a broker could not be started or controlled.
#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    /// The server is not on this machine.
    #[error("{0} is not installed: install the package `{0}` (sudo apt-get install {0})")]
    Missing(&'static str),
    /// A program failed, and said this.
    #[error("{program} {what}:\n{log}")]
    Failed {
        /// The program.
        program: &'static str,
        /// How it failed.
        what: String,
        /// The end of its output.
        log: String,
    },
    /// A file or process could not be made.
    #[error("cannot run a private broker: {0}")]
    Io(#[from] io::Error),
}
