//! CSV and TSV, as spreadsheets save them.
//!
//! A file is read through once to find the type of each column. The columns of a pipe get their
//! types from the rows that have arrived, and a later cell that does not fit is refused.

mod cells;
mod column;
mod guess;
mod layout;
mod number;
mod warnings;

use std::sync::Arc;

use clap::{Args, ValueEnum};
use dmf_core::Value;

use super::text::Text;
use super::{Fault, Parser, quote};
use cells::{Cells, Quotes};
use column::{Column, Survey, Type};
use layout::Layout;
use number::Decimal;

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
    /// The line of a table's header, or 0 if it has none
    #[arg(long, value_name = "LINE", help_heading = "Inputs")]
    header: Option<u64>,
    /// Whether quotes in a table enclose cells, or are text like any other
    #[arg(long, value_name = "enclose|text", hide_possible_values = true, help_heading = "Inputs")]
    quotes: Option<Quotes>,
    /// What separates a table's cells, such as ';' or tab
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Inputs")]
    separator: Option<u8>,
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

pub struct Table {
    name: Arc<str>,
    separator: u8,
    /// Nothing for one that has neither a header nor a value.
    columns: Vec<Option<Column>>,
    cells: Cells,
}

impl Table {
    pub(super) fn new(
        name: &Arc<str>,
        usual_separator: u8,
        options: &Options,
        text: &mut Text,
    ) -> Result<Self, Fault> {
        let layout = Layout::find(text, usual_separator, options)?;
        if let Some(line) = layout.below_title {
            tracing::info!(
                "{name}: the header is taken to be line {line}, and what is above it is skipped; `--header` chooses another"
            );
        }
        if usual_separator == b'\t' && layout.separator != b'\t' && options.separator.is_none() {
            let separator = char::from(layout.separator);
            tracing::info!(
                "{name} is split at `{separator}`; `--separator tab` would leave it whole"
            );
        }
        let surveys = survey(name, &layout, text)?;
        text.go_to(layout.first_row);

        let names = layout.names();
        warnings::about_the_header(name, &layout, &names, &surveys, options);
        let shown: Vec<Decimal> = surveys.iter().filter_map(Survey::decimal).collect();
        let common = shown.first().copied().filter(|first| shown.iter().all(|mark| mark == first));
        // Semicolons suggest that the comma was taken.
        let likely = if layout.separator == b';' { Decimal::Comma } else { Decimal::Point };
        let mut columns = Vec::new();
        for ((column_name, header), survey) in names.into_iter().zip(&layout.header).zip(&surveys) {
            let declared = options
                .column
                .iter()
                .rfind(|(declared, _)| **declared == *column_name)
                .map(|(_, kind)| *kind);
            let own = options.decimal.or(survey.decimal());
            let known = own.or(common);
            let decimal = known.unwrap_or(likely);
            // Between commas, and beside decimal points, "64,32" is more likely a list.
            let is_list = (layout.separator, options.decimal, own)
                == (b',', None, Some(Decimal::Comma))
                && shown.contains(&Decimal::Point);
            let column = Column {
                name: column_name,
                kind: declared.or(if is_list { Some(Type::Text) } else { survey.kind(decimal) }),
                is_declared: declared.is_some(),
                decimal,
                // Other columns are not reason enough to read 1.234 as thousands between commas.
                is_in_doubt: known.is_none()
                    || own.is_none() && likely == Decimal::Point && decimal == Decimal::Comma,
            };
            if let Some((line, cell)) = &survey.doubt {
                column.value(cell, name, *line).map_err(|why| Fault::At(*line, why))?;
            }
            if declared.is_none() && column.kind == Some(Type::Text) {
                warnings::about_a_text_column(name, &column, survey);
            }
            columns.push(
                (survey.is_used || !header.is_empty() || declared.is_some()).then_some(column),
            );
        }
        Ok(Self { name: name.clone(), separator: layout.separator, columns, cells: layout.cells() })
    }
}

fn survey(name: &str, layout: &Layout, text: &mut Text) -> Result<Vec<Survey>, Fault> {
    let mut surveys: Vec<Survey> = layout.header.iter().map(|_| Survey::default()).collect();
    let (mut cells, mut total) = (layout.cells(), None);
    text.go_to(layout.first_row);
    text.may_wait = false;
    loop {
        match cells.read(text, layout.separator) {
            Ok(true) => {}
            Err(fault) if !text.is_live => return Err(fault),
            _ => break,
        }
        if let Some(cell) = cells.iter().skip(surveys.len()).find(|cell| !cell.is_empty()) {
            if text.is_live {
                break;
            }
            return Err(headless(cell, cells.line));
        }
        surveys
            .iter_mut()
            .zip(cells.iter())
            .for_each(|(survey, cell)| survey.add(cells.line, cell));
        let is_total = ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|word| cells.get(0).eq_ignore_ascii_case(word));
        total = is_total.then_some(cells.line);
    }
    if let Some(line) = total {
        tracing::warn!(
            "{name}: line {line} looks like a total, and is read as a row; delete it if it is no data"
        );
    }
    Ok(surveys)
}

fn headless(cell: &str, line: u64) -> Fault {
    let fix = "quote a cell that holds the separator, give every column a header (row names too), \
               or say where the header is with `--header` or what separates cells with `--separator`";
    Fault::At(line, format!("{} is under no header; {fix}", quote(cell)))
}

impl Parser for Table {
    fn row(&mut self, text: &mut Text) -> Result<Option<Value>, Fault> {
        if !self.cells.read(text, self.separator)? {
            return Ok(None);
        }
        let (line, mut fields) = (self.cells.line, Vec::with_capacity(self.columns.len()));
        if let Some(cell) = self.cells.iter().skip(self.columns.len()).find(|cell| !cell.is_empty())
        {
            return Err(headless(cell, line));
        }
        for (index, column) in self.columns.iter().enumerate() {
            let cell = self.cells.get(index);
            match column {
                Some(column) => {
                    let is_exact = column.kind == Some(Type::Text)
                        && (column.is_declared || self.cells.exact(index).contains('\n'));
                    let cell = if is_exact { self.cells.exact(index) } else { cell };
                    let value =
                        column.value(cell, &self.name, line).map_err(|why| Fault::At(line, why))?;
                    fields.push((column.name.clone(), value));
                }
                _ if cell.is_empty() => {}
                _ => return Err(headless(cell, line)),
            }
        }
        Value::record(fields).map(Some).map_err(|limit| Fault::At(line, limit.to_string()))
    }
}
