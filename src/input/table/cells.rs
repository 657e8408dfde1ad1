//! Splits the rows of a table into cells.
//!
//! The `csv` crate will not do: it takes a quote after a space literally, and lets one that is
//! never closed swallow the rest of the file in silence.

use clap::ValueEnum;

use crate::input::Fault;
use crate::input::text::{Text, check_length};

const MAX_COLUMNS: usize = 1 << 16;
/// Much TSV is written without quoting, and then two stray quotes would hide the rows between them.
const SWALLOWS_ROWS: &str = "a quote opens a cell with tabs and line ends, which may be rows; add \
                             `--quotes text` if no cell is quoted, or else `--quotes enclose`";

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Quotes {
    Enclose,
    Text,
}

/// One row.
#[derive(Clone, Default)]
pub struct Cells {
    /// What the user says of quotes.
    quotes: Option<Quotes>,
    /// In a table of one column, `""` is a row with a missing value.
    may_be_one_column: bool,
    has_quotes: bool,
    /// Whether a quote is inside a cell that it does not enclose, which suggests another separator.
    pub has_loose_quotes: bool,
    /// Whether a space follows a separator, as it does in prose.
    pub is_spaced: bool,
    /// Where the row starts.
    pub line: u64,
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub fn new(quotes: Option<Quotes>, may_be_one_column: bool) -> Self {
        Self { quotes, may_be_one_column, ..Self::default() }
    }

    /// Reads the next row that is not blank, if there is one.
    pub fn read(&mut self, text: &mut Text, separator: u8) -> Result<bool, Fault> {
        while self.read_any(text, separator.into())? {
            if self.iter().any(|cell| !cell.is_empty())
                || self.may_be_one_column && self.has_quotes && self.len() == 1
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, text: &mut Text, separator: char) -> Result<bool, Fault> {
        self.text.clear();
        self.ends.clear();
        self.line = text.place().line();
        (self.has_quotes, self.has_loose_quotes, self.is_spaced) = (false, false, false);
        let stray = "a quote opens a cell and does not close it; write `\"\"` for a quote in a cell, or add `--quotes text` if no cell is quoted";
        let Some(mut rest) = text.line()? else { return Ok(false) };
        let is_in_doubt = separator == '\t' && self.quotes.is_none();
        loop {
            let (start, mut is_quoted, mut has_lines) = (self.text.len(), false, false);
            if let Some(inside) = rest.trim_start_matches(' ').strip_prefix('"')
                && self.quotes != Some(Quotes::Text)
            {
                (rest, is_quoted, self.has_quotes) = (inside, true, true);
                loop {
                    let Some((part, after)) = rest.split_once('"') else {
                        self.text.extend([rest, "\n"]);
                        check_length(self.text.len(), self.line)?;
                        rest = text.line()?.ok_or_else(|| Fault::At(self.line, stray.into()))?;
                        has_lines = true;
                        continue;
                    };
                    self.text.push_str(part);
                    rest = after;
                    let Some(after) = rest.strip_prefix('"') else { break };
                    self.text.push('"');
                    rest = after;
                }
                if is_in_doubt && has_lines && self.text[start..].contains('\t') {
                    return Err(Fault::At(self.line, SWALLOWS_ROWS.into()));
                }
            }
            let end = rest.bytes().position(|byte| byte == separator as u8);
            let bare = &rest[..end.unwrap_or(rest.len())];
            self.is_spaced |= !self.ends.is_empty() && bare.starts_with(' ');
            self.has_loose_quotes |= bare.contains('"');
            if is_quoted && !bare.trim().is_empty() {
                self.has_loose_quotes = true;
                if has_lines {
                    return Err(Fault::At(self.line, stray.into()));
                }
                // The quotes are part of the text, as in: "Stop," she said
                self.text.insert(start, '"');
                self.text.extend(["\"", bare.trim_end()]);
            } else {
                self.text.push_str(bare.trim());
            }
            self.ends.push(self.text.len());
            if self.ends.len() > MAX_COLUMNS {
                let why = format!("the row has more than the limit of {MAX_COLUMNS} cells");
                return Err(Fault::At(self.line, why));
            }
            let Some(end) = end else { return Ok(true) };
            rest = &rest[end + 1..];
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// How many cells are not empty.
    pub fn filled(&self) -> usize {
        self.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// A cell without the spaces around it. One past the end of the row is empty.
    pub fn get(&self, column: usize) -> &str {
        self.exact(column).trim()
    }

    /// A cell with any spaces that were inside its quotes.
    pub fn exact(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }
}
