//! The flags that settle an ambiguous table.

use clap::Args;
use gipsy_runtime::input::{ColumnType, Decimal, Quotes, TableOptions};

use super::parsers::one_of;

/// What to do where a table is ambiguous.
#[derive(Args)]
#[group(skip)]
pub struct TableFlags {
    /// Read a table's column as text, integer, float or boolean
    #[arg(long, value_name = "NAME=TYPE", value_parser = declaration, help_heading = "Inputs")]
    column: Vec<(String, ColumnType)>,
    /// What comes before a fraction in a table
    #[arg(long, value_name = "point|comma", value_parser = one_of::<Decimal>(&["point", "comma"]), hide_possible_values = true, help_heading = "Inputs")]
    decimal: Option<Decimal>,
    /// The line of a table's header, or 0 if it has none. With 1..2, the names are on line 1 and
    /// line 2 is skipped
    #[arg(long, value_name = "LINE", value_parser = header_lines, help_heading = "Inputs")]
    header: Option<(u64, u64)>,
    /// Whether quotes in a table enclose cells, or are text like any other
    #[arg(long, value_name = "enclose|text", value_parser = one_of::<Quotes>(&["enclose", "text"]), hide_possible_values = true, help_heading = "Inputs")]
    quotes: Option<Quotes>,
    /// What separates a table's cells, such as ';' or tab
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Inputs")]
    separator: Option<u8>,
}

impl TableFlags {
    pub fn options(&self) -> TableOptions {
        let Self { decimal, header, quotes, separator, .. } = *self;
        TableOptions { column: self.column.clone(), decimal, header, quotes, separator }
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

fn declaration(text: &str) -> Result<(String, ColumnType), String> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(name, kind)| Some((name.trim().into(), kind.trim().parse().ok()?)));
    parsed.ok_or_else(|| "expected a column, `=`, and text, integer, float or boolean".into())
}

fn separator(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected `tab` or one ASCII character".into()),
    }
}
