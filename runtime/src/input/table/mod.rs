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

use dmf_core::Value;

use super::text::Text;
use super::{Fault, Parser};
use cells::Cells;
pub use cells::Quotes;
pub use column::Type as ColumnType;
use column::{Column, Type};
use layout::Layout;
pub use number::Decimal;
pub use survey::Tables;

/// What to do where a table is ambiguous.
#[derive(Clone, Default)]
pub struct Options {
    /// The types of columns, by name.
    pub column: Vec<(String, Type)>,
    /// What comes before a fraction.
    pub decimal: Option<Decimal>,
    /// The first and the last line of the header, or `(0, 0)` if there is none. The first has the names.
    pub header: Option<(u64, u64)>,
    /// What quotes mean.
    pub quotes: Option<Quotes>,
    /// What separates the cells.
    pub separator: Option<u8>,
}

impl Options {
    /// The type that `--column` gives a column.
    fn declared(&self, column: &str) -> Option<Type> {
        self.column.iter().rfind(|(name, _)| name == column).map(|(_, kind)| *kind)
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
