//! A folder as a stream of `{name, content}`, in the order of the names.
//! A name is the path below the folder.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use dmf_core::Value;
use gipsy_generator::InputSource;

use super::{gzip, read_to_limit, read_whole};

/// How many files stay in memory, since a program asks for a row once for each of its fields.
const KEPT: usize = 4;

pub struct Folder {
    top: PathBuf,
    files: Vec<PathBuf>,
    kept: Mutex<VecDeque<(u64, Value)>>,
}

impl Folder {
    pub fn new(top: &Path, files: Vec<PathBuf>) -> Self {
        if files.is_empty() {
            tracing::warn!("there are no files in {}", top.display());
        }
        Self { top: top.into(), files, kept: Mutex::default() }
    }
}

impl InputSource for Folder {
    fn get(&self, index: u64) -> Result<Value, String> {
        let Some(path) = self.files.get(index as usize) else { return Ok(Value::Eod) };
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, row)) = kept.iter().find(|(known, _)| *known == index) {
            return Ok(row.clone());
        }
        let row = row(&self.top, path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        kept.truncate(KEPT - 1);
        kept.push_front((index, row.clone()));
        Ok(row)
    }
}

/// The content is bytes unless it is text.
fn row(top: &Path, path: &Path) -> io::Result<Value> {
    let bytes = match gzip::is_compressed(path) {
        true => read_to_limit(gzip::contents(path, File::open(path)?))?,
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
