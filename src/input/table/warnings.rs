//! Says where a table may not have been read as its author meant.

use std::sync::Arc;

use tracing::warn;

use super::Options;
use super::column::{Column, Survey, Type};
use super::guess::is_year;
use super::layout::Layout;
use super::number::{Decimal, is_number};
use crate::input::quote;

pub fn about_the_header(
    input: &str,
    layout: &Layout,
    names: &[Arc<str>],
    surveys: &[Survey],
    options: &Options,
) {
    for (declared, _) in &options.column {
        if !names.contains(&declared.as_str().into()) {
            warn!("{input} has no column `{declared}` for `--column`; it has {}", names.join(", "));
        }
    }
    let holds_numbers = |survey: &Survey| {
        let kind = survey.kind(survey.decimal().unwrap_or(Decimal::Point));
        matches!(kind, Some(Type::Integer | Type::Float))
    };
    let above_numbers = layout.header.iter().zip(surveys).filter(|(_, it)| holds_numbers(it));
    let above_numbers: Vec<&String> = above_numbers.map(|(header, _)| header).collect();
    if let Some(first) = above_numbers.first()
        && above_numbers.iter().all(|header| is_number(header) && !is_year(header))
        && options.header.is_none()
    {
        warn!(
            "{input}: the row taken for the header has {} above a column of numbers; \
             add `--header 0` if the table has no header, or confirm its line with `--header`",
            quote(first)
        );
    }
}

/// Says why a column that looks like numbers is text.
pub fn about_a_text_column(input: &str, column: &Column, survey: &Survey) {
    let name = &column.name;
    let why = if let Some((line, cell)) = survey.outlier() {
        format!("line {line} has {} among its numbers; correct that cell", quote(cell))
    } else if let Some((line, cell)) = survey.amount() {
        format!(
            "its cells have signs, as {} in line {line}; save them as plain numbers",
            quote(cell)
        )
    } else if survey.decimal() == Some(Decimal::Comma) && column.decimal == Decimal::Comma {
        format!("it has commas, and another has decimal points; add `--column '{name}=float'`")
    } else {
        return;
    };
    warn!(
        "{input}: column `{name}` is read as text, because {why}, or confirm with `--column '{name}=text'`"
    );
}
