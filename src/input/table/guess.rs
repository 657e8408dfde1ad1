//! Judges from a table's first rows what separates its cells, and which row is its header.

use super::cells::Cells;
use super::number::{is_missing, is_number};
use crate::input::text::Place;

/// Of two that fit equally well, the earlier is less likely to be part of a cell.
const SEPARATORS: [u8; 4] = *b"\t;,|";

/// A row, and the place after it.
pub type Row = (Cells, Place);

/// The separator that fits best, if any does. A TSV file keeps its tabs unless another splits its first row.
pub fn separator(usual: u8, mut sample: impl FnMut(u8) -> Option<Vec<Row>>) -> Option<u8> {
    let mut best = (None, usual);
    for separator in SEPARATORS {
        let Some(rows) = sample(separator) else { continue };
        let may_be = usual == b',' || separator == usual || best.0.is_none() && header(&rows) == 0;
        let fit = fit(&rows);
        if may_be && fit > best.0 {
            best = (fit, separator);
        }
    }
    best.0.map(|_| best.1)
}

/// How well a separator makes a table. Earlier fields count for more.
#[derive(PartialEq, PartialOrd)]
struct Fit {
    /// Whether there is no title, and every row is tidy.
    is_perfect: bool,
    /// The rows that are split, and have no value past the header's last cell.
    fitting: usize,
    /// Those of them that have their quotes in place.
    tidy: usize,
    /// Those of them that are just as wide as the header.
    even: usize,
}

/// Nothing, unless it makes several columns.
fn fit(rows: &[Row]) -> Option<Fit> {
    let table = &rows[header(rows)..];
    let width = table.first()?.0.len();
    let fitting = table.iter().map(|(cells, _)| cells);
    let fitting = fitting.filter(|row| row.len() > 1 && row.iter().skip(width).all(str::is_empty));
    let tidy = fitting.clone().filter(|row| !row.has_loose_quotes).count();
    let even = fitting.clone().filter(|row| row.len() == width).count();
    let is_split = table.len() == 1 || table[1..].iter().any(|(row, _)| row.len() > 1);
    let fit = Fit { is_perfect: tidy == rows.len(), fitting: fitting.count(), tidy, even };
    (width > 1 && is_split).then_some(fit)
}

/// Whether these are a lone cell and a row that has a separator. Only a third row can settle that.
pub fn may_be_title_and_header(rows: &[Row]) -> bool {
    let [(first, _), (second, _)] = rows else { return false };
    let has_separator = second.get(0).bytes().any(|byte| SEPARATORS.contains(&byte));
    first.len() == 1 && (second.len() > 1 || has_separator)
}

/// Whether the table is all words, and what is above its header could as well be rows of one column.
pub fn may_be_one_column(rows: &[Row], at: usize, separator: u8) -> bool {
    // Such a file would have quotes around its commas, unless its separator is another.
    let is_in_prose = b";|".contains(&separator) || rows[at].0.is_spaced;
    at > 0
        && is_in_prose
        && rows[..at].iter().all(|(row, _)| row.len() == 1 && !row.get(0).starts_with('#'))
        && rows[at].0.line == rows[at - 1].1.line()
        && !rows[at..].iter().any(|(row, _)| row.iter().any(is_number))
}

/// Which row is the header: the first, unless what is above a later one looks like a title.
pub fn header(rows: &[Row]) -> usize {
    (1..rows.len()).rfind(|&at| is_below_title(rows, at)).unwrap_or(0)
}

fn is_below_title(rows: &[Row], at: usize) -> bool {
    let ((cells, _), below) = (&rows[at], &rows[at + 1..]);
    let all_above = |test: &dyn Fn(&Cells) -> bool| rows[..at].iter().all(|(row, _)| test(row));
    let filled = Cells::filled;
    let has_number = |row: &Cells| row.iter().any(is_number);
    let is_comment = |row: &Cells| row.get(0).starts_with("# ") && row.get(0).contains(':');

    let is_fullest = all_above(&|row| filled(row) < filled(cells));
    let is_apart = cells.line > rows[at - 1].1.line();
    let is_words =
        cells.iter().all(|cell| cell.is_empty() || !is_number(cell) && !is_missing(cell));
    let widest_above = rows[..at].iter().map(|(row, _)| filled(row)).max().unwrap_or(0);
    // Otherwise this is a row with a remark beside it, or with a separator in one of its cells.
    let is_table = 2 * below.iter().filter(|(row, _)| filled(row) > widest_above).count()
        >= below.len().max(1);
    let heads_numbers = is_words && below.first().is_some_and(|(next, _)| has_number(next));
    if all_above(&is_comment) {
        return !is_comment(cells);
    }
    if all_above(&|row| filled(row) == 1 && !row.get(0).is_empty() && !has_number(row)) {
        let is_years = cells.iter().filter(|cell| is_year(cell)).count() > 1;
        let is_header = !is_all_numbers(cells) && (is_apart || is_table && (is_words || is_years));
        return is_fullest && is_header || is_apart && heads_numbers;
    }
    let is_wider = all_above(&|row| row.len() < cells.len());
    // A header that starts with an empty cell is above a column of row names.
    let is_notes = all_above(&|row| !has_number(row) && !row.get(0).is_empty());
    is_fullest && heads_numbers && (is_apart || is_table && (is_wider || is_notes))
}

pub fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year| (1900..2100).contains(&year))
}

pub fn is_all_numbers(cells: &Cells) -> bool {
    cells.iter().all(is_number)
}
