//! Judges from a table's first rows what separates its cells, and whether a title is above its header.

use std::collections::HashSet;

use super::cells::Cells;
use super::number::{is_missing, is_number, is_year};
use crate::input::cursor::TextPosition;

/// The separators that are tried. Of two that fit equally well the earlier wins, because it is less
/// likely to be part of a cell.
pub const SEPARATORS: [u8; 4] = *b"\t;,|";

/// A row, and the position after it.
pub type SampleRow = (Cells, TextPosition);

/// The separator that fits best, if any does. A TSV file keeps its tabs unless another splits its first row.
pub fn separator(usual: u8, mut sample: impl FnMut(u8) -> Option<Vec<SampleRow>>) -> Option<u8> {
    let (mut best, mut after_row_names) = ((None, usual), None);
    for separator in SEPARATORS {
        let Some(rows) = sample(separator) else { continue };
        let is_allowed = usual == b',' || separator == usual;
        let fit = fit(&rows);
        if (is_allowed || best.0.is_none() && header(&rows) == 0) && fit > best.0 {
            best = (fit, separator);
        }
        if is_allowed && may_have_row_names(&rows) {
            after_row_names.get_or_insert(separator);
        }
    }
    // Spaces are the default of R, which also puts quotes around every name.
    let is_quoted = |(row, _): &SampleRow| row.has_quotes && !row.has_loose_quotes;
    let is_from_r = |rows: Vec<SampleRow>| {
        rows.iter().all(is_quoted) && rows.iter().any(|(row, _)| row.len() > 1)
    };
    let space = || sample(b' ').is_some_and(is_from_r).then_some(b' ');
    best.0.map(|_| best.1).or_else(space).or(after_row_names)
}

/// How well a separator makes a table. Earlier fields count for more.
#[derive(PartialEq, PartialOrd)]
struct SeparatorFit {
    /// Whether there is no title, and every row is tidy.
    is_perfect: bool,
    /// The rows that are split, and have no value past the header's last cell.
    fitting: usize,
    /// Those of them that have their quotes in place.
    tidy: usize,
    /// Those of them that are just as wide as the header.
    even: usize,
}

/// How well the rows make a table, or nothing if they have only one column.
fn fit(rows: &[SampleRow]) -> Option<SeparatorFit> {
    let table = &rows[header(rows)..];
    let width = table.first()?.0.len();
    let fitting = table.iter().map(|(cells, _)| cells);
    let fitting = fitting.filter(|row| row.len() > 1 && row.iter().skip(width).all(str::is_empty));
    let tidy = fitting.clone().filter(|row| !row.has_loose_quotes).count();
    let even = fitting.clone().filter(|row| row.len() == width).count();
    let is_split = table.len() == 1 || table[1..].iter().any(|(row, _)| row.len() > 1);
    let fit = SeparatorFit { is_perfect: tidy == rows.len(), fitting: fitting.count(), tidy, even };
    (width > 1 && is_split).then_some(fit)
}

/// Whether these are a lone cell and a row that has a separator. Only a third row can settle that.
pub fn may_be_title_and_header(rows: &[SampleRow]) -> bool {
    let [(first, _), (second, _)] = rows else { return false };
    let has_separator = second.get(0).bytes().any(|byte| SEPARATORS.contains(&byte));
    first.len() == 1 && (second.len() > 1 || has_separator)
}

/// Whether the rows are as R writes them: each starts with a name of its own, which has no header.
pub fn may_have_row_names(rows: &[SampleRow]) -> bool {
    let [(header, _), below @ ..] = rows else { return false };
    let mut names = HashSet::new();
    let is_named = |(row, _): &SampleRow| row.len() == header.len() + 1 && !row.is_spaced;
    !header.is_spaced
        && below.iter().all(|row| is_named(row) && names.insert(row.0.get(0)))
        && below.iter().any(|(row, _)| !row.get(header.len()).is_empty())
}

/// Which row is the header: the first, unless what is above a later one can only be a title.
pub fn header(rows: &[SampleRow]) -> usize {
    (1..rows.len()).rfind(|&at| is_below_title(rows, at)).unwrap_or(0)
}

/// Whether row `at` looks like a header, and all the rows above it like a title.
fn is_below_title(rows: &[SampleRow], at: usize) -> bool {
    let (above, (cells, _), below) = (&rows[..at], &rows[at], &rows[at + 1..]);
    let is_apart = is_apart(rows, at);
    let has_years = is_apart || cells.iter().filter(|cell| is_year(cell)).count() > 1;
    let is_name = |cell| !is_missing(cell) && (!is_number(cell) || has_years && is_year(cell));
    let fullest_above = above.iter().map(|(row, _)| row.filled()).max().unwrap_or(0);
    let is_lone = above.iter().all(|(row, _)| row.filled() == 1 && !is_number(row.get(0)));
    if !cells.iter().all(|cell| cell.is_empty() || is_name(cell) || is_apart && is_lone) {
        return false;
    }
    let heads_numbers = (0..cells.len()).any(|column| {
        let values = below.iter().map(|(row, _)| row.get(column));
        let mut values = values.filter(|cell| !is_missing(cell)).peekable();
        is_name(cells.get(column)) && values.peek().is_some() && values.all(is_number)
    });
    // Otherwise this is a row with a remark beside it, or with a separator in one of its cells.
    let size = if is_apart { Cells::len } else { Cells::filled };
    let fuller_below = below.iter().filter(|(row, _)| size(row) > fullest_above).count();
    if cells.filled() <= fullest_above || 2 * fuller_below < below.len() {
        return is_lone && is_apart && heads_numbers && cells.len() == 1;
    }
    // A spreadsheet puts quotes around a comment that holds the separator.
    if is_apart || is_lone && above.iter().all(|(row, _)| row.get(0).starts_with("# ")) {
        return is_lone || heads_numbers;
    }
    if may_have_row_names(rows) {
        return is_lone && heads_numbers && !above[0].0.has_quotes;
    }
    let is_narrower = above.iter().all(|(row, _)| row.len() < cells.len());
    let is_sparse =
        above.iter().all(|(row, _)| !row.get(0).is_empty()) && 2 * fullest_above <= cells.filled();
    // Words that are split at these marks may as well be one column of sentences or lists.
    let is_prose = cells.is_spaced || b";|".contains(&cells.separator);
    let is_words = is_lone && is_sparse && cells.filled() > 2 && !is_prose && !below.is_empty();
    heads_numbers && (is_narrower || is_sparse) || is_words
}

/// Whether a blank line is above a row.
pub fn is_apart(rows: &[SampleRow], at: usize) -> bool {
    rows[at].0.line > rows[at - 1].1.line()
}
