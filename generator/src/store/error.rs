//! Why a store cannot be used.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::files::{FORMAT_VERSION, FORMAT1_FILE, LOG_FILE};

/// Why a store cannot be used. None of these removes anything from it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The folder holds no store.
    #[error("there is no store in {}", .0.display())]
    Missing(PathBuf),
    /// A URL was given as the folder.
    #[error(
        "a store must be a folder, and `{scheme}://...` is a URL; to share a store, put its folder on a network file system"
    )]
    Url {
        /// The URL's scheme. The rest may hold a password.
        scheme: String,
    },
    /// The folder's file system cannot lock files.
    #[error(
        "the file system of {} has no working locks ({cause}), which a store needs; choose a folder on another, or mount it with locks",
        folder.display()
    )]
    NoLocks {
        /// Where it is.
        folder: PathBuf,
        /// What the system said.
        cause: String,
    },
    /// It has format 1, and cannot be migrated while an earlier release has it open.
    #[error(
        "the store in {} is in use by gipsy 0.1, so it cannot be migrated; wait for that run to end, or choose another folder",
        .0.display()
    )]
    InUse(PathBuf),
    /// Its file has been changed by something else.
    #[error(
        "the store in {} is damaged ({cause}); restore {file} there from a copy, or move it away to start afresh",
        folder.display()
    )]
    Damaged {
        /// Where it is.
        folder: PathBuf,
        /// The name of the damaged file.
        file: &'static str,
        /// What is wrong.
        cause: String,
    },
    /// A later release wrote it.
    #[error(
        "the store in {} has format {version}, which is newer than this gipsy's {FORMAT_VERSION}; upgrade gipsy, or choose another folder",
        folder.display()
    )]
    Newer {
        /// Where it is.
        folder: PathBuf,
        /// Its format.
        version: u32,
    },
    /// Its file cannot grow.
    #[error(
        "the disk is full for the store in {} ({cause}); what it holds is safe, so make room and run the same command again",
        folder.display()
    )]
    Full {
        /// Where it is.
        folder: PathBuf,
        /// What the system said.
        cause: String,
    },
    /// Any other failure of the file system.
    #[error("cannot {action} the store in {}: {cause}", folder.display())]
    Io {
        /// Where it is.
        folder: PathBuf,
        /// What was being done, as a verb.
        action: &'static str,
        /// What the system said.
        cause: String,
    },
}

/// Why an operation on a store's files failed. [`Self::at`] adds the folder, to make a
/// [`StoreError`].
pub(super) enum FileError {
    Io(io::Error),
    NoLocks(io::Error),
    Damaged(String),
    DamagedFormat1(String),
    InUseByFormat1,
    Newer(u32),
    /// The folder's log is no longer the one that was opened.
    Replaced,
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::cut_short() } else { Self::Io(error) }
    }
}

impl FileError {
    pub fn cut_short() -> Self {
        Self::Damaged("it is cut short".into())
    }

    pub fn wrong_checksum(offset: u64) -> Self {
        Self::Damaged(format!("the checksum of the data at byte {offset} is wrong"))
    }

    pub fn at(self, folder: &Path, action: &'static str) -> StoreError {
        let folder = folder.into();
        match self {
            Self::NoLocks(error) => StoreError::NoLocks { folder, cause: error.to_string() },
            Self::Damaged(cause) => StoreError::Damaged { folder, file: LOG_FILE, cause },
            Self::DamagedFormat1(cause) => {
                StoreError::Damaged { folder, file: FORMAT1_FILE, cause }
            }
            Self::InUseByFormat1 => StoreError::InUse(folder),
            Self::Newer(version) => StoreError::Newer { folder, version },
            Self::Replaced => {
                let cause = format!("{} was replaced while it was in use", LOG_FILE);
                StoreError::Io { folder, action, cause }
            }
            Self::Io(error) => match (error.kind(), error.to_string()) {
                (
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge,
                    cause,
                ) => StoreError::Full { folder, cause },
                (_, cause) => StoreError::Io { folder, action, cause },
            },
        }
    }
}
