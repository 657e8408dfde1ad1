//! A folder as a stream of `{name, content}`, in the order of the names.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use dmf_core::Value;
use gipsy_generator::Source;

use super::read_whole;

/// How many files stay in memory, since a program asks for a row once for each of its fields.
const KEPT: usize = 4;

pub struct Folder {
    files: Vec<PathBuf>,
    kept: Mutex<VecDeque<(u64, Value)>>,
}

impl Folder {
    /// It leaves out hidden files and other folders.
    pub fn list(folder: &Path) -> io::Result<Self> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
                files.push(entry.path());
            }
        }
        if files.is_empty() {
            tracing::warn!("there are no files directly in {}", folder.display());
        }
        files.sort();
        Ok(Self { files, kept: Mutex::default() })
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

impl Source for Folder {
    fn get(&self, index: u64) -> Result<Value, String> {
        let Some(path) = self.files.get(index as usize) else { return Ok(Value::Eod) };
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, row)) = kept.iter().find(|(known, _)| *known == index) {
            return Ok(row.clone());
        }
        let row = row(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        kept.truncate(KEPT - 1);
        kept.push_front((index, row.clone()));
        Ok(row)
    }
}

/// The content is bytes unless it is text.
fn row(path: &Path) -> io::Result<Value> {
    let bytes = read_whole(path)?;
    let content = match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Value::from(&*text),
        _ => Value::Bytes(bytes[..].into()),
    };
    let name = Value::from(&*path.file_name().unwrap_or_default().to_string_lossy());
    Value::record(vec![("name".into(), name), ("content".into(), content)])
        .map_err(io::Error::other)
}
