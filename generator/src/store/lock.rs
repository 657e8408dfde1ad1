//! The locks by which processes and threads share a folder.
//!
//! Each is `flock` on an empty file, so the system releases it when its process dies.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::FileError;

/// Shared by all who have the store open. Whoever replaces the log holds it alone.
pub const OPEN: &str = "open.lock";
/// Held by whoever appends to the log.
pub const WRITE: &str = "write.lock";

/// A lock that is held until it is dropped. It has no file if a read-only folder lacks one.
pub struct Lock(Option<File>);

impl Lock {
    /// Waits until nobody else holds the lock.
    pub fn exclusive(folder: &Path, name: &str) -> Result<Self, FileError> {
        let file = open_to_write(&folder.join(name))?;
        wait_for(|| file.lock())?;
        Ok(Self(Some(file)))
    }

    /// Waits until nobody holds the lock alone. This needs no right to write.
    pub fn shared(folder: &Path, name: &str) -> Result<Self, FileError> {
        let path = folder.join(name);
        let is_new = !path.exists();
        let file = match open_to_write(&path) {
            Ok(file) => file,
            Err(_) if path.exists() => File::open(&path)?,
            Err(error) => match error.kind() {
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                    return Ok(Self(None));
                }
                _ => return Err(error.into()),
            },
        };
        if let Err(error) = wait_for(|| file.lock_shared()) {
            if is_new {
                let _ = fs::remove_file(&path);
            }
            return Err(error);
        }
        Ok(Self(Some(file)))
    }

    /// Makes a shared lock exclusive if nobody else holds it, and says whether it did.
    /// Either way the lock is free for a moment, in which somebody else may hold it alone.
    pub fn try_upgrade(&self) -> Result<bool, FileError> {
        let Some(file) = &self.0 else { return Ok(false) };
        file.unlock()?;
        match file.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => wait_for(|| file.lock_shared()).map(|()| false),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for Lock {
    /// Closing the file would not release the lock while a forked child has a copy of it.
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}

/// NFS gives a shared lock only to a reader of the file, and an exclusive one only to a writer.
fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn wait_for(lock: impl Fn() -> io::Result<()>) -> Result<(), FileError> {
    loop {
        match lock() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome.map_err(|error| FileError::NoLocks(error.to_string())),
        }
    }
}
