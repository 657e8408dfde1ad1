//! Recognises numbers, dates, booleans and missing values as spreadsheets write them.

use std::borrow::Cow;

use dmf_core::Value;
use num_bigint::BigInt;

use crate::input::formats::row_parser::MAX_DIGITS;

/// What comes before a fraction. The other of the two may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// A number in the notation that Rust reads.
pub struct Number<'a> {
    plain: Cow<'a, str>,
    pub is_whole: bool,
}

impl<'a> Number<'a> {
    pub fn read(cell: &'a str, decimal: Decimal) -> Option<Self> {
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = cell.strip_prefix(['-', '+', '−']).unwrap_or(cell);
        if unsigned.is_empty() || cell.len() > MAX_DIGITS {
            return None;
        } else if digits(unsigned) && cell.is_ascii() {
            return Some(Self { plain: cell.into(), is_whole: true });
        }
        let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
        if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
            return None;
        }
        let (whole, tail) =
            unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
        let mut groups = whole.split([other, '\u{a0}', '\u{202f}', '’']);
        let first = groups.next().unwrap_or_default();
        let is_grouped = first.len() < whole.len();
        if !digits(first)
            || is_grouped && (!(1..=3).contains(&first.len()) || first.starts_with('0'))
            || !groups.all(|group| group.len() == 3 && digits(group))
            || tail.contains(other)
        {
            return None;
        }
        let plain = if cell.is_ascii() && !is_grouped && !tail.starts_with(',') {
            cell.into()
        } else {
            let sign = if cell.starts_with(['-', '−']) { "-" } else { "" };
            let whole = whole.replace(|letter: char| !letter.is_ascii_digit(), "");
            Cow::from(format!("{sign}{whole}{}", tail.replace(mark, ".")))
        };
        let is_whole = tail.is_empty();
        (is_whole || plain.parse().is_ok_and(f64::is_finite)).then_some(Self { plain, is_whole })
    }

    /// Its value, if it is whole.
    pub fn integer(&self) -> Option<Value> {
        let big = || self.plain.parse::<BigInt>().ok().map(Value::from);
        self.is_whole.then(|| self.plain.parse().ok().map(Value::Int).or_else(big)).flatten()
    }

    /// A whole number that a float might round stays an integer.
    pub fn float(&self) -> Option<Value> {
        let float: f64 = self.plain.parse().ok()?;
        if self.is_whole && float.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64 {
            return self.integer();
        }
        Some(Value::Float(float))
    }
}

/// Whether a cell is a number under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&decimal| Number::read(cell, decimal).is_some())
}

/// Whether digits are a code, which a number would not give back: `02134`, `+4930123456`.
pub fn is_code(cell: &str) -> bool {
    match cell.as_bytes() {
        [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.len() >= 8 && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// Whether a cell is a mark for a missing value, such as `NA`.
pub fn is_missing(cell: &str) -> bool {
    if let [b'0'..=b'9', ..] = cell.as_bytes() {
        return false;
    }
    let marks = ["", "-", "na", "n/a", "#n/a", "null", "none"];
    marks.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
        || ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"].contains(&cell)
}

/// `NaN` and the infinities.
pub fn not_finite(cell: &str) -> Option<f64> {
    cell.ends_with(char::is_alphabetic).then(|| cell.parse().ok()).flatten()
}

/// Whether a cell is a number other than a year, since a year may be the name of a column.
pub fn is_quantity(cell: &str) -> bool {
    is_number(cell) && !is_year(cell)
}

pub fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year| (1900..2100).contains(&year))
}

/// Whether a cell is a date or a time in digits, such as `2024-01-02` or `10:30`.
pub fn is_date(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit())
        && cell.bytes().all(|byte| byte.is_ascii_digit() || b"-/:.+ TZ".contains(&byte))
        && cell.contains(['-', '/', ':'])
}

pub fn boolean(cell: &str) -> Option<bool> {
    let is = |word| cell.eq_ignore_ascii_case(word);
    (is("true") || is("false")).then(|| is("true"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_by_its_decimal_mark() {
        let both = |cell| {
            [Decimal::Point, Decimal::Comma].map(|decimal| {
                match Number::read(cell, decimal)?.float() {
                    Some(Value::Float(float)) => Some(float),
                    other => panic!("{cell} gave {other:?}"),
                }
            })
        };
        assert_eq!(both("−12"), [Some(-12.0); 2]);
        assert_eq!(both("1,234"), [Some(1234.0), Some(1.234)]);
        assert_eq!(both("1,234.5"), [Some(1234.5), None]);
        assert_eq!(both("-1\u{a0}234,5"), [None, Some(-1234.5)]);
        assert_eq!(both("0.125"), [Some(0.125), None]);
        assert_eq!(both("1,5E+2"), [None, Some(150.0)]);
        for text in ["", "-", ".", "e5", "1e", "1e999", "1.2.3", "1,23,4", "1_000", "2024-01-02"] {
            assert_eq!(both(text), [None; 2], "{text}");
        }
    }
}
