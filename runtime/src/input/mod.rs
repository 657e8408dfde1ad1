//! Input streams from files, folders, patterns and pipes.
//!
//! A [`text::Text`] gives bytes that can be read again, a [`Parser`] turns them into rows, and
//! [`rows::Rows`] finds any row by its index while holding only a few.

mod feed;
mod folder;
mod gzip;
mod hash;
mod json;
mod listing;
mod origin;
mod rows;
mod sequence;
mod storage;
mod table;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};

pub use origin::Origin;
pub use table::{ColumnType, Decimal, Options as TableOptions, Quotes};
use text::Text;

/// The most digits of an integer, as in source text.
const MAX_DIGITS: usize = 1_000_000;

/// How bytes become rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    /// A table with commas, unless it shows another separator.
    Csv,
    /// A table with tabs.
    Tsv,
    /// The elements of an array, or a series of values.
    Json,
    /// One JSON value on each line.
    #[strum(serialize = "jsonl", serialize = "ndjson")]
    Jsonl,
    /// Each line as a string.
    Lines,
}

impl Format {
    /// The format that a file's extension names, before any `.gz`.
    fn of(path: &Path) -> Option<Self> {
        let plain = if gzip::is_compressed(path) { path.file_stem()?.as_ref() } else { path };
        plain.extension()?.to_str()?.parse().ok()
    }

    /// The separator that a format of tables is named for.
    fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Json | Self::Jsonl | Self::Lines => None,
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
    if let Some(separator) = format.separator() {
        let mut tables = table::Tables::new(separator, options);
        tables.add(name.clone(), text)?;
        let (table, first_row) = tables.finish()?.remove(0);
        text.go_to(first_row);
        return Ok(Box::new(table));
    }
    Ok(match format {
        Format::Json => Box::new(json::Document::new(text)?),
        Format::Jsonl => Box::new(json::Lines),
        _ => Box::new(Lines),
    })
}

/// An input that gives no further rows.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {fault}")]
pub(crate) struct Unreadable {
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
    /// A fault in one of the files that a pattern matches.
    #[error("{0}: {1}")]
    Within(String, Box<Fault>),
}

impl Fault {
    fn within(self, file: impl AsRef<Path>) -> Self {
        Self::Within(file.as_ref().display().to_string(), Box::new(self))
    }
}

/// Adds to an error which of an input's files or folders it is about.
fn in_file(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// The bytes of a file that is to be one value.
pub(crate) fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_SIZE as u64 {
        return Err(io::Error::other(LimitError::TooLarge));
    }
    read_to_limit(file)
}

fn read_to_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes)? > MAX_SIZE {
        return Err(io::Error::other(LimitError::TooLarge));
    }
    Ok(bytes)
}

/// Part of an input as a message shows it.
fn quote(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(40)];
    format!("{}{}", Value::from(shown), if shown.len() < text.len() { "…" } else { "" })
}
