//! Why a store cannot be used.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{FILE, FORMAT_VERSION};

/// Why a store cannot be used. None of these removes anything from it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// The folder holds no store.
    #[error("there is no store in {}", .0.display())]
    Missing(PathBuf),
    /// Another process has it open.
    #[error(
        "the store in {} is in use by another run; wait for that to end, or choose another folder",
        .0.display()
    )]
    InUse(PathBuf),
    /// Its file has been changed by something else.
    #[error(
        "the store in {} is damaged ({cause}); restore {FILE} there from a copy, or move it away to start afresh",
        folder.display()
    )]
    Damaged {
        /// Where it is.
        folder: PathBuf,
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

/// A [`StoreError`] that has yet to be told its folder.
pub(super) enum Fault {
    Database(redb::Error),
    Damaged(String),
    Newer(u32),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Database(error.into())
    }
}

impl Fault {
    pub fn unreadable_record() -> Self {
        Self::Damaged("a result cannot be read".into())
    }

    pub fn of(self, folder: &Path, action: &'static str) -> StoreError {
        let folder = folder.into();
        let error = match self {
            Self::Damaged(cause) => return StoreError::Damaged { folder, cause },
            Self::Newer(version) => return StoreError::Newer { folder, version },
            Self::Database(error) => error,
        };
        match error {
            redb::Error::DatabaseAlreadyOpen => StoreError::InUse(folder),
            redb::Error::Corrupted(cause) => StoreError::Damaged { folder, cause },
            redb::Error::TableDoesNotExist(_) | redb::Error::TableTypeMismatch(_) => {
                StoreError::Damaged { folder, cause: "it is some other database".into() }
            }
            redb::Error::Io(error) => match (error.kind(), error.to_string()) {
                (ErrorKind::NotFound, _) if action == "open" => StoreError::Missing(folder),
                (
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge,
                    cause,
                ) => StoreError::Full { folder, cause },
                (ErrorKind::InvalidData | ErrorKind::UnexpectedEof, cause) => {
                    StoreError::Damaged { folder, cause }
                }
                (_, cause) => StoreError::Io { folder, action, cause },
            },
            other => StoreError::Io { folder, action, cause: other.to_string() },
        }
    }
}
