//! Turns each row into the bytes of a format.

use std::borrow::Cow;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{Array, Failure, Layout, Record};
use gipsy_generator::Generator;
use lucid_frontend::Dialect;

use super::cells::{FixedColumns, bare, notation};
use super::grid::Grid;
use super::{csv, json};

/// A way to write rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    /// The tags, then the value, separated by tabs.
    Text,
    /// A header, then a column for each dimension, and `value` or a record's fields.
    Csv,
    /// One JSON object for each row, with the same names.
    Jsonl,
    /// A table for people to read, written after the last row. A single value is written as text.
    Grid,
}

pub enum Encoder {
    Text { with_tags: bool, with_errors: bool, dialect: Dialect },
    Grid(Grid),
    Csv(csv::CsvEncoder),
    Jsonl(FixedColumns),
}

impl Encoder {
    /// As text, a plain stream has no column of tags. Failed rows are written if `with_errors`.
    pub fn new(format: Format, generator: &Generator, dialect: Dialect, with_errors: bool) -> Self {
        let axes = generator.axes();
        match format {
            Format::Grid if !axes.is_empty() => Self::Grid(Grid::new(axes, dialect)),
            Format::Text | Format::Grid => {
                Self::Text { with_tags: !generator.is_plain_stream(), with_errors, dialect }
            }
            Format::Csv => Self::Csv(csv::CsvEncoder::new(FixedColumns::new(axes, with_errors))),
            Format::Jsonl => Self::Jsonl(FixedColumns::new(axes, with_errors)),
        }
    }

    /// Appends a row, or says why it does not fit the format.
    pub fn write(
        &mut self,
        tags: &[Value],
        value: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        match (&mut *self, as_table(value)) {
            (Self::Csv(csv), Some((rows, names))) if rows.is_empty() => {
                csv.write_empty(names, out);
                Ok(())
            }
            (Self::Csv(_) | Self::Jsonl(_), Some((rows, _))) => {
                rows.values().try_for_each(|row| self.write_line(tags, &row, &Value::Null, out))
            }
            _ => self.write_line(tags, value, &Value::Null, out),
        }
    }

    /// `error` is the cause of a failed row as text, or else null.
    fn write_line(
        &mut self,
        tags: &[Value],
        value: &Value,
        error: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        match self {
            Self::Text { with_tags, dialect, .. } => {
                for tag in tags.iter().filter(|_| *with_tags) {
                    bare(tag, out);
                    out.push(b'\t');
                }
                match (error, *dialect) {
                    (Value::Str(cause), _) => {
                        out.push(b'\t');
                        out.extend(cause.replace(['\t', '\r', '\n'], " ").as_bytes());
                    }
                    (_, Dialect::Ipl) => bare(value, out),
                    (_, Dialect::PLucid) => out.extend(notation(value, *dialect).as_bytes()),
                }
                out.push(b'\n');
            }
            Self::Grid(grid) => grid.add(tags, value),
            Self::Csv(csv) => csv.write(tags, value, error, out)?,
            Self::Jsonl(fixed) => {
                let tags = fixed.axes.iter().map(Cow::from).zip(tags);
                let error = fixed.error.map(|name| (name.into(), error));
                json::object(tags.chain(fixed.others(value)).chain(error), out);
                out.push(b'\n');
            }
        }
        Ok(())
    }

    /// Appends a failed row, if there is a column for its cause or the format has a mark for it.
    pub fn write_failure(&mut self, tags: &[Value], failure: &Arc<Failure>, out: &mut Vec<u8>) {
        let has_column = match self {
            Self::Text { with_errors, .. } => *with_errors,
            Self::Csv(csv) => csv.fixed.error.is_some(),
            Self::Jsonl(fixed) => fixed.error.is_some(),
            Self::Grid(_) => false,
        };
        let (value, error) = match self {
            _ if has_column => (Value::Null, failure.cause.as_str().into()),
            Self::Grid(_) | Self::Text { dialect: Dialect::PLucid, .. } => {
                (Value::Error(failure.clone()), Value::Null)
            }
            _ => return,
        };
        self.write_line(tags, &value, &error, out).expect("a failed row fits every format");
    }

    /// Appends what could not be written before the last row.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        match self {
            Self::Grid(grid) => out.extend(grid.render().as_bytes()),
            Self::Csv(csv) => csv.finish(out),
            _ => {}
        }
    }
}

/// The rows and the columns of a value that is a table, such as a DataFrame.
fn as_table(value: &Value) -> Option<(&Array, &Record)> {
    let Value::Array(rows) = value.view() else { return None };
    let Layout::Table(table) = rows.layout()? else { return None };
    Some((rows, table.columns()))
}
