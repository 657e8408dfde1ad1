//! The lines that start with `#` at the top of a table. The last of them may be its header.

use super::cells::{Cells, Quotes};
use super::number::{is_number, is_year};
use crate::input::Fault;
use crate::input::text::{Place, Text};

pub struct Comments {
    pub last: Place,
    before_last: Option<Place>,
}

impl Comments {
    /// Moves past them and the blank lines among them, if there are any.
    pub fn skip(text: &mut Text) -> Result<Option<Self>, Fault> {
        let mut comments: Option<Self> = None;
        loop {
            let place = text.place();
            match text.line()?.map(str::trim) {
                Some("") => {}
                Some(line) if line.starts_with('#') => {
                    comments = Some(Self { last: place, before_last: comments.map(|it| it.last) });
                }
                _ => {
                    text.go_to(place);
                    return Ok(comments);
                }
            }
        }
    }

    /// Whether the last is the header, as in `#CHROM  POS`. `next` is the first row below it.
    pub fn end_with_header(&self, next: Option<&Cells>, text: &mut Text) -> Result<bool, Fault> {
        let Some(next) = next else {
            return self.before_last.map_or(Ok(true), |_| Err(self.doubt(None)));
        };
        let last = split(self.last, next.separator, text)?;
        let has_number = next.iter().any(|cell| is_number(cell) && !is_year(cell));
        let is_sentence = is_sentence(&last, next);
        if last.len() != next.len() {
            // Rows may be short, and R leaves the header of row names out.
            let may_fit = last.len() > next.len()
                || last.len() > 1 && last.len() + 1 == next.len() && has_number;
            let is_in_doubt = may_fit && !is_sentence;
            return if is_in_doubt { Err(self.doubt(Some(next))) } else { Ok(false) };
        }
        let before =
            self.before_last.map(|place| split(place, next.separator, text)).transpose()?;
        let may_be_row =
            before.is_some_and(|row| row.len() == last.len() && !self::is_sentence(&row, next));
        match (has_number, is_sentence) {
            (false, true) => Ok(false),
            _ if may_be_row => Err(self.doubt(None)),
            (true, false) => Ok(true),
            _ => Err(self.doubt(Some(next))),
        }
    }

    fn doubt(&self, next: Option<&Cells>) -> Fault {
        let line = self.last.line();
        let why = match next {
            Some(next) => format!(
                "this may be a comment or the header; add `--header {line}` if it is the header, or else `--header {}`",
                next.line
            ),
            None => "the lines up to here start with `#`, and may be comments, the header or rows; add `--header LINE`".into(),
        };
        Fault::At(line, why)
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
fn split(place: Place, separator: u8, text: &mut Text) -> Result<Cells, Fault> {
    let mut cells = Cells::new(separator, Some(Quotes::Text), None);
    text.go_to(place);
    cells.read(text)?;
    Ok(cells)
}
