//! CSV, whose columns the first row that is not null decides.

use std::borrow::Cow;

use dmf_core::Value;
use dmf_core::value::Record;

use super::cells::{FixedColumns, bare};

/// After this many null rows, the table has the one column `value`.
const MOST_HELD: usize = 10_000;

pub struct CsvEncoder {
    pub fixed: FixedColumns,
    /// The other columns.
    header: Option<Vec<String>>,
    /// The tags and the error of each null or failed row that waits for the header.
    held: Vec<(Vec<Value>, Value)>,
}

impl CsvEncoder {
    pub fn new(fixed: FixedColumns) -> Self {
        Self { fixed, header: None, held: Vec::new() }
    }

    /// Writes the header for a table that has no rows, unless there is a header already.
    pub fn write_empty(&mut self, names: &Record, out: &mut Vec<u8>) {
        let row =
            Value::record(names.iter().map(|(name, _)| (name.clone(), Value::Null)).collect());
        if let Some(row) = row.ok().filter(|_| !names.is_empty()) {
            self.write_header(&self.fixed.others(&row), out);
        }
    }

    fn write_header(&mut self, columns: &[(Cow<'_, str>, &Value)], out: &mut Vec<u8>) {
        if self.header.is_none() {
            let header: Vec<_> = columns.iter().map(|(name, _)| name.to_string()).collect();
            let names = self.fixed.axes.iter().chain(&header).map(String::as_str);
            line(names.chain(self.fixed.error).map(|name| cell(&name.into())), out);
            for (tags, error) in self.held.drain(..) {
                let error = self.fixed.error.map(|_| cell(&error));
                line(tags.iter().map(cell).chain(header.iter().map(|_| vec![])).chain(error), out);
            }
            self.header = Some(header);
        }
    }

    /// Writes the rows that still wait for a header.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if !self.held.is_empty() {
            self.write_header(&self.fixed.others(&Value::Null), out);
        }
    }

    pub fn write(
        &mut self,
        tags: &[Value],
        value: &Value,
        error: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let is_null = matches!(value.view(), Value::Null);
        if is_null && self.header.is_none() && self.held.len() < MOST_HELD {
            self.held.push((tags.into(), error.clone()));
            return Ok(());
        }
        let columns = self.fixed.others(value);
        self.write_header(&columns, out);
        let header = self.header.as_deref().unwrap_or_default();
        let is_known = |name: &str| header.iter().any(|known| known == name);
        if let Some((name, _)) = columns.iter().find(|(name, _)| !is_null && !is_known(name)) {
            return Err(format!(
                "the CSV header, made from the first row, has no column `{name}`; use --format jsonl for rows that differ"
            ));
        }
        let under = |name: &String| {
            let column = columns.iter().find(|(column, _)| column == name);
            column.map_or(vec![], |(_, value)| cell(value))
        };
        let error = self.fixed.error.map(|_| cell(error));
        line(tags.iter().map(cell).chain(header.iter().map(under)).chain(error), out);
        Ok(())
    }
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text.
/// A missing value is left empty.
fn cell(value: &Value) -> Vec<u8> {
    let mut cell = Vec::new();
    match value.view() {
        Value::Null | Value::Error(_) => return cell,
        Value::Str(text) | Value::Word(text) if is_like_a_formula(text) => cell.push(b'\''),
        // A negative decimal stays a number.
        Value::Object(object)
            if is_like_a_formula(&object.label) && object.label.parse::<f64>().is_err() =>
        {
            cell.push(b'\'')
        }
        _ => {}
    }
    bare(value, &mut cell);
    cell
}

/// Whether a spreadsheet would run this text. Leading apostrophes are ignored, so that text which
/// has one gets another, and reading the table back can always remove one.
pub fn is_like_a_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn line(cells: impl Iterator<Item = Vec<u8>>, out: &mut Vec<u8>) {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
    writer.write_record(cells).expect("writing to memory cannot fail");
}
