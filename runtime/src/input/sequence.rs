//! The rows of the files that match a pattern, one file after another.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dmf_core::Value;

use super::table::Tables;
use super::text::{Place, Text};
use super::{Fault, Format, Parser, TableOptions, parser};

struct Sequence {
    files: Vec<PathBuf>,
    format: Format,
    /// The parser and the first row of each file that has been opened.
    opened: Vec<(Box<dyn Parser>, Place)>,
}

/// There must be at least one file. Tables are all surveyed now, because they share the types of
/// their columns. Other files are opened when their rows are reached.
pub fn open(
    files: Vec<PathBuf>,
    format: Option<Format>,
    options: &TableOptions,
) -> Result<(Text, Box<dyn Parser>), Fault> {
    let format = format.map_or_else(|| common_format(&files), Ok)?;
    let first = File::open(&files[0]).and_then(|file| Text::new(&files[0], file));
    let mut text = first.map_err(|error| Fault::from(error).within(&files[0]))?;
    let mut sequence = Sequence { files, format, opened: Vec::new() };
    if let Some(separator) = format.separator() {
        let mut tables = Tables::new(separator, options);
        for (index, path) in sequence.files.iter().enumerate() {
            let added = text.open(index, path).and_then(|()| tables.add(name(path), &mut text));
            added.map_err(|fault| fault.within(path))?;
        }
        for (table, first_row) in tables.finish()? {
            sequence.opened.push((Box::new(table), first_row));
        }
    }
    sequence.enter(0, &mut text)?;
    Ok((text, Box::new(sequence)))
}

fn common_format(files: &[PathBuf]) -> io::Result<Format> {
    let format = |path: &Path| Format::of(path).unwrap_or(Format::Lines);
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

impl Sequence {
    /// Moves the text to the first row of a file.
    fn enter(&mut self, index: usize, text: &mut Text) -> Result<(), Fault> {
        if index == self.opened.len() {
            let (path, options) = (&self.files[index], TableOptions::default());
            let parser = text
                .open(index, path)
                .and_then(|()| parser(Some(self.format), false, &name(path), &options, text));
            self.opened.push((parser.map_err(|fault| fault.within(path))?, text.place()));
        }
        text.go_to(self.opened[index].1);
        Ok(())
    }
}

impl Parser for Sequence {
    fn row(&mut self, text: &mut Text) -> Result<Option<Value>, Fault> {
        loop {
            let index = text.place().file;
            let row = self.opened[index].0.row(text);
            let row = row.map_err(|fault| fault.within(&self.files[index]))?;
            if row.is_some() || index + 1 == self.files.len() {
                return Ok(row);
            }
            self.enter(index + 1, text)?;
        }
    }
}
