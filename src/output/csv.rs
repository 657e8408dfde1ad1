//! CSV, whose columns the first row decides.

use dmf_core::Value;

use super::{bare, columns};

pub struct Table {
    axes: Vec<String>,
    /// The columns after the axes.
    header: Option<Vec<String>>,
}

impl Table {
    pub fn new(axes: Vec<String>) -> Self {
        Self { axes, header: None }
    }

    pub fn write(
        &mut self,
        tags: &[Value],
        value: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let columns = columns(&self.axes, value);
        let header = self.header.get_or_insert_with(|| {
            let header: Vec<String> = columns.iter().map(|(name, _)| name.to_string()).collect();
            line(self.axes.iter().chain(&header).map(|name| cell(&name.as_str().into())), out);
            header
        });
        if let Some((name, _)) =
            columns.iter().find(|(name, _)| !header.iter().any(|known| known == name))
        {
            return Err(format!(
                "the CSV header, made from the first row, has no column `{name}`; use --format jsonl for rows that differ"
            ));
        }
        let under = |name: &String| {
            columns
                .iter()
                .find(|(column, _)| column == name)
                .map_or(vec![], |(_, value)| cell(value))
        };
        line(tags.iter().map(cell).chain(header.iter().map(under)), out);
        Ok(())
    }
}

/// A string that a spreadsheet would run as a formula gets the apostrophe that marks it as text.
/// A missing value is left empty.
fn cell(value: &Value) -> Vec<u8> {
    let mut cell = Vec::new();
    if matches!(value, Value::Str(text) | Value::Word(text) if is_like_a_formula(text)) {
        cell.push(b'\'');
    }
    if !matches!(value, Value::Error(_)) {
        bare(value, &mut cell);
    }
    cell
}

/// Apostrophes in front are passed over, so that a reader can always take one away.
pub fn is_like_a_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

fn line(cells: impl Iterator<Item = Vec<u8>>, out: &mut Vec<u8>) {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
    writer.write_record(cells).expect("writing to memory cannot fail");
}
