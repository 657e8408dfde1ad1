//! CSV and TSV, as spreadsheets save them.
//!
//! A file is read through once to find the type of each column. The columns of a pipe get their
//! types from the rows that have arrived, and a later cell that does not fit is refused.

mod cells;
mod column;
mod comments;
mod doubts;
mod guess;
mod later_header;
mod layout;
mod number;
mod survey;
mod warnings;

use clap::{Args, ValueEnum};
use dmf_core::Value;

use super::text::Text;
use super::{Fault, Parser};
use cells::{Cells, Quotes};
use column::{Column, Type};
use layout::Layout;
use number::Decimal;
pub use survey::Tables;

/// What to do where a table is ambiguous.
#[derive(Args, Clone, Default)]
#[group(skip)]
pub struct Options {
    /// Read a table's column as text, integer, float or boolean
    #[arg(long, value_name = "NAME=TYPE", value_parser = declaration, help_heading = "Inputs")]
    column: Vec<(String, Type)>,
    /// What comes before a fraction in a table
    #[arg(long, value_name = "point|comma", hide_possible_values = true, help_heading = "Inputs")]
    decimal: Option<Decimal>,
    /// The line of a table's header, or 0 if it has none. With 1..2, the names are on line 1 and
    /// line 2 is skipped
    #[arg(long, value_name = "LINE", value_parser = header_lines, help_heading = "Inputs")]
    header: Option<(u64, u64)>,
    /// Whether quotes in a table enclose cells, or are text like any other
    #[arg(long, value_name = "enclose|text", hide_possible_values = true, help_heading = "Inputs")]
    quotes: Option<Quotes>,
    /// What separates a table's cells, such as ';' or tab
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Inputs")]
    separator: Option<u8>,
}

impl Options {
    /// The type that `--column` gives a column.
    fn declared(&self, column: &str) -> Option<Type> {
        self.column.iter().rfind(|(name, _)| name == column).map(|(_, kind)| *kind)
    }
}

/// The first and the last line of a header.
fn header_lines(text: &str) -> Result<(u64, u64), String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first == last || (1..last).contains(&first) => Ok((first, last)),
        _ => Err("expected a line such as 3, lines such as 3..4, or 0 for no header".into()),
    }
}

fn declaration(text: &str) -> Result<(String, Type), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, kind)| {
        Some((name.trim().into(), Type::from_str(kind.trim(), true).ok()?))
    });
    parsed.ok_or_else(|| "expected a column, `=`, and text, integer, float or boolean".into())
}

fn separator(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected `tab` or one ASCII character".into()),
    }
}

/// The rows of one file.
pub struct Table {
    layout: Layout,
    /// The fields of a row, each with the index of its cell.
    fields: Vec<(usize, Column)>,
    /// The cells that have neither a header nor, so far, a value.
    unused: Vec<usize>,
    cells: Cells,
}

impl Table {
    /// It takes the column of each cell, with a number that gives the order of the fields.
    fn new(layout: Layout, columns: impl Iterator<Item = (usize, Option<Column>)>) -> Self {
        let mut columns: Vec<_> = columns.enumerate().collect();
        columns.sort_by_key(|(_, (order, _))| *order);
        let (mut fields, mut unused) = (Vec::new(), Vec::new());
        for (cell, (_, column)) in columns {
            match column {
                Some(column) => fields.push((cell, column)),
                None => unused.push(cell),
            }
        }
        Self { cells: layout.cells(), layout, fields, unused }
    }
}

impl Parser for Table {
    fn row(&mut self, text: &mut Text) -> Result<Option<Value>, Fault> {
        if !self.layout.read_row(&mut self.cells, text)? {
            return Ok(None);
        }
        let (cells, line) = (&self.cells, self.cells.line);
        if let Some(&cell) = self.unused.iter().find(|&&cell| !cells.get(cell).is_empty()) {
            return Err(self.layout.under_no_header(cells.get(cell), line));
        }
        let mut fields = Vec::with_capacity(self.fields.len());
        for (index, column) in &self.fields {
            let is_exact = column.kind == Some(Type::Text)
                && (column.is_declared
                    || cells.has_lines && cells.exact(*index).contains(['\n', '\r']));
            let cell = if is_exact { cells.exact(*index) } else { cells.get(*index) };
            let value = column.value(cell).map_err(|why| Fault::At(line, why))?;
            fields.push((column.name.clone(), value));
        }
        Value::record(fields).map(Some).map_err(|limit| Fault::At(line, limit.to_string()))
    }
}
