//! Gives each column one type, from a summary of its cells.

use std::net::Ipv4Addr;
use std::sync::Arc;

use dmf_core::Value;

use super::number::{
    Decimal, Number, boolean, is_code, is_date, is_missing, is_number, not_finite,
};
use crate::input::error::quote;
use crate::output::is_like_a_formula;

/// The type of all the cells of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ColumnType {
    /// Strings.
    #[strum(serialize = "text", serialize = "string")]
    Text,
    /// Whole numbers of any size.
    #[strum(serialize = "integer", serialize = "int")]
    Integer,
    /// Floats.
    #[strum(serialize = "float", serialize = "number")]
    Float,
    /// `true` and `false`.
    Boolean,
}

/// A cell and where it is, for a message.
pub struct ExampleCell {
    pub file: Arc<str>,
    pub line: u64,
    pub cell: String,
}

/// What one cell holds.
#[derive(Clone, Copy, PartialEq)]
pub enum CellContent {
    Empty,
    /// A number, a date or a time.
    Number,
    Word,
    /// A mark such as `NA`, which could be among numbers or among words.
    Other,
}

/// What the cells of a column are under one decimal mark.
#[derive(Default)]
struct NumberCounts {
    numbers: u64,
    has_fraction: bool,
    /// The first cell that is no number.
    word: Option<ExampleCell>,
}

/// What the scan has seen in one column.
#[derive(Default)]
pub struct ColumnSummary {
    /// How many cells there are, not counting marks for missing values.
    cells: u64,
    booleans: u64,
    /// How many cells are like 192.168.100.200, which could also be thousands.
    addresses: u64,
    /// Whether the column has a header, a value or a declared type.
    pub is_used: bool,
    has_code: bool,
    has_not_finite: bool,
    /// The cells as read with a decimal point, and with a decimal comma.
    readings: [NumberCounts; 2],
    /// Whether some number can only have a decimal point, and some only a decimal comma.
    shows: [bool; 2],
    /// How many cells are numbers but for a currency or percent sign, and the first of them.
    amounts: (u64, Option<ExampleCell>),
    /// The first number that the two marks read differently.
    pub ambiguous: Option<ExampleCell>,
}

impl ColumnSummary {
    pub fn add(&mut self, file: &Arc<str>, line: u64, cell: &str) -> CellContent {
        if cell.is_empty() {
            return CellContent::Empty;
        }
        self.is_used = true;
        if is_missing(cell) {
            return CellContent::Other;
        } else if self.has_code {
            return if is_number(cell) || is_date(cell) {
                CellContent::Number
            } else {
                CellContent::Word
            };
        } else if not_finite(cell).is_some() {
            self.has_not_finite = true;
            return CellContent::Other;
        }
        let example = || ExampleCell { file: file.clone(), line, cell: cell.into() };
        self.cells += 1;
        self.booleans += u64::from(boolean(cell).is_some());
        let numbers = [Decimal::Point, Decimal::Comma].map(|decimal| Number::read(cell, decimal));
        self.addresses += u64::from(numbers[0].is_none() && cell.parse::<Ipv4Addr>().is_ok());
        for (reading, number) in self.readings.iter_mut().zip(&numbers) {
            match number {
                Some(number) => {
                    self.has_code |= is_code(cell);
                    reading.numbers += 1;
                    reading.has_fraction |= !number.is_whole;
                }
                None => _ = reading.word.get_or_insert_with(example),
            }
        }
        let is_word = matches!(numbers, [None, None]) && !is_date(cell);
        match numbers {
            [None, None] if is_amount(cell) => {
                self.amounts.0 += 1;
                self.amounts.1.get_or_insert_with(example);
            }
            [Some(_), None] => self.shows[0] = true,
            // Points alone may as well be an address or a version.
            [None, Some(_)] => self.shows[1] |= cell.contains(','),
            [Some(point), Some(comma)] if point.is_whole != comma.is_whole => {
                self.ambiguous.get_or_insert_with(example);
            }
            _ => {}
        }
        if is_word { CellContent::Word } else { CellContent::Number }
    }

    /// The mark that the column must have, if it holds only numbers.
    pub fn decimal(&self) -> Option<Decimal> {
        let fits = |mark: &Decimal| {
            self.shows[*mark as usize] && self.readings[*mark as usize].word.is_none()
        };
        [Decimal::Point, Decimal::Comma].into_iter().find(fits).filter(|_| !self.has_code)
    }

    /// The column's type with this decimal mark, or nothing if no cell has a value.
    pub fn kind(&self, decimal: Decimal) -> Option<ColumnType> {
        let reading = &self.readings[decimal as usize];
        Some(match self.cells {
            0 => return None,
            cells if cells == self.booleans && !self.has_not_finite => ColumnType::Boolean,
            _ if self.is_codes() || reading.word.is_some() => ColumnType::Text,
            _ if reading.has_fraction || self.has_not_finite => ColumnType::Float,
            _ => ColumnType::Integer,
        })
    }

    pub fn holds_numbers(&self) -> bool {
        let kind = self.kind(self.decimal().unwrap_or(Decimal::Point));
        matches!(kind, Some(ColumnType::Integer | ColumnType::Float))
    }

    fn is_codes(&self) -> bool {
        self.has_code || self.addresses == self.cells
    }

    /// A cell of a column that is mostly amounts.
    pub fn amount(&self) -> Option<&ExampleCell> {
        self.amounts.1.as_ref().filter(|_| 2 * self.amounts.0 > self.cells)
    }

    /// What keeps a column that is mostly numbers from being read as numbers.
    pub fn outlier(&self) -> Option<&ExampleCell> {
        let [point, comma] = &self.readings;
        let best = if comma.numbers > point.numbers { comma } else { point };
        best.word.as_ref().filter(|_| !self.is_codes() && 2 * best.numbers >= self.cells)
    }
}

/// Text without the apostrophe that keeps a spreadsheet from running it.
fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_like_a_formula(text)).unwrap_or(cell)
}

fn is_amount(cell: &str) -> bool {
    const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];
    cell.contains(SIGNS) && is_number(cell.replace(SIGNS, "").trim())
}

#[derive(Clone)]
pub struct TypedColumn {
    pub name: Arc<str>,
    /// Nothing if no cell that was scanned has a value. Later cells of such a column are text.
    pub kind: Option<ColumnType>,
    /// Whether the user chose it.
    pub is_declared: bool,
    pub decimal: Decimal,
    /// Whether nothing showed the mark, so that a number which depends on it must be refused.
    pub is_uncertain: bool,
}

impl TypedColumn {
    /// A cell's value, or why it does not fit and what to do.
    pub fn value(&self, cell: &str) -> Result<Value, String> {
        let number = || {
            let number = Number::read(cell, self.decimal);
            number.filter(|_| self.is_declared || !is_code(cell))
        };
        let value = match self.kind {
            Some(ColumnType::Text) => Some(unguarded(cell).into()),
            None if is_missing(cell) && !cell.is_empty() => None,
            None => (number().is_none() && boolean(cell).is_none()).then(|| cell.into()),
            Some(ColumnType::Boolean) => boolean(cell).map(Value::Bool),
            _ if self.is_uncertain && self.is_ambiguous(cell) => {
                let (cell, name) = (quote(cell), &self.name);
                return Err(format!(
                    "{cell} in column `{name}` may have a fraction or thousands; add `--decimal point` or `--decimal comma`"
                ));
            }
            Some(ColumnType::Integer) => number().and_then(|number| number.integer()),
            Some(ColumnType::Float) => number()
                .and_then(|number| number.float())
                .or_else(|| not_finite(cell).map(Value::Float)),
        };
        match value {
            Some(value) => Ok(value),
            None if is_missing(cell) => Ok(Value::Null),
            None => Err(self.misfit(cell)),
        }
    }

    fn is_ambiguous(&self, cell: &str) -> bool {
        let other = if self.decimal == Decimal::Point { ',' } else { '.' };
        let is_whole = |decimal| Number::read(cell, decimal).map(|number| number.is_whole);
        cell.contains(other)
            && is_whole(Decimal::Point)
                .zip(is_whole(Decimal::Comma))
                .is_some_and(|(point, comma)| point != comma)
    }

    /// The message for a cell that is not of the column's type.
    fn misfit(&self, cell: &str) -> String {
        let kind = match self.kind {
            Some(ColumnType::Integer) => "integers",
            Some(ColumnType::Boolean) => "booleans",
            Some(_) => "floats",
            None => "no values",
        };
        let name = &self.name;
        let start = format!("{} is in column `{name}`", quote(cell));
        if self.is_declared {
            return format!("{start}, which `--column` says holds {kind}");
        }
        let reads = |decimal| Number::read(cell, decimal).is_some() && !is_code(cell);
        let fix = match () {
            () if reads(self.decimal) || not_finite(cell).is_some() => {
                format!("--column '{name}=float'")
            }
            () if reads(Decimal::Point) => format!("--column '{name}=float' --decimal point"),
            () if reads(Decimal::Comma) => format!("--column '{name}=float' --decimal comma"),
            () => format!("--column '{name}=text'"),
        };
        format!("{start}, whose first rows held {kind}; add `{fix}`")
    }
}
