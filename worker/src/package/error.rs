//! The errors of packaging.

use std::io;
use std::path::{Path, PathBuf};

/// Why code cannot be packaged or unpacked.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    /// A file or folder that the program uses cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// A file takes something, such as "a source file", past a limit in bytes.
    #[error("{0} takes {1} past the limit of {mebibytes} MiB", mebibytes = .2 >> 20)]
    TooLarge(PathBuf, &'static str, u64),
    /// The Python package in a folder has a data file that takes it past a limit, given in words.
    #[error(
        "the package {0} is too large to travel to the workers: {1} takes its files past {2}. \
         Move large data out of the package, and open it by its path"
    )]
    TooMuchData(PathBuf, PathBuf, String),
    /// The bytes are not a package of this version.
    #[error("the program's code was packaged by another version of gipsy, or is damaged")]
    Undecodable,
}

pub fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> PackageError {
    |error| PackageError::Unreadable(path.to_owned(), error)
}
