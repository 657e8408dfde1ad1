//! A folder as a stream of `{name, content}`, in the order of the names.
//! A name is the path below the folder.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use dmf_core::Value;
use gipsy_generator::InputSource;
use parking_lot::Mutex;

use super::file::{self, read_to_limit, read_whole};

/// How many files stay in memory, since a program asks for a row once for each of its fields.
const CACHED_FILES: usize = 4;

pub struct FolderRows {
    top: PathBuf,
    files: Vec<PathBuf>,
    cache: Mutex<VecDeque<(u64, Value)>>,
}

impl FolderRows {
    pub fn new(top: &Path, files: Vec<PathBuf>) -> Self {
        if files.is_empty() {
            tracing::warn!("there are no files in {}", top.display());
        }
        Self { top: top.into(), files, cache: Mutex::default() }
    }
}

impl InputSource for FolderRows {
    fn get(&self, index: u64) -> Result<Value, String> {
        let Some(path) = self.files.get(index as usize) else { return Ok(Value::Eod) };
        let mut cache = self.cache.lock();
        if let Some((_, row)) = cache.iter().find(|(known, _)| *known == index) {
            return Ok(row.clone());
        }
        let row = row(&self.top, path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        cache.truncate(CACHED_FILES - 1);
        cache.push_front((index, row.clone()));
        Ok(row)
    }
}

/// The row of one file. Its content is a string if it is text, and otherwise bytes.
fn row(top: &Path, path: &Path) -> io::Result<Value> {
    let bytes = match file::is_compressed(path) {
        true => read_to_limit(file::contents(path, File::open(path)?))?,
        false => read_whole(path)?,
    };
    let content = match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Value::from(&*text),
        _ => Value::Bytes(bytes[..].into()),
    };
    let name = Value::from(&*path.strip_prefix(top).unwrap_or(path).to_string_lossy());
    Value::record(vec![("name".into(), name), ("content".into(), content)])
        .map_err(io::Error::other)
}
