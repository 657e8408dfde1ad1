//! Compiled code and failed calls, kept by hash in the user's cache folder for every process of the
//! machine.
//!
//! An entry is one file, which appears whole and is copied out before use, so anyone may remove one
//! at any time. It holds a checksum, and then its encoded contents.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use blake3::{Hash, OUT_LEN};
use dmf_core::codec;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

const LOCKS: &str = "locks";

pub struct UserCache {
    folder: Option<PathBuf>,
    /// When the cache holds more bytes than this, the least recently used entries are removed.
    capacity: u64,
}

/// The right to make an entry, so that other slots and workers wait for it and do not repeat the
/// work. The system releases it if its process dies.
pub struct EntryLock {
    _file: Option<File>,
}

impl UserCache {
    /// The folder's name carries the version of what its entries hold.
    pub fn of_compiled_code() -> Self {
        Self::new("gipsy/compiled-2", 64 << 20)
    }

    /// It has room for the largest call.
    pub fn of_failed_calls() -> Self {
        Self::new("gipsy/failed-calls", 512 << 20)
    }

    fn new(path: &str, capacity: u64) -> Self {
        Self { folder: dirs::cache_dir().map(|folder| folder.join(path)), capacity }
    }

    /// Takes the lock for `key`, or returns `None` while someone else holds it.
    pub fn try_lock(&self, key: &Hash) -> Option<EntryLock> {
        // Keys share 256 lock files, so that none ever has to be removed.
        let lock = self.folder.as_ref().and_then(|folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(LOCKS)).ok()?;
            File::create(folder.join(LOCKS).join(&key.to_hex()[..2])).ok()
        });
        match lock.as_ref().map(File::try_lock) {
            Some(Err(TryLockError::WouldBlock)) => None,
            _ => Some(EntryLock { _file: lock }),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Hash) -> Option<T> {
        let path = self.folder.as_ref()?.join(key.to_string());
        let entry = fs::read(&path).ok()?;
        let (checksum, body) = entry.split_first_chunk::<OUT_LEN>()?;
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (blake3::hash(body) == *checksum).then(|| codec::decode(body).ok())?
    }

    pub fn put(&self, key: &Hash, contents: &impl Serialize) -> io::Result<()> {
        let folder = self.folder.as_ref().ok_or(io::Error::other("there is no cache folder"))?;
        write(folder, key, contents)?;
        // Another process may be pruning too, and the entry is there either way.
        let _ = self.prune(folder);
        Ok(())
    }

    fn prune(&self, folder: &Path) -> io::Result<()> {
        let mut entries: Vec<_> = fs::read_dir(folder)?
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let facts = entry.metadata().ok().filter(fs::Metadata::is_file)?;
                Some((facts.modified().ok()?, facts.len(), entry.path()))
            })
            .collect();
        entries.sort();
        let mut size = 0;
        for (_, length, path) in entries.into_iter().rev() {
            size += length;
            if size > self.capacity {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn write(folder: &Path, key: &Hash, contents: &impl Serialize) -> io::Result<()> {
    let body = codec::encode(contents);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut entry = NamedTempFile::new_in(folder)?;
    entry.write_all(blake3::hash(&body).as_bytes())?;
    entry.write_all(&body)?;
    entry.persist(folder.join(key.to_string()))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package::Files;

    fn files() -> Files {
        Files::from([("a".to_owned(), vec![7; 1000].into())])
    }

    #[test]
    fn a_damaged_entry_is_missing_and_the_least_recently_used_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = UserCache { folder: Some(folder.path().into()), capacity: 2500 };
        let keys = [b"a", b"b", b"c"].map(|name| blake3::hash(name));
        let path = |key: &Hash| folder.path().join(key.to_string());
        for key in &keys[..2] {
            cache.put(key, &files()).unwrap();
            File::open(path(key)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(cache.get(&keys[0]), Some(files()));
        cache.put(&keys[2], &files()).unwrap();
        assert_eq!(keys.map(|key| cache.get::<Files>(&key).is_some()), [true, false, true]);

        let mut entry = fs::read(path(&keys[0])).unwrap();
        entry[500] ^= 1;
        fs::write(path(&keys[0]), entry).unwrap();
        assert_eq!(cache.get::<Files>(&keys[0]), None);
    }

    #[test]
    fn a_lock_has_one_holder_and_an_unusable_folder_blocks_nobody() {
        let (folder, key) = (tempfile::tempdir().unwrap(), blake3::hash(b"a"));
        let cache = UserCache { folder: Some(folder.path().into()), capacity: 2500 };
        let lock = cache.try_lock(&key);
        assert!(lock.is_some() && cache.try_lock(&key).is_none());

        let cache = UserCache { folder: Some("/dev/null/cache".into()), capacity: 2500 };
        assert!(cache.put(&key, &files()).is_err());
        assert!(cache.try_lock(&key).is_some() && cache.get::<Files>(&key).is_none());
    }
}
