//! The lines that start with `#` at the top of a table. The last of them may be its header.

use super::ambiguous_header::may_be_header;
use super::cells::{Cells, Quotes};
use super::number::is_quantity;
use crate::input::cursor::{TextCursor, TextPosition};
use crate::input::error::ReadError;

pub struct Comments {
    pub last: TextPosition,
    before_last: Option<TextPosition>,
}

impl Comments {
    /// Moves past the comments and the blank lines among them, if there are any.
    pub fn skip(text: &mut TextCursor) -> Result<Option<Self>, ReadError> {
        let mut comments: Option<Self> = None;
        loop {
            let position = text.position();
            match text.line()?.map(str::trim) {
                Some("") => {}
                Some(line) if line.starts_with('#') => {
                    comments =
                        Some(Self { last: position, before_last: comments.map(|it| it.last) });
                }
                _ => {
                    text.go_to(position);
                    return Ok(comments);
                }
            }
        }
    }

    /// Whether the last comment is the header, as in `#CHROM  POS`. `next` is the first row below it.
    pub fn end_with_header(
        &self,
        next: Option<&Cells>,
        text: &mut TextCursor,
    ) -> Result<bool, ReadError> {
        let Some(next) = next else {
            return self.before_last.map_or(Ok(true), |_| Err(self.ambiguity(None)));
        };
        let last = split(self.last, next.separator, text)?;
        let has_number = next.iter().any(is_quantity);
        let is_sentence = is_sentence(&last, next);
        if last.len() != next.len() {
            // Rows may be short, and R leaves the header of row names out.
            let may_fit = last.len() > next.len()
                || last.len() > 1 && last.len() + 1 == next.len() && has_number;
            let is_uncertain = may_fit && !is_sentence;
            return if is_uncertain { Err(self.ambiguity(Some(next))) } else { Ok(false) };
        }
        let before =
            self.before_last.map(|position| split(position, next.separator, text)).transpose()?;
        let may_be_row =
            before.is_some_and(|row| row.len() == last.len() && !self::is_sentence(&row, next));
        match (has_number, is_sentence) {
            (false, true) => Ok(false),
            _ if may_be_row => Err(self.ambiguity(None)),
            (true, false) => Ok(true),
            _ => Err(self.ambiguity(Some(next))),
        }
    }

    fn ambiguity(&self, next: Option<&Cells>) -> ReadError {
        let line = self.last.line();
        let why = "the lines up to here start with `#`, and may be comments, the header or rows; add `--header LINE`";
        next.map_or(ReadError::At(line, why.into()), |it| may_be_header("a comment", line, it.line))
    }
}

/// Whether a line is written like a comment, and unlike the row below the comments.
fn is_sentence(line: &Cells, next: &Cells) -> bool {
    let start = line.get(0);
    let has_words = match line.filled() {
        _ if next.len() == 1 && next.get(0).starts_with(|first: char| first.is_ascii_digit()) => {
            false
        }
        1 => start.trim_start_matches(['#', ' ']).contains(' ') || start == "#" && line.len() == 1,
        _ => line.is_spaced && !next.is_spaced,
    };
    start.starts_with("##") || has_words
}

/// The cells of a comment, in which a quote need not be closed.
fn split(position: TextPosition, separator: u8, text: &mut TextCursor) -> Result<Cells, ReadError> {
    let mut cells = Cells::new(separator, Some(Quotes::Text), None);
    text.go_to(position);
    cells.read(text)?;
    Ok(cells)
}
