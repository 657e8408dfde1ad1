//! Recognises the temporary files and folders that a host keeps from call to call.
//!
//! A host removes such a thing only when it exits, which is after its results are stored. So facts
//! about it would make every result stale.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::system_calls::Action;

/// This is an ordinary folder for temporary files, though it is in `/dev`.
pub const SHARED_MEMORY: &str = "/dev/shm";
/// A name with this many hexadecimal digits in a row, as a UUID has, is taken to be random.
const RANDOM_DIGITS: usize = 32;

/// Whether an action makes a private or randomly named file or folder, directly in the system's
/// temporary `folder` or in shared memory.
pub fn makes_temporary(action: Action, absolute: &Path, folder: Option<&Path>) -> bool {
    let looks_temporary = match action {
        Action::MakePrivateFile | Action::MakePrivateFolder => true,
        Action::MakeFolder | Action::Write => absolute.file_name().is_some_and(is_random),
        _ => false,
    };
    looks_temporary
        && (absolute.parent().and_then(|parent| parent.canonicalize().ok()))
            .is_some_and(|parent| Some(&*parent) == folder || parent == Path::new(SHARED_MEMORY))
        && !absolute.exists()
}

fn is_random(name: &OsStr) -> bool {
    let words = name.as_bytes().split(|byte| !byte.is_ascii_hexdigit() && *byte != b'-');
    words.into_iter().any(|word| word.len() >= RANDOM_DIGITS)
}

/// The temporary files and folders of one host.
#[derive(Default)]
pub struct TemporaryPaths {
    paths: BTreeSet<PathBuf>,
    /// Those that the running call made.
    new: Vec<PathBuf>,
}

impl TemporaryPaths {
    pub fn insert(&mut self, path: &Path) {
        self.paths.insert(path.into());
        self.new.push(path.into());
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The name of the temporary file that `path` is, or of the temporary folder that it is in.
    pub fn name<'a>(&self, path: &'a Path) -> Option<&'a OsStr> {
        path.ancestors().find(|it| self.paths.contains(*it))?.file_name()
    }

    /// Forgets those that the call made and removed again. `folder` is the worker's current folder.
    pub fn end_call(&mut self, folder: &Path) {
        for path in self.new.drain(..).filter(|path| !folder.join(path).exists()) {
            self.paths.remove(&path);
        }
    }
}
