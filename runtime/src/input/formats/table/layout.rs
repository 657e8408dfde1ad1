//! Finds a table's separator and header in its first rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::ambiguous_header::check_header;
use super::cells::{Cells, Quotes};
use super::comments::Comments;
use super::guess::{self, SampleRow};
use super::options::TableOptions;
use crate::input::cursor::{TextCursor, TextPosition};
use crate::input::error::{ReadError, quote};

/// How many rows are looked at.
const SAMPLE: usize = 32;

pub struct TableLayout {
    pub separator: u8,
    pub is_separator_guessed: bool,
    quotes: Option<Quotes>,
    /// Empty cells, if there is no header.
    pub header: Vec<String>,
    pub header_line: u64,
    /// Whether the header was found below a title or comments.
    pub is_below_title: bool,
    /// Whether the file has no header cell for the first cell of its rows.
    pub has_row_names: bool,
    pub first_row: TextPosition,
}

impl TableLayout {
    /// Finds the layout from the first rows. On a pipe it waits only for the rows that it needs.
    /// The `usual` separator is the one that the format is named for.
    pub fn find(
        text: &mut TextCursor,
        usual: u8,
        options: &TableOptions,
    ) -> Result<Self, ReadError> {
        text.may_wait = true;
        let hint = separator_line(text)?;
        let given = options.separator.or(hint);
        let (first_line, last_line) = options.header.unwrap_or_default();
        let comments = if options.header.is_none() { Comments::skip(text)? } else { None };
        skip_to_line(first_line, text)?;
        let start = text.position();
        let (mut separator, mut rows) = first_rows(text, start, usual, given, options)?;
        let mut at = if options.header.is_some() { 0 } else { guess::header(&rows) };
        let mut is_below_title = at > 0 || comments.is_some();
        if let Some(comments) = comments
            && at == 0
            && comments.end_with_header(rows.first().map(|(cells, _)| cells), text)?
        {
            (separator, rows) = first_rows(text, comments.last, usual, given, options)?;
            (at, is_below_title) = (0, comments.last.line() > 1);
        }
        let rows = &rows[at..];
        let mut layout = Self {
            separator,
            is_separator_guessed: given.is_none(),
            quotes: options.quotes,
            header: Vec::new(),
            header_line: first_line,
            is_below_title,
            has_row_names: false,
            first_row: start,
        };
        let Some((cells, end)) = rows.first() else {
            let why = "the table ends before the header that `--header` names";
            return if first_line > 1 {
                Err(ReadError::At(first_line, why.into()))
            } else {
                Ok(layout)
            };
        };
        if options.header == Some((0, 0)) {
            layout.header = vec![String::new(); cells.len()];
            return Ok(layout);
        } else if options.header.is_none() {
            check_header(rows)?;
        }
        layout.has_row_names = guess::may_have_row_names(rows);
        layout.header.extend(layout.has_row_names.then(String::new));
        layout.header.extend(cells.iter().map(String::from));
        text.go_to(*end);
        skip_to_line(last_line.saturating_add(1), text)?;
        (layout.header_line, layout.first_row) = (cells.line, text.position());
        Ok(layout)
    }

    /// What [`Self::read_row`] reads into.
    pub fn cells(&self) -> Cells {
        Cells::new(self.separator, self.quotes, Some(self.header.len()))
    }

    /// Reads the next row below the header, if there is one, and checks that it fits.
    pub fn read_row(&self, cells: &mut Cells, text: &mut TextCursor) -> Result<bool, ReadError> {
        if !cells.read(text)? {
            return Ok(false);
        }
        let width = self.header.len();
        if width > 1 && cells.len() == 1 && cells.get(0) == "```" {
            let why = "this ends a Markdown code block; keep only the table in the file";
            return Err(ReadError::At(cells.line, why.into()));
        } else if cells.len() > width
            && let Some(cell) = cells.iter().skip(width).find(|cell| !cell.is_empty())
        {
            return Err(self.under_no_header(cell, cells.line));
        } else if self.has_row_names && cells.len() < width {
            let why = "the rows above have one cell more than the header, and this one has not; \
                       give every column a header, or quote the cells that hold the separator";
            return Err(ReadError::At(cells.line, why.into()));
        }
        Ok(true)
    }

    pub fn under_no_header(&self, cell: &str, line: u64) -> ReadError {
        let separator = match self.header.len() {
            1 if self.separator != b'\t' => "`--separator tab` for one column",
            _ => "`--separator` if another mark separates the cells",
        };
        let why = format!(
            "{} is under no header; quote a cell that holds the separator, \
             or add `--header {line}` if this is the header, or {separator}",
            quote(cell)
        );
        ReadError::At(line, why)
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

/// Moves past a first line such as `sep=;`, and gives its separator.
fn separator_line(text: &mut TextCursor) -> Result<Option<u8>, ReadError> {
    let start = text.position();
    if let Some(line) = text.line()?
        && let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, ..] =
            *line.trim_matches('"').as_bytes()
        && separator.is_ascii()
        && !separator.is_ascii_alphanumeric()
    {
        return Ok(Some(separator));
    }
    text.go_to(start);
    Ok(None)
}

fn skip_to_line(line: u64, text: &mut TextCursor) -> Result<(), ReadError> {
    text.may_wait = true;
    while text.position().line() < line && text.line()?.is_some() {}
    Ok(())
}

/// The separator, and enough of the rows from `start` to tell the header from a title.
fn first_rows(
    text: &mut TextCursor,
    start: TextPosition,
    usual: u8,
    given: Option<u8>,
    options: &TableOptions,
) -> Result<(u8, Vec<SampleRow>), ReadError> {
    let has_header = options.header != Some((0, 0));
    let mut least = if has_header { 2 } else { 1 };
    loop {
        let mut sample = |separator, quotes| sample(text, start, separator, quotes, least);
        let guessed =
            given.or_else(|| guess::separator(usual, |it| sample(it, options.quotes).ok()));
        // A stray quote must not hide the separator, under which it is then reported.
        let ignoring_quotes =
            |it| sample(it, options.quotes).err().and_then(|_| sample(it, Some(Quotes::Text)).ok());
        let separator =
            guessed.or_else(|| guess::separator(usual, ignoring_quotes)).unwrap_or(usual);
        let rows = sample(separator, options.quotes)?;
        let is_unsure = options.header.is_none()
            && (guess::header(&rows) + 1 == rows.len() || guess::may_be_title_and_header(&rows));
        if rows.len() < least || !is_unsure {
            return Ok((separator, rows));
        }
        least = rows.len() + 1;
    }
}

/// The first rows, each with the position after it. On a pipe it waits only for `least` rows.
fn sample(
    text: &mut TextCursor,
    start: TextPosition,
    separator: u8,
    quotes: Option<Quotes>,
    least: usize,
) -> Result<Vec<SampleRow>, ReadError> {
    let (mut rows, mut cells) = (Vec::new(), Cells::new(separator, quotes, None));
    text.go_to(start);
    while rows.len() < SAMPLE.max(least) {
        text.may_wait = rows.len() < least;
        match cells.read(text) {
            Ok(true) => rows.push((cells.clone(), text.position())),
            Err(error) if text.may_wait => return Err(error),
            _ => break,
        }
    }
    Ok(rows)
}
