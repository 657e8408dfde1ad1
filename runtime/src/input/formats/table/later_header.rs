//! Watches all the rows of a table for one that may be its true header, or a line of units.
//!
//! It never chooses that row. The table is refused, and `--header` settles the matter.

use super::cells::Cells;
use super::column::CellContent;
use super::guess::SEPARATORS;
use super::layout::TableLayout;
use super::number::is_quantity;
use crate::input::error::ReadError;

/// This many rows in succession with another separator are a table, even if notes follow them.
const MANY: u64 = 8;

#[derive(Default)]
pub struct LaterHeader {
    header_line: u64,
    header_has_number: bool,
    /// The separators that the table may have instead of the one that was guessed.
    other_separators: Vec<u8>,
    rows: u64,
    /// The line after the latest row, and whether a blank line was above that row.
    next_line: u64,
    was_apart: bool,
    /// The most cells that the header or a row has filled.
    fullest: usize,
    columns: Vec<ColumnEvidence>,
    fuller: Option<FullerRow>,
    unsplit: Option<UnsplitRows>,
}

/// A row without numbers.
#[derive(Clone, Copy)]
struct WordRow {
    line: u64,
    rows_above: u64,
    is_apart: bool,
}

#[derive(Clone, Default)]
struct ColumnEvidence {
    has_number: bool,
    /// The row of the column's last word, if that may be a header, and how many numbers follow it.
    heading: Option<WordRow>,
    numbers: u64,
}

/// A row of words that fills more cells than any above it.
struct FullerRow {
    words: WordRow,
    fullest_above: usize,
    /// How many of the rows below it are also fuller than those above it.
    alike: u64,
}

/// Rows in succession that hold another separator, of which the first is not split at all.
struct UnsplitRows {
    line: u64,
    separator: u8,
    rows: u64,
}

impl LaterHeader {
    pub fn new(layout: &TableLayout) -> Self {
        let in_header = |mark: u8| layout.header.iter().any(|name| name.contains(char::from(mark)));
        let is_other = |mark: &u8| {
            layout.is_separator_guessed && *mark != layout.separator && !in_header(*mark)
        };
        Self {
            header_line: layout.header_line,
            header_has_number: layout.header.iter().any(|name| is_quantity(name)),
            other_separators: SEPARATORS.into_iter().filter(is_other).collect(),
            next_line: layout.first_row.line(),
            // A column of row names needs no header.
            fullest: 1 + layout.header.iter().skip(1).filter(|name| !name.is_empty()).count(),
            columns: vec![ColumnEvidence::default(); layout.header.len()],
            ..Self::default()
        }
    }

    /// Takes a row, what each of its cells holds, and the line after it.
    pub fn add(&mut self, cells: &Cells, contents: &[CellContent], next_line: u64) {
        let is_apart = cells.line > self.next_line;
        let words = (!contents.contains(&CellContent::Number)).then_some(WordRow {
            line: cells.line,
            rows_above: self.rows,
            is_apart: is_apart && !self.was_apart,
        });
        (self.rows, self.next_line, self.was_apart) = (self.rows + 1, next_line, is_apart);
        let mut filled = 0;
        for (column, content) in self.columns.iter_mut().zip(contents) {
            filled += usize::from(*content != CellContent::Empty);
            match content {
                CellContent::Number => {
                    (column.has_number, column.numbers) = (true, column.numbers + 1)
                }
                // Among numbers, a word is more likely a faulty value.
                CellContent::Word => {
                    let may_head = !column.has_number || self.header_has_number;
                    column.heading = words.filter(|words| may_head || words.is_apart);
                    column.numbers = 0;
                }
                CellContent::Empty | CellContent::Other => {}
            }
        }
        if let Some(fuller) = &mut self.fuller {
            fuller.alike += u64::from(filled > fuller.fullest_above);
        }
        if filled > self.fullest {
            if let Some(words) = words
                && (words.rows_above > 0 || words.is_apart || filled >= 2 * self.fullest)
            {
                self.fuller = Some(FullerRow { words, fullest_above: self.fullest, alike: 0 });
            }
            self.fullest = filled;
        }
        if cells.len() == 1 || self.unsplit.is_some() {
            self.follow_other_separators(cells);
        }
    }

    fn follow_other_separators(&mut self, cells: &Cells) {
        let holds = |mark: u8| {
            let is_prose = mark == b',' && cells.get(0).contains(", ");
            !is_prose && cells.iter().any(|cell| cell.as_bytes().contains(&mark))
        };
        match &mut self.unsplit {
            Some(unsplit) if holds(unsplit.separator) => unsplit.rows += 1,
            Some(unsplit) if unsplit.rows >= MANY && 2 * unsplit.rows > self.rows => {}
            _ if cells.len() > 1 || cells.has_quotes && !cells.has_loose_quotes => {
                self.unsplit = None;
            }
            _ => {
                let separator = self.other_separators.iter().copied().find(|mark| holds(*mark));
                self.unsplit =
                    separator.map(|separator| UnsplitRows { line: cells.line, separator, rows: 1 });
            }
        }
    }

    /// Refuses the table if one of its rows looks like a header.
    pub fn check(&self) -> Result<(), ReadError> {
        let header = self.header_line;
        if let Some(UnsplitRows { line, separator, rows: 2.. }) = self.unsplit {
            let separator = char::from(separator).escape_default();
            let why = format!(
                "this may be a header below a title, or a cell that holds `{separator}`; add `--header {line}`, or `--separator {}` for one column",
                if separator.len() > 1 { "," } else { "tab" }
            );
            return Err(ReadError::At(line, why));
        }
        let fuller = self.fuller.as_ref().filter(|fuller| {
            fuller.alike > 0 && 2 * fuller.alike >= self.rows - fuller.words.rows_above - 1
        });
        let Some(words) = self.above_numbers().or(fuller.map(|fuller| fuller.words)) else {
            return Ok(());
        };
        let line = words.line;
        let why = format!(
            "this row looks like a header, below the one on line {header}; add `--header {line}` if it is the header, \
             `--header {header}..{line}` to skip it as units or notes, or `--header {header}` if it is data"
        );
        Err(ReadError::At(line, why))
    }

    /// A row of words below which some columns hold only numbers.
    fn above_numbers(&self) -> Option<WordRow> {
        let headed = self.columns.iter().filter(|column| column.numbers > 0);
        let headed = headed.filter_map(|column| Some((column.heading?, column.numbers)));
        let (words, _) = headed.clone().max_by_key(|(words, _)| words.line)?;
        let below = headed.filter(|(other, _)| other.line == words.line);
        // One number among words may be chance.
        (below.map(|(_, numbers)| numbers).sum::<u64>() > 1).then_some(words)
    }
}
