//! Equality and order. Integers and floats compare by their exact values.

use std::borrow::Cow;
use std::cmp::Ordering;

use dmf_core::Value;
use num_bigint::BigInt;
use num_traits::FromPrimitive;

use super::arithmetic::{as_float, as_integer};
use super::contexts::{as_set, is_subset};
use super::error::{OpError, OpResult, check_size};

const ORDERED: &str = "values that can be ordered (numbers, strings, or arrays of them)";

/// Values of different kinds are unequal. The order of a record's fields, or of a
/// set's members, does not matter.
pub(super) fn equal(left: &Value, right: &Value) -> bool {
    let (left, right) = (left.view(), right.view());
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.values().zip(right.values()).all(|(a, b)| equal(&a, &b))
        }
        (Value::Record(left), Value::Record(right)) => {
            left.len() == right.len()
                && left.fields().zip(right.fields()).all(|((name, value), (beside, other))| {
                    let other = if name == beside { Some(other) } else { right.field(name) };
                    other.is_some_and(|other| equal(value, other))
                })
        }
        (Value::Set(members), other) | (other, Value::Set(members))
            if !matches!(other, Value::Context(_)) =>
        {
            as_set(other)
                .is_some_and(|others| others.len() == members.len() && is_subset(others, members))
        }
        _ if is_number(left) && is_number(right) => {
            order_numbers(left, right) == Some(Ordering::Equal)
        }
        _ => left == right,
    }
}

/// Every test of order is false for NaN.
pub(super) fn test(left: &Value, right: &Value, holds: fn(Ordering) -> bool) -> OpResult {
    Ok(Value::Bool(order(left, right)?.is_some_and(holds)))
}

/// The least or greatest of one array's elements or of several operands. NaN wins, as in Java.
pub(super) fn extreme(operands: &[Value], wanted: Ordering) -> OpResult {
    match operands {
        [Value::Array(items)] => extreme_of(items.values(), wanted),
        [_] => Err(OpError::Needs("an array, or several values")),
        _ => extreme_of(operands.iter().map(Cow::Borrowed), wanted),
    }
}

fn extreme_of<'a>(
    mut candidates: impl Iterator<Item = Cow<'a, Value>>,
    wanted: Ordering,
) -> OpResult {
    let mut best = candidates.next().ok_or(OpError::Empty)?;
    if matches!(best.view(), Value::Null) {
        return Err(OpError::Members(ORDERED, vec![Value::Null]));
    }
    for candidate in candidates {
        let wins = match order(&best, &candidate)? {
            Some(ordering) => ordering.reverse() == wanted,
            None => is_nan(&candidate),
        };
        if wins {
            best = candidate;
        }
    }
    Ok(best.into_owned())
}

/// Ascending and stable, with NaN last.
pub(super) fn sort(array: &Value) -> OpResult {
    let Value::Array(unsorted) = array else { return Err(OpError::Needs("an array")) };
    let mut items = Vec::new();
    unsorted.append_to(&mut items)?;
    sort_by_key(&mut items, |item| item)?;
    Ok(Value::array(items)?)
}

/// Puts the elements of an array in the order that [`sort`] gives to their keys.
pub(super) fn sort_by_keys(array: &Value, keys: &Value) -> OpResult {
    let (Value::Array(items), Value::Array(keys)) = (array, keys) else {
        return Err(OpError::Needs("an array, and an array of keys"));
    };
    if items.len() != keys.len() {
        return Err(OpError::Other(format!(
            "`sort` needs one key for each element, but got arrays of length {} and {}",
            items.len(),
            keys.len()
        )));
    }
    check_size(items.len() * 8)?;
    let pairs = keys.values().map(Cow::into_owned).zip(items.values().map(Cow::into_owned));
    let mut pairs: Vec<_> = pairs.collect();
    sort_by_key(&mut pairs, |(key, _)| key)?;
    Ok(Value::array(pairs.into_iter().map(|(_, item)| item).collect())?)
}

fn sort_by_key<T>(items: &mut [T], key: impl Fn(&T) -> &Value) -> Result<(), OpError> {
    items.sort_by(|left, right| total_order(key(left), key(right)));
    // Keys that cannot be compared have been grouped by kind, so two of them are neighbours.
    items.windows(2).try_for_each(|pair| order(key(&pair[0]), key(&pair[1])).map(drop))
}

/// `None` where NaN decides.
fn order(left: &Value, right: &Value) -> Result<Option<Ordering>, OpError> {
    let (left, right) = (left.view(), right.view());
    match (left, right) {
        _ if is_number(left) && is_number(right) => Ok(order_numbers(left, right)),
        (Value::Str(left), Value::Str(right)) => Ok(Some(left.cmp(right))),
        (Value::Array(left), Value::Array(right)) => {
            for (left, right) in left.values().zip(right.values()) {
                if !equal(&left, &right) {
                    return order(&left, &right);
                }
            }
            Ok(Some(left.len().cmp(&right.len())))
        }
        _ => Err(OpError::Members(ORDERED, vec![left.clone(), right.clone()])),
    }
}

/// Agrees with [`order`] and fills its gaps, since sorting may panic without a total order.
fn total_order(left: &Value, right: &Value) -> Ordering {
    let (left, right) = (left.view(), right.view());
    let group =
        |value: &Value| if is_number(value) { (is_nan(value), "") } else { (true, value.kind()) };
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            let mut pairs = left.values().zip(right.values()).map(|(a, b)| total_order(&a, &b));
            pairs.find(|ordering| ordering.is_ne()).unwrap_or(left.len().cmp(&right.len()))
        }
        _ => order(left, right).ok().flatten().unwrap_or_else(|| group(left).cmp(&group(right))),
    }
}

fn order_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    if let (Value::Int(left), Value::Int(right)) = (left, right) {
        return Some(left.cmp(right));
    }
    // Rounding to a float keeps order, so only a tie needs a closer look.
    let rounded = as_float(left)?.partial_cmp(&as_float(right)?)?;
    match (left, right) {
        _ if rounded.is_ne() => Some(rounded),
        (Value::Float(_), Value::Float(_)) => Some(rounded),
        (Value::Float(_), _) => order_numbers(right, left).map(Ordering::reverse),
        (_, Value::Float(float)) => match BigInt::from_f64(*float) {
            Some(whole) => Some(as_integer(left)?.as_ref().cmp(&whole)),
            None => 0.0.partial_cmp(float),
        },
        _ => Some(as_integer(left)?.cmp(&as_integer(right)?)),
    }
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::Big(_) | Value::Float(_))
}

fn is_nan(value: &Value) -> bool {
    matches!(value.view(), Value::Float(float) if float.is_nan())
}
