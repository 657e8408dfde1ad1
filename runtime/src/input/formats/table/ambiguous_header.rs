//! Refuses a table whose first rows show that the first of them may not be its header.

use super::cells::Cells;
use super::guess::{SampleRow, is_apart, may_have_row_names};
use super::number::{is_date, is_missing, is_number, is_quantity, is_year};
use crate::input::error::ReadError;

/// Checks that the first of `rows`, which must exist, is clearly the header.
pub fn check_header(rows: &[SampleRow]) -> Result<(), ReadError> {
    let (header, line) = (&rows[0].0, rows[0].0.line);
    if header.iter().all(is_number) {
        let why = format!(
            "the header holds only numbers; add `--header 0` if the table has none, or else `--header {line}`"
        );
        return Err(ReadError::At(line, why));
    }
    if may_have_row_names(rows) {
        let next = rows[1].0.line;
        let may_be_whole = header.len() == 1 && header.separator != b'\t';
        let one_column = if may_be_whole { ", or `--separator tab` for one column" } else { "" };
        let why = format!(
            "each row has one cell that is under no header; add `--header {line}` if the rows start with their names, \
             as R writes them, or `--header {next}` if this is the header{one_column}"
        );
        return Err(ReadError::At(next, why));
    }
    let later = below_sentences(rows).or(below_a_stray_number(rows)).or(row_of_periods(rows));
    later.map_or(Ok(()), |later| Err(may_be_header("a title", line, later.line)))
}

/// The error for a line that is either `other` or the header, which would then be on line `next`.
pub fn may_be_header(other: &str, line: u64, next: u64) -> ReadError {
    let fix = format!("add `--header {line}` if it is the header, or else `--header {next}`");
    ReadError::At(line, format!("this may be {other} or the header; {fix}"))
}

/// A row of words below the only rows that have spaces after their separators.
fn below_sentences(rows: &[SampleRow]) -> Option<&Cells> {
    let at = rows.iter().take_while(|(row, _)| row.is_spaced).count();
    let [(header, _), below @ ..] = &rows[at..] else { return None };
    let is_table = !below.is_empty() && below.iter().all(|(row, _)| !row.is_spaced);
    // One such line may as well be a header that was typed by hand.
    let has_phrase = rows[0].0.iter().any(|cell| cell.contains(' '));
    let is_below_titles = at > 1 || at == 1 && (has_phrase || is_apart(rows, at));
    (is_below_titles && is_table && !header.iter().any(is_number)).then_some(header)
}

/// The second row of a table of words, if the first has one number, as in `Report,2024`.
fn below_a_stray_number(rows: &[SampleRow]) -> Option<&Cells> {
    let numbers = |(row, _): &SampleRow| row.iter().filter(|cell| is_number(cell)).count();
    let is_words = rows.len() > 2 && rows[1..].iter().all(|row| numbers(row) == 0);
    (is_words && numbers(&rows[0]) == 1).then(|| &rows[1].0)
}

/// A later row that has a date, or two years in succession, above numbers of another kind.
fn row_of_periods(rows: &[SampleRow]) -> Option<&Cells> {
    let is_period = |at: usize, column: usize| {
        let (cell, next) = (rows[at].0.get(column), rows[at].0.get(column + 1));
        let year = |cell: &str| cell.parse::<i32>().ok().filter(|_| is_year(cell));
        is_date(cell) || year(cell).zip(year(next)).is_some_and(|(one, two)| one.abs_diff(two) == 1)
    };
    let heads_numbers = |at: usize, column: usize| {
        let mut below = rows[at + 1..].iter().map(|(row, _)| row.get(column));
        below.clone().any(is_number) && below.all(|cell| is_missing(cell) || is_quantity(cell))
    };
    let at =
        (1..rows.len()).find(|&at| rows[at].0.iter().any(|it| is_number(it) || is_date(it)))?;
    let mut columns = 0..rows[at].0.len();
    columns.any(|column| is_period(at, column) && heads_numbers(at, column)).then(|| &rows[at].0)
}
