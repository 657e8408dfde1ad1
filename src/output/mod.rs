//! Rows as text, CSV, JSON Lines, or a grid for people to read.

mod csv;
mod grid;
mod json;

use std::borrow::Cow;
use std::io::Write;

use clap::ValueEnum;
use dmf_core::Value;
use dmf_core::value::{Array, Layout, Record};
use gipsy_generator::Generator;
use lucid_frontend::{Dialect, plucid};

pub use csv::is_like_a_formula;
pub use grid::Grid;

/// A way to print rows.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// The tags, then the value, separated by tabs
    Text,
    /// A header, then a column for each dimension, and `value` or a record's fields
    Csv,
    /// One JSON object for each row, with the same names
    Jsonl,
}

pub enum Encoder {
    Text { with_tags: bool, dialect: Dialect },
    Grid(Grid),
    Csv(csv::Table),
    Jsonl { axes: Vec<String> },
}

impl Encoder {
    /// As text, a plain stream has no column of tags.
    pub fn new(format: Format, generator: &Generator, dialect: Dialect) -> Self {
        let axes = generator.axes();
        match format {
            Format::Text => Self::Text { with_tags: !generator.is_plain_stream(), dialect },
            Format::Csv => Self::Csv(csv::Table::new(axes)),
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
                csv.start(names, out);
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
            Self::Csv(table) => table.write(tags, value, out)?,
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
    pub fn finish(&self, out: &mut Vec<u8>) {
        if let Self::Grid(grid) = self {
            out.extend(grid.render().as_bytes());
        }
    }
}

/// The rows and the columns of a value that is a table, such as a DataFrame.
fn as_table(value: &Value) -> Option<(&Array, &Record)> {
    let Value::Array(rows) = value.view() else { return None };
    let Layout::Table(table) = rows.layout()? else { return None };
    Some((rows, table.columns()))
}

/// A value as a program in this dialect would write it.
pub fn notation(value: &Value, dialect: Dialect) -> String {
    match dialect {
        Dialect::Ipl => value.to_string(),
        Dialect::PLucid => plucid::show(value).to_string(),
    }
}

/// Appends a value, without quotes if it is a string.
fn bare(value: &Value, out: &mut Vec<u8>) {
    match value.view() {
        Value::Str(text) | Value::Word(text) => out.extend(text.as_bytes()),
        _ => write!(out, "{value}").expect("writing to memory cannot fail"),
    }
}

/// The columns that a value fills. One that is named like a dimension gets the prefix `value.`,
/// as often as it takes to be unlike the others.
fn columns<'a>(axes: &[String], value: &'a Value) -> Vec<(Cow<'a, str>, &'a Value)> {
    let value = value.view();
    let name = |name: &'a str| {
        if axes.iter().any(|axis| axis == name) {
            let mut unique = format!("value.{name}");
            while matches!(value, Value::Record(fields) if fields.field(&unique).is_some()) {
                unique.insert_str(0, "value.");
            }
            unique.into()
        } else {
            name.into()
        }
    };
    match value {
        Value::Record(fields) => fields.iter().map(|(field, value)| (name(field), value)).collect(),
        _ => vec![(name("value"), value)],
    }
}
