//! Reads the tables of an input through once, to give each column one type in all of them.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use super::cells::BACKSLASHES;
use super::column::{Column, Content, Survey, Type};
use super::later_header::LaterHeader;
use super::layout::Layout;
use super::number::{Decimal, is_number, is_year};
use super::{Options, Table, warnings};
use crate::input::text::{Place, Text};
use crate::input::{Fault, quote};

pub struct Tables<'a> {
    usual_separator: u8,
    options: &'a Options,
    /// The columns in the order in which they first appear, and the index of each name.
    columns: Vec<(Arc<str>, Survey)>,
    indices: HashMap<Arc<str>, usize>,
    files: Vec<Surveyed>,
}

struct Surveyed {
    name: Arc<str>,
    layout: Layout,
    /// For each cell of a row, its index in `columns`.
    columns: Vec<usize>,
}

impl<'a> Tables<'a> {
    pub fn new(usual_separator: u8, options: &'a Options) -> Self {
        let (columns, indices, files) = Default::default();
        Self { usual_separator, options, columns, indices, files }
    }

    /// Surveys the file at whose start the text stands.
    pub(in crate::input) fn add(&mut self, name: Arc<str>, text: &mut Text) -> Result<(), Fault> {
        let layout = Layout::find(text, self.usual_separator, self.options)?;
        let mut columns = Vec::new();
        for (name, header) in layout.names().into_iter().zip(&layout.header) {
            let index = *self.indices.entry(name.clone()).or_insert(self.columns.len());
            if index == self.columns.len() {
                self.columns.push((name.clone(), Survey::default()));
            }
            self.columns[index].1.is_used |=
                !header.is_empty() || self.options.declared(&name).is_some();
            columns.push(index);
        }
        let file = Surveyed { name, layout, columns };
        self.survey(&file, text)?;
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

    fn survey(&mut self, file: &Surveyed, text: &mut Text) -> Result<(), Fault> {
        let Surveyed { name, layout, columns } = file;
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
                Err(fault) if !text.is_live() => return Err(fault),
                _ => break,
            }
            if let Some(line) = unfinished.filter(|_| cells.has_loose_quotes) {
                return Err(Fault::At(line, BACKSLASHES.into()));
            }
            unfinished = cells.may_continue().then_some(cells.line);
            contents.clear();
            for (cell, &index) in columns.iter().enumerate() {
                let content = self.columns[index].1.add(name, cells.line, cells.get(cell));
                let is_expected = declared[cell] && content == Content::Word;
                contents.push(if is_expected { Content::Other } else { content });
            }
            later_header.add(&cells, &contents, text.place().line());
            total = None;
            if contents.first() == Some(&Content::Word) {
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
    fn check_header_is_no_row(&self, file: &Surveyed) -> Result<(), Fault> {
        let headers = file.layout.header.iter().zip(&file.columns);
        let above_numbers = headers.filter(|(_, index)| self.columns[**index].1.holds_numbers());
        let mut above_numbers = above_numbers.map(|(header, _)| header).peekable();
        let Some(first) = above_numbers.peek().copied() else { return Ok(()) };
        if !above_numbers.all(|header| is_number(header) && !is_year(header)) {
            return Ok(());
        }
        let line = file.layout.header_line;
        let why = format!(
            "the header has {} above a column of numbers; add `--header 0` if the table has no header, or else `--header {line}`",
            quote(first)
        );
        Err(Fault::At(line, why))
    }

    /// A parser for each file, and the place of its first row.
    pub(in crate::input) fn finish(self) -> Result<Vec<(Table, Place)>, Fault> {
        // An empty file has no columns to compare.
        let mut headed = self.files.iter().filter(|file| !file.columns.is_empty());
        let mut columns = Vec::new();
        if let Some(first) = headed.next() {
            headed.try_for_each(|other| self.check_alike(first, other))?;
            columns = self.typed_columns(first)?;
        }
        let parser = |file: Surveyed| {
            let first_row = file.layout.first_row;
            let cells = file.columns.iter().map(|&index| (index, columns[index].clone()));
            (Table::new(file.layout, cells), first_row)
        };
        Ok(self.files.into_iter().map(parser).collect())
    }

    fn check_alike(&self, first: &Surveyed, other: &Surveyed) -> io::Result<()> {
        let used = |file: &Surveyed| -> BTreeSet<usize> {
            file.columns.iter().copied().filter(|&index| self.columns[index].1.is_used).collect()
        };
        let (of_first, of_other) = (used(first), used(other));
        let why = if let Some(index) = of_first.symmetric_difference(&of_other).next() {
            let (with, without) =
                if of_first.contains(index) { (first, other) } else { (other, first) };
            let column = &self.columns[*index].0;
            format!("{} has a column `{column}`, and {} has not", with.name, without.name)
        } else if first.layout.separator != other.layout.separator && of_first.len() > 1 {
            // The separator bears on how numbers are read.
            format!("{} and {} have different separators", first.name, other.name)
        } else {
            return Ok(());
        };
        Err(io::Error::other(format!("{why}; give them as separate inputs")))
    }

    /// There is nothing for a column that has neither a header nor a value.
    fn typed_columns(&self, first: &Surveyed) -> Result<Vec<Option<Column>>, Fault> {
        let (options, separator) = (self.options, first.layout.separator);
        warnings::about_declarations(&first.name, &first.layout.names(), options);
        let shown: Vec<Decimal> = self.columns.iter().filter_map(|(_, it)| it.decimal()).collect();
        let common = shown.first().copied().filter(|first| shown.iter().all(|mark| mark == first));
        // Semicolons suggest that the comma was taken.
        let likely = if separator == b';' { Decimal::Comma } else { Decimal::Point };
        let mut columns = Vec::new();
        for (name, survey) in &self.columns {
            let declared = options.declared(name);
            let own = options.decimal.or(survey.decimal());
            let known = own.or(common);
            let decimal = known.unwrap_or(likely);
            // Between commas, and beside decimal points, "64,32" is more likely a list.
            let is_list = (separator, options.decimal, own) == (b',', None, Some(Decimal::Comma))
                && shown.contains(&Decimal::Point);
            let column = Column {
                name: name.clone(),
                kind: declared.or(if is_list { Some(Type::Text) } else { survey.kind(decimal) }),
                is_declared: declared.is_some(),
                decimal,
                // Other columns are not reason enough to read 1.234 as thousands between commas.
                is_in_doubt: known.is_none()
                    || own.is_none() && likely == Decimal::Point && decimal == Decimal::Comma,
            };
            if let Some(doubt) = &survey.doubt
                && let Err(why) = column.value(&doubt.cell)
            {
                let fault = Fault::At(doubt.line, why);
                let is_alone = self.files.len() == 1;
                return Err(if is_alone { fault } else { fault.within(&*doubt.file) });
            }
            if declared.is_none() && column.kind == Some(Type::Text) {
                warnings::about_a_text_column(&first.name, &column, survey);
            }
            columns.push(survey.is_used.then_some(column));
        }
        Ok(columns)
    }
}
