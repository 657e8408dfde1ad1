//! The rows of the files that match a pattern, one file after another.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dmf_core::Value;

use super::cursor::{TextCursor, TextPosition};
use super::error::ReadError;
use super::formats::row_parser::RowParser;
use super::formats::table::{TableOptions, TableScan};
use super::formats::{InputFormat, parser};

struct PatternParser {
    files: Vec<PathBuf>,
    format: InputFormat,
    /// The parser and the first row of each file that has been opened.
    opened: Vec<(Box<dyn RowParser>, TextPosition)>,
}

/// There must be at least one file. Tables are all scanned now, because they share the types of
/// their columns. Other files are opened when their rows are reached.
pub fn open(
    files: Vec<PathBuf>,
    format: Option<InputFormat>,
    options: &TableOptions,
) -> Result<(TextCursor, Box<dyn RowParser>), ReadError> {
    let format = format.map_or_else(|| common_format(&files), Ok)?;
    let first = File::open(&files[0]).and_then(|file| TextCursor::new(&files[0], file));
    let mut text = first.map_err(|error| ReadError::from(error).within(&files[0]))?;
    let mut pattern = PatternParser { files, format, opened: Vec::new() };
    if let Some(separator) = format.separator() {
        let mut tables = TableScan::new(separator, options);
        for (index, path) in pattern.files.iter().enumerate() {
            let added = text.open(index, path).and_then(|()| tables.add(name(path), &mut text));
            added.map_err(|error| error.within(path))?;
        }
        for (table, first_row) in tables.finish()? {
            pattern.opened.push((Box::new(table), first_row));
        }
    }
    pattern.enter(0, &mut text)?;
    Ok((text, Box::new(pattern)))
}

fn common_format(files: &[PathBuf]) -> io::Result<InputFormat> {
    let format = |path: &Path| InputFormat::of(path).unwrap_or(InputFormat::Lines);
    match files.iter().find(|path| format(path) != format(&files[0])) {
        None => Ok(format(&files[0])),
        Some(other) => Err(io::Error::other(format!(
            "{} and {} differ in format; narrow the pattern, or give it a prefix such as `csv:`",
            files[0].display(),
            other.display()
        ))),
    }
}

fn name(path: &Path) -> Arc<str> {
    path.display().to_string().into()
}

impl PatternParser {
    /// Moves the cursor to the first row of a file.
    fn enter(&mut self, index: usize, text: &mut TextCursor) -> Result<(), ReadError> {
        if index == self.opened.len() {
            let (path, options) = (&self.files[index], TableOptions::default());
            let opened = text.open(index, path);
            let parser = opened.and_then(|()| parser(self.format, &name(path), &options, text));
            self.opened.push((parser.map_err(|error| error.within(path))?, text.position()));
        }
        text.go_to(self.opened[index].1);
        Ok(())
    }
}

impl RowParser for PatternParser {
    fn row(&mut self, text: &mut TextCursor) -> Result<Option<Value>, ReadError> {
        loop {
            let index = text.position().file;
            let row = self.opened[index].0.row(text);
            let row = row.map_err(|error| error.within(&self.files[index]))?;
            if row.is_some() || index + 1 == self.files.len() {
                return Ok(row);
            }
            self.enter(index + 1, text)?;
        }
    }
}
