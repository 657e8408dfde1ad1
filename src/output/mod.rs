//! Rows as text, CSV or JSON Lines.

mod csv;
mod json;

use std::borrow::Cow;
use std::io::Write;

use clap::ValueEnum;
use dmf_core::Value;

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
    Text { with_tags: bool },
    Csv(csv::Table),
    Jsonl { axes: Vec<String> },
}

impl Encoder {
    /// As text, a `plain_stream` has no column of tags.
    pub fn new(format: Format, axes: Vec<String>, plain_stream: bool) -> Self {
        match format {
            Format::Text => Self::Text { with_tags: !plain_stream },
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
        match self {
            Self::Text { with_tags } => {
                for tag in tags.iter().filter(|_| *with_tags) {
                    bare(tag, out);
                    out.push(b'\t');
                }
                bare(value, out);
                out.push(b'\n');
            }
            Self::Csv(table) => table.write(tags, value, out)?,
            Self::Jsonl { axes } => {
                json::object(axes.iter().map(Cow::from).zip(tags).chain(columns(axes, value)), out);
                out.push(b'\n');
            }
        }
        Ok(())
    }
}

/// Appends a value, without quotes if it is a string.
fn bare(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Str(text) => out.extend(text.as_bytes()),
        _ => write!(out, "{value}").expect("writing to memory cannot fail"),
    }
}

/// The columns that a value fills. One that is named like a dimension gets the prefix `value.`.
fn columns<'a>(axes: &[String], value: &'a Value) -> Vec<(Cow<'a, str>, &'a Value)> {
    let name = |name: &'a str| {
        if axes.iter().any(|axis| axis == name) {
            format!("value.{name}").into()
        } else {
            name.into()
        }
    };
    match value {
        Value::Record(fields) => fields.iter().map(|(field, value)| (name(field), value)).collect(),
        _ => vec![(name("value"), value)],
    }
}
