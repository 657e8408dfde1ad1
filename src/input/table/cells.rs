//! Splits the rows of a table into cells.
//!
//! The `csv` crate will not do: it takes a quote after a space literally, and lets one that is
//! never closed swallow the rest of the file in silence.

use crate::input::Fault;
use crate::input::text::{Text, check_length};

const MAX_COLUMNS: usize = 1 << 16;

/// One row. Its cells have no space at either end.
#[derive(Clone, Default)]
pub struct Cells {
    /// Where the row starts.
    pub line: u64,
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    /// Reads the next row that is not blank, if there is one.
    pub fn read(&mut self, text: &mut Text, separator: u8) -> Result<bool, Fault> {
        while self.read_any(text, separator.into())? {
            if self.iter().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, text: &mut Text, separator: char) -> Result<bool, Fault> {
        self.text.clear();
        self.ends.clear();
        self.line = text.place().line();
        let stray =
            "a quote opens a cell and does not close it; write `\"\"` for a quote in a cell";
        let Some(mut rest) = text.line()? else { return Ok(false) };
        loop {
            let (start, mut is_quoted, mut has_lines) = (self.text.len(), false, false);
            if let Some(inside) = rest.trim_start_matches(' ').strip_prefix('"') {
                (rest, is_quoted) = (inside, true);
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
            }
            let end = rest.bytes().position(|byte| byte == separator as u8);
            let bare = &rest[..end.unwrap_or(rest.len())];
            if is_quoted && !bare.trim().is_empty() {
                if has_lines {
                    return Err(Fault::At(self.line, stray.into()));
                }
                // The quotes are part of the text, as in: "Stop," she said
                self.text.insert(start, '"');
                self.text.push('"');
            }
            self.text.push_str(bare);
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

    /// A cell past the end of the row is empty.
    pub fn get(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end].trim()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }
}
