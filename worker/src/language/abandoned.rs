//! Removes the folders of hosts whose workers were killed before they could do so.
//!
//! A worker locks each folder for as long as it uses it, and the system releases the lock when the
//! worker dies. Machines that share a temporary folder may not see each other's locks, so a file in
//! each folder says on which machine it was locked.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread;

use dmf_core::dispatcher::host_name;

/// The start of the name of each host's folder.
pub const PREFIX: &str = "gipsy-host-";

fn marker(folder: &Path) -> PathBuf {
    folder.join(format!("locked-on-{}", host_name().replace('/', "-")))
}

/// Marks a new folder as in use, until the returned file is closed. A folder that cannot be locked
/// gets no marker, and so is never taken for abandoned.
pub fn lock(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    if lock.lock().is_ok() {
        File::create(marker(folder))?;
    }
    Ok(lock)
}

/// Starts a thread that removes the abandoned folders, unless this process has done that before.
pub fn remove_all_once(temporary: PathBuf) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = thread::Builder::new().spawn(move || remove_all(&temporary)));
}

fn remove_all(temporary: &Path) {
    let entries = fs::read_dir(temporary).into_iter().flatten().flatten();
    for entry in
        entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    {
        let user = rustix::process::geteuid().as_raw();
        let is_own = entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user);
        if is_own && marker(&entry.path()).exists() {
            // Whatever cannot be removed now is left for the next worker.
            let _ = remove_unless_locked(&entry.path());
        }
    }
}

/// The marker goes last, in case this process ends half way.
fn remove_unless_locked(folder: &Path) -> io::Result<()> {
    let lock = File::open(folder)?;
    lock.try_lock()?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        }
    }
    fs::remove_dir_all(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_was_locked_and_no_longer_is_goes() {
        let temporary = tempfile::tempdir().unwrap();
        let folders = ["gipsy-host-dead", "gipsy-host-live", "gipsy-host-new", "other"]
            .map(|name| temporary.path().join(name));
        folders.iter().for_each(|folder| fs::create_dir_all(folder.join("code")).unwrap());
        let _live = lock(&folders[1]).unwrap();
        for released in [&folders[0], &folders[3]] {
            lock(released).unwrap().unlock().unwrap();
        }
        remove_all(temporary.path());
        assert_eq!(folders.map(|folder| folder.exists()), [false, true, true, true]);
    }
}
