//! Arrays and records, and what they share with strings and bytes.

use std::borrow::Cow;

use dmf_core::value::{Layout, Native, Record};
use dmf_core::{Language, Unit, Value};
use lucid_frontend::closest;

use super::comparison::equal;
use super::error::{OpError, OpResult, brief, described};
use super::{arithmetic, characters, text};

/// A message lists no more of a record's fields than this.
const MOST_FIELDS: usize = 20;
/// A message looks no further than this for a field with a similar name. A program may test for
/// this error at every row.
const MOST_GUESSES: usize = 256;
const TO_ASK: &str =
    "name the object's class in a `#typedecl` segment and write the field after a dot";

pub(super) fn flatten(whole: &Value) -> OpResult {
    let Value::Array(parts) = whole else { return Err(OpError::Needs("an array of arrays")) };
    let mut all = Vec::new();
    for part in parts.values() {
        let Value::Array(items) = part.view() else {
            return Err(OpError::Members("arrays", vec![part.into_owned()]));
        };
        items.append_to(&mut all)?;
    }
    Ok(Value::array(all)?)
}

pub(super) fn index(whole: &Value, index: &Value) -> OpResult {
    let position = match (whole, index) {
        (Value::Native(native), _) => return index_native(native, index),
        (Value::Record(record) | Value::Context(record), Value::Str(name)) => {
            return field(record, name);
        }
        (Value::Object(object), Value::Str(name)) => {
            return object.field(name).cloned().ok_or_else(|| field_not_carried(whole, index));
        }
        (_, Value::Str(_)) => {
            let field = brief(index);
            let hint = match whole {
                Value::Null => "; a procedure or method that returns nothing gives null",
                _ => "",
            };
            let cause = format!("cannot read the field {field} of {}{hint}", described(whole));
            return Err(OpError::Other(cause));
        }
        (_, Value::Int(int)) => usize::try_from(*int).ok(),
        (_, Value::Big(_)) => None,
        _ => return Err(NOT_INDEXABLE),
    };
    let element = match whole {
        Value::Array(items) | Value::Set(items) => {
            position.and_then(|at| items.at(at).map(Cow::into_owned))
        }
        Value::Bytes(bytes) => position.and_then(|at| Some(Value::Int((*bytes.get(at)?).into()))),
        Value::Str(text) => position
            .and_then(|at| characters::from(text, at).chars().next())
            .map(|letter| Value::from(&*letter.encode_utf8(&mut [0; 4]))),
        _ => return Err(NOT_INDEXABLE),
    };
    match element {
        Some(element) => Ok(element),
        None => Err(OpError::Other(format!(
            "index {} is out of range for {} of length {}",
            brief(index),
            whole.kind(),
            length(whole)?
        ))),
    }
}

/// A named tuple has fields as well as elements, a table has columns, and a dict has any keys.
fn index_native(native: &Native, key: &Value) -> OpResult {
    match (&native.view, key) {
        (Value::Array(items), Value::Str(name)) => match items.layout() {
            Some(Layout::Table(table)) => field(table.columns(), name).map_err(|error| {
                let OpError::Other(cause) = error else { return error };
                OpError::Other(format!("{cause}; for an attribute that is no column, {TO_ASK}"))
            }),
            _ => native.field(name).cloned().ok_or_else(|| field_not_carried(&native.view, key)),
        },
        (Value::Record(fields), _) => index(&native.view, &field_name(fields, key)),
        (view, _) => index(view, key),
    }
}

/// The field for a dict's key is named as the key prints, in brackets if a string has that name.
fn field_name(fields: &Record, key: &Value) -> Value {
    if let Value::Str(_) = key {
        return key.clone();
    }
    let printed = text::plain(key);
    let bracketed = format!("({printed})");
    Value::from(if fields.field(&bracketed).is_some() { &*bracketed } else { &*printed })
}

fn field_not_carried(whole: &Value, name: &Value) -> OpError {
    let (whole, name) = (brief(whole), brief(name));
    OpError::Other(format!(
        "the object {whole} carries no field {name}; to ask a worker for it, {TO_ASK}"
    ))
}

pub(super) fn home(whole: &Value, member: &str) -> Value {
    match whole {
        Value::Object(object) if object.field(member).is_none() => Value::Str(object.home.clone()),
        Value::Native(native) if native.field(member).is_none() && !has_column(native, member) => {
            Value::Str(native.home.clone())
        }
        // Only NumPy makes these, so the Python segments can answer for one.
        Value::Array(items) if matches!(items.layout(), Some(Layout::Packed(_))) => {
            Unit::from(Language::Python).to_string().as_str().into()
        }
        _ => "".into(),
    }
}

fn has_column(native: &Native, name: &str) -> bool {
    let Value::Array(rows) = &native.view else { return false };
    matches!(rows.layout(), Some(Layout::Table(table)) if table.columns().field(name).is_some())
}

const NOT_INDEXABLE: OpError =
    OpError::Needs("an array or string and an integer, or a record and a string");

fn field(record: &Record, name: &str) -> OpResult {
    record.field(name).cloned().ok_or_else(|| missing_field(record, name))
}

fn missing_field(record: &Record, name: &str) -> OpError {
    let names = || record.fields().map(|(name, _)| &**name);
    let quoted = |name: &str| brief(&name.into());
    let mut fields: Vec<_> = names().take(MOST_FIELDS).map(quoted).collect();
    if record.len() > MOST_FIELDS {
        fields.push("…".into());
    }
    let fields = if fields.is_empty() { "no fields".into() } else { fields.join(", ") };
    let guess = closest(name, names().take(MOST_GUESSES))
        .map(|guess| format!("; did you mean {}?", quoted(guess)));
    OpError::Other(format!(
        "no field {} in a record that has {fields}{}",
        quoted(name),
        guess.unwrap_or_default()
    ))
}

/// A string's length is in characters.
pub(super) fn length(whole: &Value) -> OpResult {
    let length = match whole {
        Value::Str(text) | Value::Word(text) => characters::count(text),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) | Value::Set(items) => items.len(),
        Value::Record(fields) | Value::Context(fields) => fields.len(),
        _ => return Err(OpError::Needs("a string, bytes, an array or a record")),
    };
    Ok(Value::Int(length as i64))
}

pub(super) fn contains(whole: &Value, part: &Value) -> OpResult {
    Ok(Value::Bool(match (whole.view(), part) {
        (Value::Record(fields), _) if matches!(whole, Value::Native(_)) => {
            return contains(whole.view(), &field_name(fields, part));
        }
        (Value::Str(text), Value::Str(part)) => text.contains(&**part),
        (Value::Array(items) | Value::Set(items), _) => {
            items.values().any(|item| equal(&item, part))
        }
        (Value::Record(record) | Value::Context(record), Value::Str(name)) => {
            record.field(name).is_some()
        }
        _ => {
            return Err(OpError::Needs(
                "two strings, an array and a value, or a record and a string",
            ));
        }
    }))
}

pub(super) fn keys(record: &Value) -> OpResult {
    let (Value::Record(fields) | Value::Context(fields)) = record else {
        return Err(OpError::Needs("a record"));
    };
    Ok(Value::array(fields.fields().map(|(name, _)| Value::Str(name.clone())).collect())?)
}

/// Combines numbers from left to right, so that a float result matches the fold over a stream.
pub(super) fn fold(array: &Value, start: i64, combine: fn(&Value, &Value) -> OpResult) -> OpResult {
    let Value::Array(items) = array else { return Err(OpError::Needs("an array of numbers")) };
    let is_from_numpy = matches!(items.layout(), Some(Layout::Packed(_)));
    items.values().try_fold(Value::Int(start), |total, item| {
        // NumPy counts the true elements of a mask.
        let item = match *item {
            Value::Bool(truth) if is_from_numpy => Cow::Owned(Value::Int(truth.into())),
            _ => item,
        };
        combine(&total, item.view()).map_err(|error| match error {
            OpError::Needs(_) => OpError::Members("numbers", vec![item.into_owned()]),
            other => other,
        })
    })
}

pub(super) fn mean(array: &Value) -> OpResult {
    match array {
        Value::Array(items) if items.is_empty() => Err(OpError::Empty),
        _ => {
            let (total, count) =
                arithmetic::floats(&fold(array, 0, arithmetic::add)?, &length(array)?)?;
            Ok(Value::Float(total / count))
        }
    }
}
