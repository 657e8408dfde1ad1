//! Turns each row into the bytes of a format.

use std::borrow::Cow;

use dmf_core::Value;
use dmf_core::value::{Array, Layout, Record};
use gipsy_generator::Generator;
use lucid_frontend::Dialect;

use super::cells::{bare, columns, notation};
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
    Text { with_tags: bool, dialect: Dialect },
    Grid(Grid),
    Csv(csv::CsvEncoder),
    Jsonl { axes: Vec<String> },
}

impl Encoder {
    /// As text, a plain stream has no column of tags.
    pub fn new(format: Format, generator: &Generator, dialect: Dialect) -> Self {
        let axes = generator.axes();
        match format {
            Format::Grid if !axes.is_empty() => Self::Grid(Grid::new(axes, dialect)),
            Format::Text | Format::Grid => {
                Self::Text { with_tags: !generator.is_plain_stream(), dialect }
            }
            Format::Csv => Self::Csv(csv::CsvEncoder::new(axes)),
            Format::Jsonl => Self::Jsonl { axes },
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
            (Self::Csv(_) | Self::Jsonl { .. }, Some((rows, _))) => {
                rows.values().try_for_each(|row| self.write_line(tags, &row, out))
            }
            _ => self.write_line(tags, value, out),
        }
    }

    fn write_line(
        &mut self,
        tags: &[Value],
        value: &Value,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        match self {
            Self::Text { with_tags, dialect } => {
                for tag in tags.iter().filter(|_| *with_tags) {
                    bare(tag, out);
                    out.push(b'\t');
                }
                match dialect {
                    Dialect::Ipl => bare(value, out),
                    Dialect::PLucid => out.extend(notation(value, *dialect).as_bytes()),
                }
                out.push(b'\n');
            }
            Self::Grid(grid) => grid.add(tags, value),
            Self::Csv(csv) => csv.write(tags, value, out)?,
            Self::Jsonl { axes } => {
                json::object(axes.iter().map(Cow::from).zip(tags).chain(columns(axes, value)), out);
                out.push(b'\n');
            }
        }
        Ok(())
    }

    /// Appends a row whose value is an error, if the format has a mark for that.
    pub fn write_failure(&mut self, tags: &[Value], error: &Value, out: &mut Vec<u8>) {
        if matches!(self, Self::Grid(_) | Self::Text { dialect: Dialect::PLucid, .. }) {
            self.write(tags, error, out).expect("any value fits these formats");
        }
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
