//! Says where a table may not have been read as its author meant.

use std::sync::Arc;

use tracing::{info, warn};

use super::column::{ColumnSummary, ExampleCell, TypedColumn};
use super::layout::TableLayout;
use super::number::Decimal;
use super::options::TableOptions;
use crate::input::error::quote;

pub fn about_the_layout(input: &str, layout: &TableLayout, usual_separator: u8) {
    if layout.is_below_title {
        let line = layout.header_line;
        info!(
            "{input}: the header is taken to be line {line}, and what is above it is skipped; `--header` chooses another"
        );
    }
    if layout.has_row_names {
        info!("{input}: the header is one cell short, so each row's first cell is `column_1`");
    }
    if usual_separator == b'\t' && layout.separator != b'\t' && layout.is_separator_guessed {
        let separator = char::from(layout.separator);
        info!("{input} is split at `{separator}`; `--separator tab` would leave it whole");
    }
}

pub fn is_total(label: &str) -> bool {
    ["total", "totals", "grand total", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word))
}

/// Says that the row on a line, if there is one, may be something else.
pub fn about_a_row(input: &str, line: Option<u64>, what: &str) {
    if let Some(line) = line {
        warn!(
            "{input}: line {line} looks like {what}, and is read as a row; delete it if it is no data"
        );
    }
}

pub fn about_declarations(input: &str, names: &[Arc<str>], options: &TableOptions) {
    for (declared, _) in &options.column {
        if !names.contains(&declared.as_str().into()) {
            warn!("{input} has no column `{declared}` for `--column`; it has {}", names.join(", "));
        }
    }
}

/// Says why a column that looks like numbers is text.
pub fn about_a_text_column(input: &str, column: &TypedColumn, summary: &ColumnSummary) {
    let name = &column.name;
    let input = summary.outlier().or(summary.amount()).map_or(input, |example| &example.file);
    let why = if let Some(ExampleCell { line, cell, .. }) = summary.outlier() {
        format!("line {line} has {} among its numbers; correct that cell", quote(cell))
    } else if let Some(ExampleCell { line, cell, .. }) = summary.amount() {
        let cell = quote(cell);
        format!("its cells have signs, as {cell} in line {line}; save them as plain numbers")
    } else if summary.decimal() == Some(Decimal::Comma) && column.decimal == Decimal::Comma {
        format!("it has commas, and another has decimal points; add `--column '{name}=float'`")
    } else {
        return;
    };
    warn!(
        "{input}: column `{name}` is read as text, because {why}, or confirm with `--column '{name}=text'`"
    );
}
