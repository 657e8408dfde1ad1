//! Finds a table's separator and header in its first rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Options;
use super::cells::{Cells, Quotes};
use super::number::{Decimal, Number, is_missing};
use crate::input::Fault;
use crate::input::text::{Place, Text};

/// How many rows are looked at.
const SAMPLE: usize = 32;
/// Of two that fit equally well, the earlier is less likely to be part of a cell.
const SEPARATORS: [u8; 4] = *b"\t;,|";

pub struct Layout {
    pub separator: u8,
    quotes: Option<Quotes>,
    /// Empty cells, if there is no header.
    pub header: Vec<String>,
    /// The line of a header that was found below a title.
    pub below_title: Option<u64>,
    pub first_row: Place,
}

impl Layout {
    /// From a pipe it reads the first row, and no more that it would have to wait for. The `usual`
    /// separator is the one that the format is named for.
    pub fn find(text: &mut Text, usual: u8, options: &Options) -> Result<Self, Fault> {
        let start = text.place();
        let hint = text.line()?.and_then(|line| match line.trim_matches('"').as_bytes() {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..]
                if separator.is_ascii() && !separator.is_ascii_alphanumeric() =>
            {
                Some(*separator)
            }
            _ => None,
        });
        if hint.is_none() {
            text.go_to(start);
        }
        while text.place().line() < options.header.unwrap_or(0) && text.line()?.is_some() {}
        let (start, given) = (text.place(), options.separator.or(hint));
        let mut least = if options.header == Some(0) { 1 } else { 2 };
        loop {
            let mut sample = |separator, quotes| sample(text, start, separator, quotes, least);
            // A stray quote must not hide the separator, under which it is then reported.
            let lenient =
                |it| sample(it, options.quotes).or_else(|_| sample(it, Some(Quotes::Text))).ok();
            let separator = given.unwrap_or_else(|| guess(usual, lenient));
            let rows = sample(separator, options.quotes)?;
            let at = if options.header.is_some() { 0 } else { header(&rows) };
            if rows.len() >= least && at + 1 == rows.len() && options.header != Some(0) {
                least = rows.len() + 1;
                continue;
            }
            let mut layout = Self {
                separator,
                quotes: options.quotes,
                header: Vec::new(),
                below_title: None,
                first_row: start,
            };
            let Some((cells, end)) = rows.get(at) else {
                return match options.header {
                    Some(line @ 2..) => Err(Fault::At(
                        line,
                        "the table ends before the header that `--header` names".into(),
                    )),
                    _ => Ok(layout),
                };
            };
            if given.is_none() && b";|".contains(&separator) && may_be_one_column(&rows, at) {
                let why = format!(
                    "this may be a header below a title, or a cell that holds `{}`; add `--header {}`, or `--separator ,` for one column",
                    char::from(separator),
                    cells.line
                );
                return Err(Fault::At(cells.line, why));
            }
            if options.header == Some(0) {
                layout.header = vec![String::new(); cells.len()];
            } else if options.header.is_none() && is_all_numbers(cells) {
                let why = "the header holds only numbers; add `--header 0` if the table has none, \
                           or give its line, as in `--header 1`";
                return Err(Fault::At(cells.line, why.into()));
            } else {
                layout.header = cells.iter().map(String::from).collect();
                (layout.below_title, layout.first_row) = ((at > 0).then_some(cells.line), *end);
            }
            return Ok(layout);
        }
    }

    /// What reads the rows below the header.
    pub fn cells(&self) -> Cells {
        Cells::new(self.quotes, self.header.len() == 1)
    }

    /// A name for each column, and no two alike.
    pub fn names(&self) -> Vec<Arc<str>> {
        let written: HashSet<&str> = self.header.iter().map(String::as_str).collect();
        let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
        let name = |(column, header): (usize, &String)| {
            let stem =
                if header.is_empty() { format!("column_{}", column + 1) } else { header.clone() };
            let (mut name, copy) = (stem.clone(), copies.entry(stem.clone()).or_insert(1));
            while name != *header && written.contains(&*name) || !taken.insert(name.clone()) {
                *copy += 1;
                name = format!("{stem}_{copy}");
            }
            name.into()
        };
        self.header.iter().enumerate().map(name).collect()
    }
}

/// The first rows, each with the place after it. It waits only for the `least` that it needs.
fn sample(
    text: &mut Text,
    start: Place,
    separator: u8,
    quotes: Option<Quotes>,
    least: usize,
) -> Result<Vec<(Cells, Place)>, Fault> {
    let (mut rows, mut cells) = (Vec::new(), Cells::new(quotes, false));
    text.go_to(start);
    while rows.len() < SAMPLE.max(least) {
        text.may_wait = rows.len() < least;
        match cells.read(text, separator) {
            Ok(true) => rows.push((cells.clone(), text.place())),
            Err(fault) if text.may_wait => return Err(fault),
            _ => break,
        }
    }
    Ok(rows)
}

/// The separator that fits best. A TSV file keeps its tabs unless another splits its first row.
fn guess(usual: u8, mut sample: impl FnMut(u8) -> Option<Vec<(Cells, Place)>>) -> u8 {
    let mut best = (0, usual);
    for separator in SEPARATORS {
        let Some(rows) = sample(separator) else { continue };
        let may_be = usual == b',' || separator == usual || best.0 == 0 && header(&rows) == 0;
        if may_be && fit(&rows) > best.0 {
            best = (fit(&rows), separator);
        }
    }
    best.1
}

/// Whether all is words, and what is above the header could as well be rows.
fn may_be_one_column(rows: &[(Cells, Place)], at: usize) -> bool {
    at > 0
        && rows[..at].iter().all(|(row, _)| row.len() == 1 && !row.get(0).starts_with('#'))
        && rows[at].0.line == rows[at - 1].1.line()
        && !rows[at..].iter().any(|(row, _)| row.iter().any(is_number))
}

/// How many rows have as many cells as the header, if this makes a table of several columns.
fn fit(rows: &[(Cells, Place)]) -> usize {
    let at = header(rows);
    let width = rows.get(at).map_or(0, |(cells, _)| cells.len());
    let alike = rows[at..].iter().filter(|(cells, _)| cells.len() == width).count();
    if width > 1 { alike } else { 0 }
}

/// Which row is the header: the first, unless what is above a later one looks like a title.
fn header(rows: &[(Cells, Place)]) -> usize {
    (1..rows.len()).rfind(|&at| is_below_title(rows, at)).unwrap_or(0)
}

fn is_below_title(rows: &[(Cells, Place)], at: usize) -> bool {
    let ((cells, _), below) = (&rows[at], &rows[at + 1..]);
    let all_above = |test: &dyn Fn(&Cells) -> bool| rows[..at].iter().all(|(row, _)| test(row));
    let filled = |row: &Cells| row.iter().filter(|cell| !cell.is_empty()).count();
    let has_number = |row: &Cells| row.iter().any(is_number);
    let is_comment = |row: &Cells| row.get(0).starts_with("# ") && row.get(0).contains(':');

    let is_fullest = all_above(&|row| filled(row) < filled(cells));
    let is_apart = cells.line > rows[at - 1].1.line();
    let is_words =
        cells.iter().all(|cell| cell.is_empty() || !is_number(cell) && !is_missing(cell));
    let heads_numbers = is_words && below.first().is_some_and(|(next, _)| has_number(next));
    if all_above(&is_comment) {
        return !is_comment(cells);
    }
    if all_above(&|row| filled(row) == 1 && !row.get(0).is_empty() && !has_number(row)) {
        // Otherwise this is one column, with a separator in one of its cells.
        let is_table =
            2 * below.iter().filter(|(row, _)| row.len() > 1).count() >= below.len().max(1);

        let is_years = cells.iter().filter(|cell| is_year(cell)).count() > 1;
        let is_header = !is_all_numbers(cells) && (is_apart || is_table && (is_words || is_years));
        return is_fullest && is_header || is_apart && heads_numbers;
    }
    let is_wider = all_above(&|row| row.len() < cells.len());
    is_fullest && heads_numbers && (is_apart || is_wider || all_above(&|row| !has_number(row)))
}

pub fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year| (1900..2100).contains(&year))
}

pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&decimal| Number::read(cell, decimal).is_some())
}

fn is_all_numbers(cells: &Cells) -> bool {
    cells.iter().all(is_number)
}
