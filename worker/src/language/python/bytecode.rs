//! Keeps the bytecode that Python makes of the host's own modules, so that later hosts start sooner.
//!
//! Python uses a module's bytecode if the source has the size and time that the bytecode records.
//! So every host's source gets the same time, and the cache's key is the source itself.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use dmf_core::codec;

use crate::cache::UserCache;
use crate::language::folder::HostFiles;
use crate::package::{Files, unpack};

/// The time that the host's source files get, after the start of 1970.
const SOURCE_TIME: Duration = Duration::from_secs(1_000_000_000);

/// The bytecode of the host in one folder.
pub struct HostBytecode {
    key: blake3::Hash,
    folder: PathBuf,
}

impl HostBytecode {
    pub fn new(sources: HostFiles, host_folder: &Path) -> Self {
        let key = blake3::hash(&codec::encode(sources));
        Self { key, folder: host_folder.join("__pycache__") }
    }

    fn cached(&self) -> Files {
        UserCache::of_compiled_code().get(&self.key).unwrap_or_default()
    }

    /// Puts what the cache has beside the sources.
    pub fn restore(&self, sources: HostFiles) -> io::Result<()> {
        for (name, _) in sources {
            let source = File::open(self.folder.with_file_name(name))?;
            source.set_modified(SystemTime::UNIX_EPOCH + SOURCE_TIME)?;
        }
        unpack(&self.folder, self.cached())
    }

    /// Adds to the cache what it lacks. Each version of Python gives its files other names.
    pub fn save(&self) -> io::Result<()> {
        let mut files = self.cached();
        let before = files.len();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(".pyc") && !files.contains_key(&name) {
                files.insert(name, fs::read(entry.path())?.into());
            }
        }
        if files.len() == before {
            Ok(())
        } else {
            UserCache::of_compiled_code().put(&self.key, &files)
        }
    }
}
