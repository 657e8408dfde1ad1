//! The errors of packaging.

use std::io;
use std::path::{Path, PathBuf};

/// Why code cannot be packaged or unpacked.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    /// A file or folder that the program uses.
    #[error("cannot read {}: {error}", path.display())]
    Unreadable {
        /// Which.
        path: PathBuf,
        /// Why not.
        error: io::Error,
    },
    /// A file that the program uses passes a limit.
    #[error("{} takes {what} past the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// What is limited.
        what: &'static str,
        /// The limit in bytes.
        limit: u64,
    },
    /// The data files of the program's Python packages pass a limit.
    #[error(
        "the package {} is too large to travel to the workers: {} takes its files past {limit}. \
         Move large data out of the package, and open it by its path",
        package.display(),
        path.display()
    )]
    TooMuchData {
        /// The package's folder.
        package: PathBuf,
        /// The file at which the limit was passed.
        path: PathBuf,
        /// The limit, in words.
        limit: String,
    },
    /// The bytes are not a package of this version.
    #[error("the program's code was packaged by another version of gipsy, or is damaged")]
    Undecodable,
}

pub fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> PackageError {
    |error| PackageError::Unreadable { path: path.to_owned(), error }
}
