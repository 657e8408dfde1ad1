//! The file that holds a store: a header, and then blocks.
//!
//! The header says where the committed blocks end. A commit writes its blocks after that point,
//! syncs them, and only then changes the header. So readers need no lock, whatever a crash leaves
//! past the end is ignored, and anything wrong before the end is damage.

use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut};
use parking_lot::{Mutex, RwLock};
use tempfile::NamedTempFile;

use super::block::{self, BlockWriter, LogExtent};
use super::files::LOG_FILE;
use super::{FORMAT_VERSION, FileError, Index, Lock};

/// The name of a new log until it is whole.
const UNFINISHED: &str = "results.log.new";
const MAGIC: &[u8; 12] = b"gipsy store\n";
const HEADER_BYTES: u64 = 36;

/// Later formats must keep this layout, so that they are told from damage.
struct LogHeader {
    /// A random number that tells a log from one that has replaced it.
    identity: u64,
    /// Where the committed blocks end.
    end: u64,
}

impl LogHeader {
    fn read(file: &File) -> Result<Self, FileError> {
        let mut bytes = [0; HEADER_BYTES as usize];
        file.read_exact_at(&mut bytes, 0)?;
        let Some(mut fields) = bytes.strip_prefix(MAGIC) else {
            return Err(FileError::Damaged("it is some other kind of file".into()));
        };
        let (version, identity, end) =
            (fields.get_u32_le(), fields.get_u64_le(), fields.get_u64_le());
        let is_intact = fields.get_u32_le() == crc32fast::hash(&bytes[..bytes.len() - 4]);
        match version {
            FORMAT_VERSION if is_intact => Ok(Self { identity, end }),
            _ if is_intact && version > FORMAT_VERSION => Err(FileError::Newer(version)),
            _ => Err(FileError::wrong_checksum(0)),
        }
    }

    /// Syncs the blocks, and then commits them. The header lies in one sector, which a disk writes
    /// whole or not at all.
    fn commit(&self, file: &File) -> Result<(), FileError> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(FORMAT_VERSION);
        bytes.put_u64_le(self.identity);
        bytes.put_u64_le(self.end);
        bytes.put_u32_le(crc32fast::hash(&bytes));
        file.sync_data()?;
        file.write_all_at(&bytes, 0)?;
        Ok(file.sync_data()?)
    }
}

pub struct Log {
    folder: PathBuf,
    /// Values are read from this.
    file: File,
    /// The log's identity and how much of it the index has, once the header has been read.
    indexed: Mutex<Option<LogHeader>>,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self, FileError> {
        let file = File::open(folder.join(LOG_FILE))?;
        Ok(Self { folder: folder.into(), file, indexed: Mutex::new(None) })
    }

    pub fn create_if_missing(folder: &Path, _write_lock: &Lock) -> Result<(), FileError> {
        if folder.join(LOG_FILE).try_exists()? {
            return Ok(());
        }
        match write_new(folder, |_| Ok(()))?.persist_noclobber(folder.join(LOG_FILE)) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                Err(failed.error.into())
            }
            _ => sync_folder(folder),
        }
    }

    /// Replaces the file by what `write` writes. Nobody else may have the store open.
    pub fn replace(
        &self,
        write: impl FnOnce(&mut BlockWriter) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let new = write_new(&self.folder, write)?;
        let old = self.file.metadata()?;
        // Those who share the store must still be able to write to it. Not every file system, and
        // not every user, can set these.
        let _ = fchown(&new, None, Some(old.gid()));
        let _ = fchown(&new, Some(old.uid()), None);
        let _ = new.as_file().set_permissions(old.permissions());
        new.persist(self.folder.join(LOG_FILE)).map_err(|failed| failed.error)?;
        sync_folder(&self.folder)
    }

    pub fn size(&self) -> Result<u64, FileError> {
        Ok(self.file.metadata()?.len())
    }

    /// Reads a value, and checks it.
    pub fn read(&self, extent: LogExtent) -> Result<Vec<u8>, FileError> {
        let mut bytes = vec![0; extent.length as usize];
        self.file.read_exact_at(&mut bytes, extent.offset)?;
        extent.check(&bytes)?;
        Ok(bytes)
    }

    /// Adds the blocks that were committed since the last time to the index.
    pub fn read_new_commits(&self, index: &RwLock<Index>) -> Result<(), FileError> {
        // Opening the file again makes a network file system check what it has cached.
        self.read_commits_from(&File::open(self.folder.join(LOG_FILE))?, index).map(|_| ())
    }

    fn read_commits_from(
        &self,
        file: &File,
        index: &RwLock<Index>,
    ) -> Result<LogHeader, FileError> {
        let mut indexed = self.indexed.lock();
        let header = LogHeader::read(file)?;
        let indexed = indexed.get_or_insert(LogHeader { end: HEADER_BYTES, ..header });
        if header.identity != indexed.identity || header.end < indexed.end {
            return Err(FileError::Replaced);
        }
        if indexed.end < header.end && file.metadata()?.len() < header.end {
            return Err(FileError::cut_short());
        }
        while indexed.end < header.end {
            indexed.end = block::read(file, indexed.end, header.end, |entries| {
                let mut index = index.write();
                entries.into_iter().for_each(|(entry, value)| index.apply(entry, value));
            })?;
        }
        Ok(header)
    }

    /// Commits what `write` writes. The index is brought up to date before and after.
    pub fn append<T>(
        &self,
        _write_lock: &Lock,
        index: &RwLock<Index>,
        write: impl FnOnce(&mut BlockWriter) -> Result<T, FileError>,
    ) -> Result<T, FileError> {
        let file = File::options().read(true).write(true).open(self.folder.join(LOG_FILE))?;
        let header = self.read_commits_from(&file, index)?;
        if file.metadata()?.len() > header.end {
            file.set_len(header.end)?;
        }
        let (outcome, end) = BlockWriter::run(&file, header.end, write).inspect_err(|_| {
            // On a full disk, this gives back the room that the failed commit took.
            let _ = file.set_len(header.end);
        })?;
        if end > header.end {
            LogHeader { end, ..header }.commit(&file)?;
            self.read_commits_from(&file, index)?;
        }
        Ok(outcome)
    }
}

/// Writes a whole log under a temporary name, so that a crash here leaves no damaged store.
fn write_new(
    folder: &Path,
    write: impl FnOnce(&mut BlockWriter) -> Result<(), FileError>,
) -> Result<NamedTempFile, FileError> {
    remove_unfinished(folder);
    let new = tempfile::Builder::new()
        .prefix(UNFINISHED)
        .rand_bytes(0)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    let ((), end) = BlockWriter::run(new.as_file(), HEADER_BYTES, write)?;
    LogHeader { identity: fastrand::u64(..), end }.commit(new.as_file())?;
    Ok(new)
}

/// Removes the new log of a process that was killed while it wrote one, if there is any.
pub fn remove_unfinished(folder: &Path) {
    let _ = fs::remove_file(folder.join(UNFINISHED));
}

/// Makes the names in a folder durable, on the file systems that need to be asked.
pub fn sync_folder(folder: &Path) -> Result<(), FileError> {
    match File::open(folder.join("."))?.sync_all() {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
        outcome => Ok(outcome?),
    }
}
