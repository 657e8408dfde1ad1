//! Reads the files that go into a package, within the size limits, and writes them out again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;
use dmf_core::value::MAX_SIZE;

use super::error::{PackageError, unreadable};

pub const MAX_SOURCE: u64 = 16 << 20;
/// The limit on a unit's files together, which leaves room for the program itself in a resource.
pub const MAX_FILES: u64 = MAX_SIZE as u64 / 2;

/// Files by their paths below a folder, with `/` between the parts.
pub type Files = BTreeMap<String, Bytes>;

/// The files that a unit uses from its folder, within the limits.
pub struct GatheredFiles<'a> {
    folder: &'a Path,
    pub files: Files,
    size: u64,
}

impl<'a> GatheredFiles<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, files: Files::new(), size: 0 }
    }

    /// Adds a file and returns its content, unless it is missing or was added before.
    pub fn take(&mut self, name: &str, is_source: bool) -> Result<Option<Bytes>, PackageError> {
        let path = self.folder.join(name);
        if self.files.contains_key(name) || !path.is_file() {
            return Ok(None);
        }
        let all = "the imported files";
        let (limit, what) =
            if is_source { (MAX_SOURCE, "a source file") } else { (MAX_FILES, all) };
        let content = read(&path, limit, what)?;
        self.size += content.len() as u64;
        if self.size > MAX_FILES {
            return Err(PackageError::TooLarge(path, all, MAX_FILES));
        }
        self.files.insert(name.to_owned(), content.clone());
        Ok(Some(content))
    }

    /// Gathers the sources that `source` mentions, those that they mention, and so on. `mentions`
    /// is given the name and text of each; the name of the first is empty.
    pub fn closure(
        folder: &'a Path,
        source: &str,
        mentions: impl Fn(&str, &str) -> Vec<String>,
    ) -> Result<Files, PackageError> {
        let mut gathered = Self::new(folder);
        let mut wanted = mentions("", source);
        while let Some(name) = wanted.pop() {
            if let Some(content) = gathered.take(&name, true)? {
                wanted.extend(mentions(&name, &String::from_utf8_lossy(&content)));
            }
        }
        Ok(gathered.files)
    }
}

pub fn read(path: &Path, limit: u64, what: &'static str) -> Result<Bytes, PackageError> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut content))
        .map_err(unreadable(path))?;
    if content.len() as u64 > limit {
        return Err(PackageError::TooLarge(path.to_owned(), what, limit));
    }
    Ok(content.into())
}

/// Writes files below `folder`, making folders as needed.
pub fn unpack(
    folder: &Path,
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
) -> io::Result<()> {
    files.into_iter().try_for_each(|(path, content)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)
    })
}
