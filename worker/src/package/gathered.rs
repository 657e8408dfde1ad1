//! Collects the files that travel with a unit.

use std::path::Path;

use bytes::Bytes;
use dmf_core::value::MAX_SIZE;

use super::{Files, MAX_SOURCE, PackageError, read};

/// Leaves room for the program itself in a resource.
pub const MAX_FILES: u64 = MAX_SIZE as u64 / 2;

/// The files that a unit uses from its folder, within the limits.
pub struct Gathered<'a> {
    folder: &'a Path,
    pub files: Files,
    size: u64,
}

impl<'a> Gathered<'a> {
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
            return Err(PackageError::TooLarge { path, what: all, limit: MAX_FILES });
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
