//! Gathers the data files of Python packages: all that is in their folders besides the modules.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::{PackageError, unreadable};
use super::files::{Files, MAX_FILES, read};

/// The most data files in a package. Every host writes each of them out when it starts.
const MAX_COUNT: usize = 10_000;
/// What marks a folder as a virtual environment, which works only where it was made.
const ENVIRONMENT_MARKS: [&str; 2] = ["pyvenv.cfg", "conda-meta"];
/// Code that has none of these words cannot ask where a package's files are.
const LOCATING_WORDS: [&str; 7] =
    ["__file__", "__path__", "__spec__", "__loader__", "resources", "pkgutil", "inspect"];

/// Reads the files below the `packages` in `folder` that are not among `modules`.
///
/// Too much data is refused before any is read. But code that has none of [`LOCATING_WORDS`] cannot
/// find the files anyway, so its package goes without them.
pub fn gather(
    folder: &Path,
    packages: &[String],
    source: &[u8],
    modules: &Files,
) -> Result<Files, PackageError> {
    let size = modules.values().map(|content| content.len() as u64).sum();
    let mut search = DataSearch { folder, modules, found: Vec::new(), size, entered: Vec::new() };
    match packages.iter().try_for_each(|package| search.enter(package, package)) {
        Err(PackageError::TooMuchData(..))
            if !locates_files(source) && !modules.values().any(|module| locates_files(module)) =>
        {
            return Ok(Files::new());
        }
        outcome => outcome?,
    }
    let mut data = Files::new();
    for name in search.found {
        match read(&folder.join(&name), MAX_FILES, "the imported files") {
            Err(PackageError::Unreadable(_, error)) if is_inaccessible(&error) => {}
            content => drop(data.insert(name, content?)),
        }
    }
    Ok(data)
}

fn locates_files(code: &[u8]) -> bool {
    let text = String::from_utf8_lossy(code);
    LOCATING_WORDS.iter().any(|word| text.contains(word))
}

/// Whether the package's own code could not have read the file either.
fn is_inaccessible(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound)
}

struct DataSearch<'a> {
    folder: &'a Path,
    modules: &'a Files,
    found: Vec<String>,
    /// The bytes in the modules and in what has been found.
    size: u64,
    /// The real paths of the folders that are being listed, which a link must not lead back to.
    entered: Vec<PathBuf>,
}

impl DataSearch<'_> {
    fn enter(&mut self, package: &str, inner: &str) -> Result<(), PackageError> {
        let path = self.folder.join(inner);
        let entries = match fs::read_dir(&path) {
            Err(error) if is_inaccessible(&error) => return Ok(()),
            entries => entries.map_err(unreadable(&path))?,
        };
        let real = path.canonicalize().map_err(unreadable(&path))?;
        let is_loop = self.entered.iter().any(|entered| entered.starts_with(&real));
        let is_environment = ENVIRONMENT_MARKS.iter().any(|mark| path.join(mark).exists());
        if is_loop || (is_environment && inner != package) {
            return Ok(());
        }
        self.entered.push(real);
        for entry in entries {
            let name = entry.map_err(unreadable(&path))?.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "__pycache__" {
                continue;
            }
            let Some(name) = name.to_str() else {
                return Err(unreadable(&path.join(name))(io::Error::other(
                    "its name is not UTF-8",
                )));
            };
            let inner = format!("{inner}/{name}");
            // Broken links, sockets and pipes are passed over.
            match fs::metadata(path.join(name)) {
                Ok(entry) if entry.is_dir() => self.enter(package, &inner)?,
                Ok(entry) if entry.is_file() && !self.modules.contains_key(&inner) => {
                    self.add(package, inner, entry.len())?;
                }
                _ => {}
            }
        }
        self.entered.pop();
        Ok(())
    }

    fn add(&mut self, package: &str, name: String, size: u64) -> Result<(), PackageError> {
        self.size = self.size.saturating_add(size);
        let limit = if self.size > MAX_FILES {
            format!("the limit of {} MiB", MAX_FILES >> 20)
        } else if self.found.len() == MAX_COUNT {
            format!("the limit of {MAX_COUNT} data files")
        } else {
            self.found.push(name);
            return Ok(());
        };
        Err(PackageError::TooMuchData(self.folder.join(package), self.folder.join(name), limit))
    }
}
