//! Splits the rows of a table into cells.
//!
//! The `csv` crate will not do: it takes a quote after a space literally, and lets one that is
//! never closed swallow the rest of the file in silence.

use std::ops::Range;

use crate::input::cursor::{TextCursor, check_length};
use crate::input::error::ReadError;

const MAX_COLUMNS: usize = 1 << 16;
/// Much TSV is written without quoting, and then two stray quotes would hide the rows between them.
const MAY_HIDE_ROWS: &str = "a quote opens a cell with tabs and line ends, which may be rows; add \
                             `--quotes text` if no cell is quoted, or else `--quotes enclose`";
const UNCLOSED_QUOTE: &str = "a quote opens a cell and does not close it; write `\"\"` for a quote in a cell, \
                     or add `--quotes text` if no cell is quoted";
pub const BACKSLASHES: &str = "`\\\"` may end a cell or be a quote inside it, and neither fits the whole row; \
                           write `\"\"` for a quote in a cell, or add `--quotes enclose` if `\\` is only text";

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Quotes {
    /// They enclose cells.
    Enclose,
    /// They are text like any other.
    Text,
}

/// The cells of one row, and what was noticed while splitting it.
#[derive(Clone, Default)]
pub struct Cells {
    /// What the user says of quotes.
    quotes: Option<Quotes>,
    pub separator: u8,
    /// How many columns the table has, once that is known.
    width: Option<usize>,
    pub has_quotes: bool,
    /// Whether a quoted cell has a line end.
    pub has_lines: bool,
    /// Whether a backslash is before a quote in a quoted cell.
    has_backslash: bool,
    /// Whether text follows the closing quote of a cell.
    has_tail: bool,
    /// Whether a quote is inside a cell that it does not enclose, which suggests another separator.
    pub has_loose_quotes: bool,
    /// Whether a space follows a separator, as it does in prose.
    pub is_spaced: bool,
    /// Where the row starts.
    pub line: u64,
    text: String,
    /// The range of each cell in `text`, with and without the spaces inside its quotes.
    ranges: Vec<(Range<usize>, Range<usize>)>,
}

impl Cells {
    pub fn new(separator: u8, quotes: Option<Quotes>, width: Option<usize>) -> Self {
        Self { separator, quotes, width, ..Self::default() }
    }

    /// Reads the next row that is not blank, if there is one.
    pub fn read(&mut self, text: &mut TextCursor) -> Result<bool, ReadError> {
        while self.read_any(text)? {
            // In a table of one column, `""` is a row with a missing value.
            if self.ranges.iter().any(|(_, trimmed)| trimmed.start < trimmed.end)
                || self.has_quotes && self.len() == 1 && self.width.is_none_or(|width| width == 1)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reads the next row, blank or not. A backslash is text, as at the end of a Windows path.
    /// Only if that leaves the row's quotes out of place is `\"` a quote in a cell, as R writes it.
    fn read_any(&mut self, text: &mut TextCursor) -> Result<bool, ReadError> {
        let start = text.position();
        let plain = self.split(text, false);
        let is_faulty = matches!(plain, Err(ReadError::At(..)));
        if !self.has_backslash || self.quotes.is_some() || !is_faulty && !self.has_loose_quotes {
            return plain;
        }
        let (end, mut escaped) = (text.position(), self.clone());
        let plain_may_do = plain.is_ok() && !self.has_tail;
        text.go_to(start);
        let escaped_will_do = match escaped.split(text, true) {
            Err(ReadError::At(..)) => false,
            other => other? && !escaped.has_loose_quotes,
        };
        let fits = |row: &Self| row.width == Some(row.len());
        if escaped_will_do && (fits(&escaped) || !plain_may_do || !fits(self)) {
            *self = escaped;
        } else if plain_may_do {
            text.go_to(end);
        } else {
            return Err(ReadError::At(self.line, BACKSLASHES.into()));
        }
        Ok(true)
    }

    fn split(&mut self, text: &mut TextCursor, backslash_escapes: bool) -> Result<bool, ReadError> {
        self.text.clear();
        self.ranges.clear();
        self.line = text.position().line();
        (self.has_quotes, self.has_loose_quotes, self.is_spaced) = (false, false, false);
        (self.has_lines, self.has_backslash, self.has_tail) = (false, false, false);
        let Some(mut rest) = text.line()? else { return Ok(false) };
        let may_have_quotes = memchr::memchr(b'"', rest.as_bytes()).is_some();
        let is_uncertain = self.separator == b'\t' && self.quotes.is_none();
        loop {
            let (start, mut is_quoted, mut has_lines) = (self.text.len(), false, false);
            if may_have_quotes
                && let Some(inside) = rest.trim_start_matches(' ').strip_prefix('"')
                && self.quotes != Some(Quotes::Text)
            {
                (rest, is_quoted, self.has_quotes) = (inside, true, true);
                loop {
                    let Some((part, after)) = rest.split_once('"') else {
                        self.text.push_str(rest);
                        self.text.push_str(text.line_end()?);
                        check_length(self.text.len(), self.line)?;
                        rest = text
                            .line()?
                            .ok_or_else(|| ReadError::At(self.line, UNCLOSED_QUOTE.into()))?;
                        (has_lines, self.has_lines) = (true, true);
                        continue;
                    };
                    self.text.push_str(part);
                    self.has_backslash |= part.ends_with('\\');
                    rest = after;
                    if backslash_escapes && part.ends_with('\\') {
                        self.text.pop();
                    } else if let Some(after) = rest.strip_prefix('"') {
                        rest = after;
                    } else {
                        break;
                    }
                    self.text.push('"');
                }
                if is_uncertain && has_lines && self.text[start..].contains('\t') {
                    return Err(ReadError::At(self.line, MAY_HIDE_ROWS.into()));
                }
            }
            let end = rest.bytes().position(|byte| byte == self.separator);
            let bare = &rest[..end.unwrap_or(rest.len())];
            self.is_spaced |= !self.ranges.is_empty() && bare.starts_with(' ');
            self.has_loose_quotes |= may_have_quotes && bare.contains('"');
            if is_quoted && !bare.trim().is_empty() {
                (self.has_loose_quotes, self.has_tail) = (true, true);
                if has_lines {
                    return Err(ReadError::At(self.line, UNCLOSED_QUOTE.into()));
                }
                // The quotes are part of the text, as in: "Stop," she said
                self.text.insert(start, '"');
                self.text.extend(["\"", bare.trim_end()]);
            } else {
                self.text.push_str(bare.trim());
            }
            self.end_cell(start, is_quoted)?;
            let Some(end) = end else { return Ok(true) };
            rest = &rest[end + 1..];
        }
    }

    fn end_cell(&mut self, start: usize, is_quoted: bool) -> Result<(), ReadError> {
        let exact = start..self.text.len();
        let mut trimmed = exact.clone();
        if is_quoted {
            trimmed.start = exact.end - self.text[start..].trim_start().len();
            trimmed.end = trimmed.start + self.text[start..].trim().len();
        }
        self.ranges.push((exact, trimmed));
        if self.len() > MAX_COLUMNS {
            let why = format!("the row has more than the limit of {MAX_COLUMNS} cells");
            return Err(ReadError::At(self.line, why));
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Whether the row ends at a `\"` that could also be a quote inside a cell of several lines.
    pub fn may_continue(&self) -> bool {
        self.has_backslash && self.quotes.is_none() && self.text.ends_with('\\')
    }

    /// How many cells are not empty.
    pub fn filled(&self) -> usize {
        self.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// A cell without the spaces around it. One past the end of the row is empty.
    pub fn get(&self, column: usize) -> &str {
        self.ranges.get(column).map_or("", |(_, trimmed)| &self.text[trimmed.clone()])
    }

    /// A cell with any spaces that were inside its quotes.
    pub fn exact(&self, column: usize) -> &str {
        self.ranges.get(column).map_or("", |(exact, _)| &self.text[exact.clone()])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }
}
