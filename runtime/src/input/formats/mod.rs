//! The input formats, and the choice of a parser for a file or pipe.

mod json;
pub mod row_parser;
pub mod table;

use std::path::Path;
use std::sync::Arc;

use super::cursor::TextCursor;
use super::error::ReadError;
use super::file;
use row_parser::{LineParser, RowParser};
use table::{TableOptions, TableScan};

/// How text becomes rows. The name of a variant is also its prefix and its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum InputFormat {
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

impl InputFormat {
    /// The format that a file's extension names, before any `.gz`.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let plain = if file::is_compressed(path) { path.file_stem()?.as_ref() } else { path };
        plain.extension()?.to_str()?.parse().ok()
    }

    /// The separator that a format of tables is named for.
    pub(super) fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Json | Self::Jsonl | Self::Lines => None,
        }
    }
}

/// Chooses a parser, and leaves the cursor at the first row.
pub fn parser(
    format: InputFormat,
    name: &Arc<str>,
    options: &TableOptions,
    text: &mut TextCursor,
) -> Result<Box<dyn RowParser>, ReadError> {
    if let Some(separator) = format.separator() {
        let mut tables = TableScan::new(separator, options);
        tables.add(name.clone(), text)?;
        let (table, first_row) = tables.finish()?.remove(0);
        text.go_to(first_row);
        return Ok(Box::new(table));
    }
    Ok(match format {
        InputFormat::Jsonl if !json::is_indented(text)? => Box::new(json::JsonLinesParser),
        InputFormat::Json | InputFormat::Jsonl => Box::new(json::JsonParser::new(text)?),
        InputFormat::Lines => Box::new(LineParser),
        InputFormat::Csv | InputFormat::Tsv => unreachable!("a table has a separator"),
    })
}

/// The format of a pipe, which has no extension, going by its first line.
pub fn guess(text: &mut TextCursor) -> Result<InputFormat, ReadError> {
    let start = text.position();
    // An array may be one long line, so only about the first MiB of the line is looked at.
    let mut seen = 0;
    let first = text.take(|piece| {
        seen += piece.len();
        let letter = || piece.iter().rposition(u8::is_ascii).filter(|_| seen > 1 << 20);
        memchr::memchr2(b'\n', b'\r', piece).or_else(letter)
    })?;
    let first = first.trim();
    let format = match serde_json::from_str::<serde::de::IgnoredAny>(first) {
        _ if !first.starts_with(['{', '[']) => InputFormat::Lines,
        Ok(_) if first.starts_with('{') => InputFormat::Jsonl,
        Err(error) if !error.is_eof() => InputFormat::Lines,
        _ => InputFormat::Json,
    };
    text.go_to(start);
    Ok(format)
}
