//! Arrays and records, and what they share with strings and bytes.

use dmf_core::Value;
use dmf_core::value::Record;
use lucid_frontend::closest;

use super::comparison::equal;
use super::fault::{Fault, Outcome, brief, check_size};
use super::{arithmetic, characters};

/// A message lists no more of a record's fields than this.
const MOST_FIELDS: usize = 20;

pub(super) fn concatenate(left: &Value, right: &Value) -> Outcome {
    let (Value::Array(front), Value::Array(back)) = (left, right) else {
        return Err(Fault::Needs("two arrays"));
    };
    // Each size counts 8 bytes for the array itself.
    check_size(left.size() + right.size() - 8)?;
    Ok(Value::array([&front[..], &back[..]].concat())?)
}

pub(super) fn flatten(whole: &Value) -> Outcome {
    let Value::Array(parts) = whole else { return Err(Fault::Needs("an array of arrays")) };
    let mut all = Vec::new();
    for part in parts.iter() {
        let Value::Array(items) = part else {
            return Err(Fault::Members("arrays", vec![part.clone()]));
        };
        all.extend_from_slice(items);
    }
    Ok(Value::array(all)?)
}

pub(super) fn index(whole: &Value, index: &Value) -> Outcome {
    let position = match (whole, index) {
        (Value::Record(record) | Value::Context(record), Value::Str(name)) => {
            return record.field(name).cloned().ok_or_else(|| missing_field(record, name));
        }
        (Value::Object(object), Value::Str(name)) => {
            return object.field(name).cloned().ok_or_else(|| {
                Fault::Other(format!(
                    "the object {} carries no field {}; to ask a worker for it, name the object's \
                     class in a `#typedecl` segment and write the field after a dot",
                    brief(whole),
                    brief(index)
                ))
            });
        }
        (_, Value::Str(_)) => {
            let (field, kind) = (brief(index), whole.kind());
            let hint = match whole {
                Value::Bool(true) => "; a procedure or method that returns nothing gives true",
                _ => "",
            };
            let cause = format!("cannot read the field {field} of {kind} ({}){hint}", brief(whole));
            return Err(Fault::Other(cause));
        }
        (_, Value::Int(int)) => usize::try_from(*int).ok(),
        (_, Value::Big(_)) => None,
        _ => return Err(NOT_INDEXABLE),
    };
    let element = match whole {
        Value::Array(items) | Value::Set(items) => position.and_then(|at| items.get(at).cloned()),
        Value::Bytes(bytes) => position.and_then(|at| Some(Value::Int((*bytes.get(at)?).into()))),
        Value::Str(text) => position
            .and_then(|at| characters::from(text, at).chars().next())
            .map(|letter| Value::from(&*letter.encode_utf8(&mut [0; 4]))),
        _ => return Err(NOT_INDEXABLE),
    };
    match element {
        Some(element) => Ok(element),
        None => Err(Fault::Other(format!(
            "index {} is out of range for {} of length {}",
            brief(index),
            whole.kind(),
            length(whole)?
        ))),
    }
}

pub(super) fn home(whole: &Value, member: &str) -> Value {
    match whole {
        Value::Object(object) if object.field(member).is_none() => Value::Str(object.home.clone()),
        _ => "".into(),
    }
}

const NOT_INDEXABLE: Fault =
    Fault::Needs("an array or string and an integer, or a record and a string");

fn missing_field(record: &Record, name: &str) -> Fault {
    let names = || record.iter().map(|(name, _)| &**name);
    let quoted = |name: &str| brief(&name.into());
    let mut fields: Vec<_> = names().take(MOST_FIELDS).map(quoted).collect();
    if record.len() > MOST_FIELDS {
        fields.push("…".into());
    }
    let fields = if fields.is_empty() { "no fields".into() } else { fields.join(", ") };
    let guess = closest(name, names()).map(|guess| format!("; did you mean {}?", quoted(guess)));
    Fault::Other(format!(
        "no field {} in a record that has {fields}{}",
        quoted(name),
        guess.unwrap_or_default()
    ))
}

/// A string's length is in characters.
pub(super) fn length(whole: &Value) -> Outcome {
    let length = match whole {
        Value::Str(text) | Value::Word(text) => characters::count(text),
        Value::Bytes(bytes) => bytes.len(),
        Value::Array(items) | Value::Set(items) => items.len(),
        Value::Record(fields) | Value::Context(fields) => fields.len(),
        _ => return Err(Fault::Needs("a string, bytes, an array or a record")),
    };
    Ok(Value::Int(length as i64))
}

pub(super) fn contains(whole: &Value, part: &Value) -> Outcome {
    Ok(Value::Bool(match (whole, part) {
        (Value::Str(text), Value::Str(part)) => text.contains(&**part),
        (Value::Array(items) | Value::Set(items), _) => items.iter().any(|item| equal(item, part)),
        (Value::Record(record) | Value::Context(record), Value::Str(name)) => {
            record.field(name).is_some()
        }
        _ => {
            return Err(Fault::Needs(
                "two strings, an array and a value, or a record and a string",
            ));
        }
    }))
}

/// A copy with one element or field changed, or with a field added.
pub(super) fn put(whole: &Value, key: &Value, new: &Value) -> Outcome {
    match (whole, key) {
        (Value::Array(items), Value::Int(_) | Value::Big(_)) => {
            index(whole, key)?;
            let element = |(at, old)| if *key == Value::Int(at) { new } else { old };
            Ok(Value::array((0..).zip(items.iter()).map(element).cloned().collect())?)
        }
        (Value::Record(record), Value::Str(name)) => {
            let mut fields = record.to_vec();
            match fields.iter_mut().find(|(field, _)| field == name) {
                Some((_, old)) => *old = new.clone(),
                None => fields.push((name.clone(), new.clone())),
            }
            Ok(Value::record(fields)?)
        }
        _ => {
            Err(Fault::Needs("an array and an integer, or a record and a string, and then a value"))
        }
    }
}

pub(super) fn keys(record: &Value) -> Outcome {
    let (Value::Record(fields) | Value::Context(fields)) = record else {
        return Err(Fault::Needs("a record"));
    };
    Ok(Value::array(fields.iter().map(|(name, _)| Value::Str(name.clone())).collect())?)
}

/// Combines numbers from left to right, so that a float result matches the fold over a stream.
pub(super) fn fold(array: &Value, start: i64, combine: fn(&Value, &Value) -> Outcome) -> Outcome {
    let Value::Array(items) = array else { return Err(Fault::Needs("an array of numbers")) };
    items.iter().try_fold(Value::Int(start), |total, item| {
        combine(&total, item).map_err(|fault| match fault {
            Fault::Needs(_) => Fault::Members("numbers", vec![item.clone()]),
            other => other,
        })
    })
}

pub(super) fn mean(array: &Value) -> Outcome {
    match array {
        Value::Array(items) if items.is_empty() => Err(Fault::Empty),
        _ => {
            let (total, count) =
                arithmetic::floats(&fold(array, 0, arithmetic::add)?, &length(array)?)?;
            Ok(Value::Float(total / count))
        }
    }
}
