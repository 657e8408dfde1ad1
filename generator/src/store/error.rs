//! Why a store cannot be used.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::files::{FORMAT_VERSION, FORMAT1_FILE, LOG_FILE};

/// Why a store cannot be used. No such error removes anything from it.
#[derive(Clone, Debug, thiserror::Error)]
pub struct StoreError {
    folder: PathBuf,
    /// What was being done, as a verb.
    action: &'static str,
    /// What went wrong.
    pub cause: FileError,
}

/// What went wrong with a store's folder or files. A text is the cause, such as what the system said.
#[derive(Clone, Debug)]
pub enum FileError {
    /// The folder holds no store.
    Missing,
    /// A URL with this scheme was given as the folder. The rest of it may hold a password.
    Url(String),
    /// The folder's file system cannot lock files.
    NoLocks(String),
    /// The store has format 1, and cannot be migrated while an earlier release has it open.
    InUseByFormat1,
    /// The log has been changed by something else.
    Damaged(String),
    /// The database of format 1 has been changed by something else.
    DamagedFormat1(String),
    /// A later release wrote the store, in this format.
    Newer(u32),
    /// The log cannot grow.
    Full(String),
    /// The folder's log is no longer the one that was opened.
    Replaced,
    /// Any other failure of the file system.
    Io(String),
}

impl fmt::Display for StoreError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (folder, action) = (self.folder.display(), self.action);
        let damaged = |file, cause| {
            format!(
                "the store in {folder} is damaged ({cause}); restore {file} there from a copy, or move it away to start afresh"
            )
        };
        let failed = |cause: &str| format!("cannot {action} the store in {folder}: {cause}");
        out.write_str(&match &self.cause {
            FileError::Missing => format!("there is no store in {folder}"),
            FileError::Url(scheme) => format!(
                "a store must be a folder, and `{scheme}://...` is a URL; to share a store, put its folder on a network file system"
            ),
            FileError::NoLocks(cause) => format!(
                "the file system of {folder} has no working locks ({cause}), which a store needs; choose a folder on another, or mount it with locks"
            ),
            FileError::InUseByFormat1 => format!(
                "the store in {folder} is in use by gipsy 0.1, so it cannot be migrated; wait for that run to end, or choose another folder"
            ),
            FileError::Damaged(cause) => damaged(LOG_FILE, cause),
            FileError::DamagedFormat1(cause) => damaged(FORMAT1_FILE, cause),
            FileError::Newer(version) => format!(
                "the store in {folder} has format {version}, which is newer than this gipsy's {FORMAT_VERSION}; upgrade gipsy, or choose another folder"
            ),
            FileError::Full(cause) => format!(
                "the disk is full for the store in {folder} ({cause}); what it holds is safe, so make room and run the same command again"
            ),
            FileError::Replaced => failed(&format!("{LOG_FILE} was replaced while it was in use")),
            FileError::Io(cause) => failed(cause),
        })
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::cut_short(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Self::Full(error.to_string())
            }
            _ => Self::Io(error.to_string()),
        }
    }
}

impl FileError {
    pub(super) fn cut_short() -> Self {
        Self::Damaged("it is cut short".into())
    }

    pub(super) fn wrong_checksum(offset: u64) -> Self {
        Self::Damaged(format!("the checksum of the data at byte {offset} is wrong"))
    }

    pub(crate) fn at(self, folder: &Path, action: &'static str) -> StoreError {
        StoreError { folder: folder.into(), action, cause: self }
    }
}
