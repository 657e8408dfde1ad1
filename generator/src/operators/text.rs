//! Strings. Positions count characters, from 0.

use std::borrow::Cow;
use std::ops::Range;

use dmf_core::Value;

use super::characters;
use super::error::{OpError, OpResult, check_size};

pub(super) fn string(text: &str) -> OpResult {
    check_size(text.len())?;
    Ok(text.into())
}

/// A string as it is, and any other value as it prints.
pub(super) fn plain(value: &Value) -> Cow<'_, str> {
    match value.view() {
        Value::Str(text) => Cow::Borrowed(text),
        _ => Cow::Owned(value.to_string()),
    }
}

pub(super) fn concatenate(left: &str, right: &str) -> OpResult {
    check_size(left.len() + right.len())?;
    Ok(Value::Str([left, right].concat().into()))
}

pub(super) fn map(value: &Value, change: fn(&str) -> String) -> OpResult {
    let Value::Str(text) = value else { return Err(OpError::Needs("a string")) };
    string(&change(text))
}

/// From one position up to but not including another. A position past the end means the end.
pub(super) fn substr(operands: &[Value]) -> OpResult {
    const NEEDS: &str = "a string and one or two integer positions";
    let [Value::Str(text), positions @ ..] = operands else { return Err(OpError::Needs(NEEDS)) };
    let range = range(positions).map_err(|error| error.needing(NEEDS))?;
    let rest = characters::from(text, range.start);
    let end = rest.char_indices().nth(range.len()).map_or(rest.len(), |(end, _)| end);
    Ok(rest[..end].into())
}

/// The range from one position to another, or without a second one to the end of anything.
pub(super) fn range(positions: &[Value]) -> Result<Range<usize>, OpError> {
    let (from, to) = match *positions {
        [Value::Int(from)] => (from, i64::MAX),
        [Value::Int(from), Value::Int(to)] => (from, to),
        _ => return Err(OpError::Needs("one or two integer positions")),
    };
    if from < 0 || to < from {
        return Err(OpError::Members("positions with 0 <= from <= to", positions.to_vec()));
    }
    Ok(from as usize..to as usize)
}

/// At runs of white space, at each separator, or for an empty separator into characters.
pub(super) fn split(operands: &[Value]) -> OpResult {
    match operands {
        [Value::Str(text)] => strings(text.split_whitespace()),
        [Value::Str(text), Value::Str(separator)] if separator.is_empty() => {
            strings(text.matches(|_| true))
        }
        [Value::Str(text), Value::Str(separator)] => strings(text.split(&**separator)),
        _ => Err(OpError::Needs("a string, and a string as the separator")),
    }
}

fn strings<'a>(pieces: impl Iterator<Item = &'a str> + Clone) -> OpResult {
    // An element counts as at least 8 bytes.
    check_size(pieces.clone().map(|piece| piece.len().max(8)).sum())?;
    Ok(Value::array(pieces.map(Value::from).collect())?)
}

pub(super) fn join(operands: &[Value]) -> OpResult {
    let (items, separator) = match operands {
        [Value::Array(items)] => (items, ""),
        [Value::Array(items), Value::Str(separator)] => (items, &**separator),
        _ => return Err(OpError::Needs("an array, and a string as the separator")),
    };
    check_size(separator.len().saturating_mul(items.len().saturating_sub(1)))?;
    let mut joined = String::new();
    for (index, item) in items.values().enumerate() {
        joined.extend([if index == 0 { "" } else { separator }, &plain(&item)]);
        check_size(joined.len())?;
    }
    Ok(Value::Str(joined.into()))
}

/// UTF-8, less any byte-order mark.
pub(super) fn decode(value: &Value) -> OpResult {
    match value {
        Value::Str(_) => Ok(value.clone()),
        Value::Bytes(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text).into()),
            Err(error) => Err(OpError::Other(format!("`text` needs UTF-8, but got {error}"))),
        },
        _ => Err(OpError::Needs("bytes")),
    }
}
