//! The text of a program, and where it came from.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lucid_frontend::{Diagnostic, Dialect, MAX_SOURCE_SIZE};

use crate::error::{Diagnostics, Error};

/// The text of a program.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// Where the files that it mentions are.
    pub folder: PathBuf,
    /// The text.
    pub text: String,
}

impl Source {
    /// A program that is in no file. The files that it mentions are in the current folder.
    pub fn inline(text: String) -> Self {
        Self { name: "<expression>".into(), folder: ".".into(), text: with_line_feeds(text) }
    }

    /// The program in a file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        let folder = folder.unwrap_or(Path::new(".")).into();
        Ok(Self { name: path.display().to_string(), folder, text: read_text(path)? })
    }

    /// Messages about this text.
    pub fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics { name: self.name.clone(), text: self.text.clone(), list }
    }
}

/// The dialect that a file's name suggests.
pub fn dialect_of(program: &Path) -> Dialect {
    let extension = program.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "lu" || extension == "l" { Dialect::PLucid } else { Dialect::Ipl }
}

/// The text of a program or a settings file.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_SOURCE_SIZE as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::file("read", path, error))? > MAX_SOURCE_SIZE {
        let cause = format!("it is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20);
        return Err(Error::file("read", path, cause));
    }
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        let good = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        let cause = format!("line {} is not UTF-8 text; save the file as UTF-8", good.count() + 1);
        return Err(Error::file("read", path, cause));
    }
    Ok(with_line_feeds(text.into_owned()))
}

/// Gives line feeds to a text whose first line ends in a lone carriage return. In any other text,
/// such a character may be part of a string, and stays.
fn with_line_feeds(text: String) -> String {
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}
