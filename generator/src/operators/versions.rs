//! The operators that make a new version of an array or record. The earlier version stays intact.

use std::sync::Arc;

use dmf_core::Value;

use super::collections::index;
use super::error::{OpError, OpResult, check_size};
use super::text;

pub(super) fn concatenate(left: &Value, right: &Value) -> OpResult {
    let (Value::Array(front), Value::Array(back)) = (left, right) else {
        return Err(OpError::Needs("two arrays"));
    };
    // Each size counts 8 bytes for the array itself.
    check_size(left.size() + right.size() - 8)?;
    Ok(front.join(back)?.into())
}

/// Changes one element or field, or adds a field.
pub(super) fn put(whole: &Value, key: &Value, new: &Value) -> OpResult {
    match (whole, key) {
        (Value::Array(items), Value::Int(at)) if (0..items.len() as i64).contains(at) => {
            Ok(items.put(*at as usize, new.clone())?.into())
        }
        // This index is out of range, which reading it reports.
        (Value::Array(_), Value::Int(_) | Value::Big(_)) => index(whole, key),
        (Value::Record(record), Value::Str(name)) => {
            Ok(Value::Record(Arc::new(record.put(name.clone(), new.clone())?)))
        }
        _ => Err(OpError::Needs(
            "an array and an integer, or a record and a string, and then a value",
        )),
    }
}

/// From one position up to but not including another. A position past the end means the end.
pub(super) fn slice(operands: &[Value]) -> OpResult {
    const NEEDS: &str = "an array and one or two integer positions";
    let [Value::Array(items), positions @ ..] = operands else { return Err(OpError::Needs(NEEDS)) };
    let range = text::range(positions).map_err(|error| error.needing(NEEDS))?;
    Ok(items.slice(range)?.into())
}

/// Adds an element to the array of its key, in a record whose fields are named as the keys print.
pub(super) fn add_to_group(groups: &Value, key: &Value, element: &Value) -> OpResult {
    let Value::Record(groups) = groups else { return Err(OpError::Needs("a record")) };
    let name = match key {
        Value::Str(name) => name.clone(),
        Value::Null => {
            let cause =
                "`group` got null as a key; test for it with `isnull(key)`, or use `str(key)`";
            return Err(OpError::Other(cause.into()));
        }
        _ => text::plain(key).into(),
    };
    let single = Value::array(vec![element.clone()])?;
    let elements = match groups.field(&name) {
        Some(earlier) => concatenate(earlier, &single)?,
        None => single,
    };
    Ok(Value::Record(Arc::new(groups.put(name, elements)?)))
}
