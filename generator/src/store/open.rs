//! Opens a store, and makes or migrates it if need be.

use std::fs;
use std::path::Path;

use super::files::{FORMAT1_FILE, LOG_FILE};
use super::lock::{self, Lock};
use super::log::{self, Log};
use super::{FileError, Store, StoreError, format1};

impl Store {
    /// Opens the store in a folder, and makes both if need be. If much of its log is no longer
    /// needed and nobody else has it open, this shrinks it first.
    pub fn open_or_create(folder: &Path) -> Result<Self, StoreError> {
        refuse_url(folder)?;
        if !has_store(folder).unwrap_or(false) {
            create(folder).map_err(|error| error.at(folder, "make"))?;
        }
        let store = Self::open(folder)?;
        if !store.index.read().needs_shrinking() {
            return Ok(store);
        }
        let (store, is_exclusive) = store.try_exclusive()?;
        if !is_exclusive {
            return Ok(store);
        }
        // If this fails, as it may on a full or read-only disk, the store works as it is.
        if let Err(error) = store.shrink() {
            tracing::debug!("the store keeps its size: {}", error.at(folder, "shrink"));
        }
        drop(store);
        Self::open(folder)
    }

    /// Opens a store that exists, and checks all of it for damage, apart from large values.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        refuse_url(folder)?;
        let cannot_open = |error: FileError| error.at(folder, "open");
        if !has_store(folder).map_err(cannot_open)? {
            return Err(cannot_open(FileError::Missing));
        }
        let open_lock = Lock::shared(folder, lock::OPEN).map_err(cannot_open)?;
        format1::migrate(folder).map_err(|error| error.at(folder, "migrate"))?;
        let store = Self::load(folder, open_lock).map_err(cannot_open)?;
        log::remove_unfinished(folder);
        Ok(store)
    }

    pub(super) fn load(folder: &Path, open_lock: Lock) -> Result<Self, FileError> {
        let log = Log::open(folder)?;
        let store = Self { folder: folder.into(), log, index: Default::default(), open_lock };
        store.catch_up()?;
        Ok(store)
    }
}

/// A URL is also a valid path, which would become local folders such as `s3:/bucket`.
fn refuse_url(folder: &Path) -> Result<(), StoreError> {
    let text = folder.to_string_lossy();
    let Some((scheme, _)) = text.split_once("://") else { return Ok(()) };
    let is_scheme = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter));
    if is_scheme { Err(FileError::Url(scheme.into()).at(Path::new(""), "open")) } else { Ok(()) }
}

fn has_store(folder: &Path) -> Result<bool, FileError> {
    // A migration makes the log before it removes the old file, so this order cannot miss both.
    Ok(folder.join(FORMAT1_FILE).try_exists()? || folder.join(LOG_FILE).try_exists()?)
}

fn create(folder: &Path) -> Result<(), FileError> {
    let is_missing = |path: &&Path| !path.exists();
    let new_folders: Vec<_> = folder.ancestors().take_while(is_missing).collect();
    fs::create_dir_all(folder)?;
    let _open_lock = Lock::shared(folder, lock::OPEN).inspect_err(|_| {
        // This removes only folders that are empty.
        new_folders.iter().for_each(|path| _ = fs::remove_dir(path));
    })?;
    Log::create_if_missing(folder, &Lock::exclusive(folder, lock::WRITE)?)
}
