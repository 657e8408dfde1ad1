//! Finds a table's separator and header in its first rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Options;
use super::cells::{Cells, Quotes};
use super::guess::{self, Row, is_all_numbers, may_be_one_column};
use crate::input::Fault;
use crate::input::text::{Place, Text};

/// How many rows are looked at.
const SAMPLE: usize = 32;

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
            let guessed =
                given.or_else(|| guess::separator(usual, |it| sample(it, options.quotes).ok()));
            // A stray quote must not hide the separator, under which it is then reported.
            let past_a_fault = |it| {
                sample(it, options.quotes).err().and_then(|_| sample(it, Some(Quotes::Text)).ok())
            };
            let separator =
                guessed.or_else(|| guess::separator(usual, past_a_fault)).unwrap_or(usual);
            let rows = sample(separator, options.quotes)?;
            let at = if options.header.is_some() { 0 } else { guess::header(&rows) };
            let is_unsure = at + 1 == rows.len()
                || options.header.is_none() && guess::may_be_title_and_header(&rows);
            if rows.len() >= least && is_unsure && options.header != Some(0) {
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
            if given.is_none() && may_be_one_column(&rows, at, separator) {
                let why = format!(
                    "this may be a header below a title, or a cell that holds `{}`; add `--header {}`, or `--separator tab` for one column",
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
) -> Result<Vec<Row>, Fault> {
    let (mut rows, mut cells) = (Vec::new(), Cells::new(quotes, true));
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
