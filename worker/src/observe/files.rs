//! Answers questions about paths.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use dmf_core::observation::PathHash;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::question::{FactAnswer, Question};

/// These folders are not observed. Python makes them when it likes, and their contents follow from
/// the source files, which are observed.
pub const PYTHON_CACHE: &str = "__pycache__";
/// How many hashes of files a process remembers.
const REMEMBERED: usize = 1 << 17;

static HASHES: LazyLock<Mutex<FxHashMap<(u64, Stamp), FactAnswer>>> = LazyLock::new(Mutex::default);

/// What changes whenever a file does. The times are seconds and nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
    pub inode: u64,
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let (modified, changed) =
            ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { size: file.len(), modified, changed, inode: file.ino() }
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    /// Whether another change is sure to give another stamp. A file system's clock moves in steps,
    /// which are long where it keeps only whole seconds.
    fn is_reliable(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let step = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + step)
    }
}

/// Answers a question. For a file's contents it also gives a stamp, and the answer holds while the
/// file has that stamp. `folder` is the worker's current folder.
pub fn ask(question: Question, path: &Path, folder: &Path) -> (FactAnswer, Option<Stamp>) {
    try_to_ask(question, path, folder).unwrap_or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => (FactAnswer::Absent, None),
        _ => (FactAnswer::Unreadable, None),
    })
}

fn try_to_ask(
    question: Question,
    path: &Path,
    folder: &Path,
) -> io::Result<(FactAnswer, Option<Stamp>)> {
    let found =
        if question == Question::Link { fs::symlink_metadata(path) } else { fs::metadata(path) }?;
    let answer = match question {
        // SQLite keeps an empty log beside a database for as long as the database is open.
        _ if found.len() == 0 && path.as_os_str().as_bytes().ends_with(b"-wal") => {
            FactAnswer::Absent
        }
        Question::Link if found.is_symlink() => hash_of_path(&fs::read_link(path)?),
        Question::Contents if found.is_file() => return contents(path, &found),
        Question::Stamp if found.is_file() => hash([dmf_core::codec::encode(&Stamp::of(&found))]),
        Question::Status if found.is_file() => {
            let status = (found.len(), found.mode(), Stamp::of(&found).modified);
            hash([dmf_core::codec::encode(&status)])
        }
        Question::Names if found.is_dir() => names(path, |name| name != PYTHON_CACHE)?,
        Question::PythonStartNames if found.is_dir() => names(path, changes_how_python_starts)?,
        Question::RealPath => {
            let real = fs::canonicalize(path)?;
            hash_of_path(real.strip_prefix(folder).unwrap_or(&real))
        }
        _ if found.is_file() && is_executable(&found) => FactAnswer::Program,
        _ if found.is_file() => FactAnswer::File,
        _ if found.is_dir() => FactAnswer::Folder,
        _ => FactAnswer::Special,
    };
    Ok((answer, None))
}

fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o100 != 0
}

fn contents(path: &Path, file: &Metadata) -> io::Result<(FactAnswer, Option<Stamp>)> {
    let stamp = Some(Stamp::of(file)).filter(Stamp::is_reliable);
    let key = stamp.map(|stamp| (file.dev(), stamp));
    if let Some(known) = key.and_then(|key| HASHES.lock().get(&key).copied()) {
        return Ok((known, stamp));
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[is_executable(file).into()]);
    // The kernel's own files claim to be empty, and reading them can block.
    if file.len() > 0 {
        hasher.update_reader(File::open(path)?)?;
    }
    let answer = finish(&hasher);
    let mut hashes = HASHES.lock();
    if hashes.len() >= REMEMBERED {
        hashes.clear();
    }
    hashes.extend(key.map(|key| (key, answer)));
    Ok((answer, stamp))
}

fn names(folder: &Path, counts: fn(&OsStr) -> bool) -> io::Result<FactAnswer> {
    let entries = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        Ok((entry.file_name(), entry.file_type()?.is_dir()))
    });
    let mut entries: Vec<(OsString, bool)> = entries.collect::<io::Result<_>>()?;
    entries.retain(|(name, _)| counts(name));
    entries.sort();
    let ending = |is_folder: bool| if is_folder { &b"/\0"[..] } else { b"\0" };
    Ok(hash(entries.iter().flat_map(|(name, is_folder)| [name.as_bytes(), ending(*is_folder)])))
}

/// These are all that Python looks for in the folders of its search path, before it runs any code.
fn changes_how_python_starts(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.ends_with(b".pth")
        || name.starts_with(b"sitecustomize")
        || name.starts_with(b"usercustomize")
}

pub fn hash_of_path(path: &Path) -> FactAnswer {
    hash([path.as_os_str().as_bytes()])
}

fn hash(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> FactAnswer {
    let mut hasher = blake3::Hasher::new();
    parts.into_iter().for_each(|part| _ = hasher.update(part.as_ref()));
    finish(&hasher)
}

fn finish(hasher: &blake3::Hasher) -> FactAnswer {
    let mut hash = [0; 16];
    hasher.finalize_xof().fill(&mut hash);
    FactAnswer::Hash(hash)
}

/// Gives an absolute path the same hash however the way to its folder is spelt.
#[derive(Default)]
pub struct PathHasher {
    real_folders: FxHashMap<PathBuf, PathBuf>,
}

impl PathHasher {
    pub fn hash(&mut self, path: &Path) -> PathHash {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return FxBuildHasher.hash_one(path);
        };
        let real = (self.real_folders.entry(folder.into()))
            .or_insert_with(|| fs::canonicalize(folder).unwrap_or_else(|_| folder.into()));
        FxBuildHasher.hash_one(real.join(name))
    }
}
