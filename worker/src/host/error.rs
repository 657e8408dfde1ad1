//! The errors of starting a host.

use std::io;

use crate::language::NotInstalled;
use crate::package::PackageError;

/// Why a host cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    NotInstalled(#[from] NotInstalled),
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error("this worker cannot start a language host: {0}")]
    System(#[from] io::Error),
    /// The compiler's message.
    #[error("{0}")]
    Rejected(String),
    #[error("the run has ended")]
    Cancelled,
}
