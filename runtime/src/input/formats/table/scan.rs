//! Reads the tables of an input through once, to give each column one type in all of them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use super::cells::BACKSLASHES;
use super::column::{CellContent, ColumnSummary, ColumnType, TypedColumn};
use super::later_header::LaterHeader;
use super::layout::TableLayout;
use super::number::{Decimal, is_quantity};
use super::options::TableOptions;
use super::parser::TableParser;
use super::warnings;
use crate::input::cursor::{TextCursor, TextPosition};
use crate::input::error::{ReadError, quote};

/// The scan of one input, which has several files if it is a pattern.
pub struct TableScan<'a> {
    usual_separator: u8,
    options: &'a TableOptions,
    /// The columns in the order in which they first appear, and the index of each name.
    columns: Vec<(Arc<str>, ColumnSummary)>,
    indices: HashMap<Arc<str>, usize>,
    files: Vec<ScannedFile>,
}

struct ScannedFile {
    name: Arc<str>,
    layout: TableLayout,
    /// For each cell of a row, its index in `columns`.
    columns: Vec<usize>,
}

impl<'a> TableScan<'a> {
    pub fn new(usual_separator: u8, options: &'a TableOptions) -> Self {
        let (columns, indices, files) = Default::default();
        Self { usual_separator, options, columns, indices, files }
    }

    /// Scans a file. The cursor must be at its start.
    pub fn add(&mut self, name: Arc<str>, text: &mut TextCursor) -> Result<(), ReadError> {
        let layout = TableLayout::find(text, self.usual_separator, self.options)?;
        let mut columns = Vec::new();
        for (name, header) in layout.names().into_iter().zip(&layout.header) {
            let index = *self.indices.entry(name.clone()).or_insert(self.columns.len());
            if index == self.columns.len() {
                self.columns.push((name.clone(), ColumnSummary::default()));
            }
            self.columns[index].1.is_used |=
                !header.is_empty() || self.options.declared(&name).is_some();
            columns.push(index);
        }
        let file = ScannedFile { name, layout, columns };
        self.scan_rows(&file, text)?;
        if self.options.header.is_none() {
            self.check_header_is_no_row(&file)?;
        }
        // The files of a pattern are mostly alike, so one note will do.
        if self.files.is_empty() {
            warnings::about_the_layout(&file.name, &file.layout, self.usual_separator);
        }
        self.files.push(file);
        Ok(())
    }

    fn scan_rows(&mut self, file: &ScannedFile, text: &mut TextCursor) -> Result<(), ReadError> {
        let ScannedFile { name, layout, columns } = file;
        let (mut cells, mut later_header) = (layout.cells(), LaterHeader::new(layout));
        let is_declared = |&index: &usize| self.options.declared(&self.columns[index].0).is_some();
        let declared: Vec<bool> = columns.iter().map(is_declared).collect();
        let (mut contents, mut total, mut comment) = (Vec::new(), None, None);
        let mut unfinished = None;
        text.go_to(layout.first_row);
        text.may_wait = false;
        loop {
            match layout.read_row(&mut cells, text) {
                Ok(true) => {}
                Err(error) if !text.is_live() => return Err(error),
                _ => break,
            }
            if let Some(line) = unfinished.filter(|_| cells.has_loose_quotes) {
                return Err(ReadError::At(line, BACKSLASHES.into()));
            }
            unfinished = cells.may_continue().then_some(cells.line);
            contents.clear();
            for (cell, &index) in columns.iter().enumerate() {
                let content = self.columns[index].1.add(name, cells.line, cells.get(cell));
                let is_expected = declared[cell] && content == CellContent::Word;
                contents.push(if is_expected { CellContent::Other } else { content });
            }
            later_header.add(&cells, &contents, text.position().line());
            total = None;
            if contents.first() == Some(&CellContent::Word) {
                total = warnings::is_total(cells.get(0)).then_some(cells.line);
                comment = comment.or(cells.get(0).starts_with("# ").then_some(cells.line));
            }
        }
        if self.options.header.is_none() {
            later_header.check()?;
        }
        warnings::about_a_row(name, total, "a total");
        warnings::about_a_row(name, comment, "a comment");
        Ok(())
    }

    /// Refuses a header that has a number above every column of numbers, unless they are years.
    fn check_header_is_no_row(&self, file: &ScannedFile) -> Result<(), ReadError> {
        let headers = file.layout.header.iter().zip(&file.columns);
        let above_numbers = headers.filter(|(_, index)| self.columns[**index].1.holds_numbers());
        let mut above_numbers = above_numbers.map(|(header, _)| header).peekable();
        let Some(first) = above_numbers.peek().copied() else { return Ok(()) };
        if !above_numbers.all(|header| is_quantity(header)) {
            return Ok(());
        }
        let line = file.layout.header_line;
        let why = format!(
            "the header has {} above a column of numbers; add `--header 0` if the table has no header, or else `--header {line}`",
            quote(first)
        );
        Err(ReadError::At(line, why))
    }

    /// A parser for each file, and the position of its first row.
    pub fn finish(self) -> Result<Vec<(TableParser, TextPosition)>, ReadError> {
        // An empty file has no columns to compare.
        let mut headed = self.files.iter().filter(|file| !file.columns.is_empty());
        let mut columns = Vec::new();
        if let Some(first) = headed.next() {
            headed.try_for_each(|other| self.check_alike(first, other))?;
            columns = self.typed_columns(first)?;
        }
        let parser = |file: ScannedFile| {
            let first_row = file.layout.first_row;
            let cells = file.columns.iter().map(|&index| (index, columns[index].clone()));
            (TableParser::new(file.layout, cells), first_row)
        };
        Ok(self.files.into_iter().map(parser).collect())
    }

    fn check_alike(&self, first: &ScannedFile, other: &ScannedFile) -> io::Result<()> {
        let used = |file: &ScannedFile| -> BTreeSet<usize> {
            file.columns.iter().copied().filter(|&index| self.columns[index].1.is_used).collect()
        };
        let (of_first, of_other) = (used(first), used(other));
        let why = if let Some(index) = of_first.symmetric_difference(&of_other).next() {
            let (with, without) =
                if of_first.contains(index) { (first, other) } else { (other, first) };
            let column = &self.columns[*index].0;
            format!("{} has a column `{column}`, and {} has not", with.name, without.name)
        } else if first.layout.separator != other.layout.separator && of_first.len() > 1 {
            // The separator affects which decimal mark is assumed.
            format!("{} and {} have different separators", first.name, other.name)
        } else {
            return Ok(());
        };
        Err(io::Error::other(format!("{why}; give them as separate inputs")))
    }

    /// Gives each column its type, or nothing if it has neither a header nor a value.
    fn typed_columns(&self, first: &ScannedFile) -> Result<Vec<Option<TypedColumn>>, ReadError> {
        let (options, separator) = (self.options, first.layout.separator);
        warnings::about_declarations(&first.name, &first.layout.names(), options);
        let shown: Vec<Decimal> = self.columns.iter().filter_map(|(_, it)| it.decimal()).collect();
        let common = shown.first().copied().filter(|first| shown.iter().all(|mark| mark == first));
        // Spreadsheets separate with semicolons where the comma is the decimal mark.
        let likely = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        let mut columns = Vec::new();
        for (name, summary) in &self.columns {
            let declared = options.declared(name);
            let own = options.decimal.or(summary.decimal());
            let known = own.or(common);
            let decimal = known.unwrap_or(likely);
            // Between commas, and beside decimal points, "64,32" is more likely a list.
            let is_list = (separator, options.decimal, own) == (b',', None, Some(Decimal::Comma))
                && shown.contains(&Decimal::Point);
            let found = if is_list { Some(ColumnType::Text) } else { summary.kind(decimal) };
            let column = TypedColumn {
                name: name.clone(),
                kind: declared.or(found),
                is_declared: declared.is_some(),
                decimal,
                // Other columns are not reason enough to read 1.234 as thousands between commas.
                is_uncertain: known.is_none()
                    || own.is_none() && likely == Decimal::Point && decimal == Decimal::Comma,
            };
            if let Some(ambiguous) = &summary.ambiguous
                && let Err(why) = column.value(&ambiguous.cell)
            {
                let error = ReadError::At(ambiguous.line, why);
                let is_alone = self.files.len() == 1;
                return Err(if is_alone { error } else { error.within(&*ambiguous.file) });
            }
            if declared.is_none() && column.kind == Some(ColumnType::Text) {
                warnings::about_a_text_column(&first.name, &column, summary);
            }
            columns.push(summary.is_used.then_some(column));
        }
        Ok(columns)
    }
}
