//! Input streams from files, folders and pipes.
//!
//! A [`text::Text`] gives bytes that can be read again, a [`Parser`] turns them into rows, and
//! [`rows::Rows`] finds any row by its index while holding only a few.

mod feed;
mod folder;
mod hash;
mod json;
mod rows;
mod table;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use clap::ValueEnum;
use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use gipsy_generator::Source;

pub use table::Options as TableOptions;
use text::Text;

/// The most digits of an integer, as in source text.
const MAX_DIGITS: usize = 1_000_000;

/// How bytes become rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Csv,
    Tsv,
    Json,
    #[value(alias = "ndjson")]
    Jsonl,
    Lines,
}

/// `[FORMAT:]FILE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub path: PathBuf,
    /// From the prefix, or else the extension.
    pub format: Option<Format>,
}

impl FromStr for Origin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |name: &str| Format::from_str(name, true).ok();
        let prefixed = text.split_once(':').and_then(|(name, path)| Some((named(name)?, path)));
        let path = PathBuf::from(prefixed.map_or(text, |(_, path)| path));
        if path.as_os_str().is_empty() {
            return Err("expected a file, a folder, or `-` for standard input".into());
        }
        let extension = path.extension().and_then(|extension| named(extension.to_str()?));
        Ok(Self { format: prefixed.map(|(format, _)| format).or(extension), path })
    }
}

impl Origin {
    pub fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    /// A file is checked now. A pipe is not touched until a row is demanded.
    pub fn open(&self, options: &TableOptions) -> Result<Arc<dyn Source>, Unreadable> {
        let (origin, options) = (self.clone(), options.clone());
        let name: Arc<str> = match self.is_standard_input() {
            true => "standard input".into(),
            false => self.path.display().to_string().into(),
        };
        let unreadable = |fault| Unreadable { name: name.clone(), fault };
        let metadata = match self.is_standard_input() {
            true => self.file().and_then(|file| file.metadata()),
            false => self.path.metadata(),
        };
        let kind = metadata.map_err(|error| unreadable(error.into()))?.file_type();
        if kind.is_dir() {
            let folder = folder::Folder::list(&self.path);
            return Ok(Arc::new(folder.map_err(|error| unreadable(error.into()))?));
        }
        let label = name.clone();
        let start = move || {
            let mut text = Text::new(origin.file()?)?;
            let is_nameless = origin.is_standard_input() || kind.is_fifo();
            let parser = parser(origin.format, is_nameless, &label, &options, &mut text)?;
            Ok((text, parser))
        };
        let rows = rows::Rows::new(name.clone(), Box::new(start));
        if kind.is_file() {
            rows.start().map_err(unreadable)?;
        }
        Ok(Arc::new(rows))
    }

    /// Opening a named pipe waits for its writer.
    pub fn file(&self) -> io::Result<File> {
        match self.is_standard_input() {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(&self.path),
        }
    }
}

/// Reads one row from where a text stands. Going back to the start of a row gives the same again.
trait Parser: Send {
    fn row(&mut self, text: &mut Text) -> Result<Option<Value>, Fault>;
}

struct Lines;

impl Parser for Lines {
    fn row(&mut self, text: &mut Text) -> Result<Option<Value>, Fault> {
        Ok(text.line()?.map(Value::from))
    }
}

/// Chooses a parser, and leaves the text at its first row.
fn parser(
    format: Option<Format>,
    is_nameless: bool,
    name: &Arc<str>,
    options: &TableOptions,
    text: &mut Text,
) -> Result<Box<dyn Parser>, Fault> {
    let format = match format {
        Some(Format::Jsonl) if json::is_indented(text)? => Format::Json,
        Some(format) => format,
        None if is_nameless => json::recognise(text)?.unwrap_or(Format::Lines),
        None => Format::Lines,
    };
    Ok(match format {
        Format::Csv => Box::new(table::Table::new(name, b',', options, text)?),
        Format::Tsv => Box::new(table::Table::new(name, b'\t', options, text)?),
        Format::Json => Box::new(json::Document::new(name, text)?),
        Format::Jsonl => Box::new(json::Lines(name.clone())),
        Format::Lines => Box::new(Lines),
    })
}

/// An input that gives no further rows.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {fault}")]
pub struct Unreadable {
    name: Arc<str>,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("line {0}: {1}")]
    At(u64, String),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The row has not all arrived, and the text was told not to wait.
    #[error("the next row has not arrived")]
    NotYet,
}

/// The bytes of a file that is to be one value.
pub fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let limit = MAX_SIZE as u64;
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut bytes)? > MAX_SIZE {
        return Err(io::Error::other(LimitError::TooLarge));
    }
    Ok(bytes)
}

/// Part of an input as a message shows it.
fn quote(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(40)];
    format!("{}{}", Value::from(shown), if shown.len() < text.len() { "…" } else { "" })
}
