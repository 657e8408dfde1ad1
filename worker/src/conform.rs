//! Converts arguments and results to the types that a prototype declares.

use std::mem::discriminant;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::unit::{BaseType, Type};
use dmf_core::value::{Array, Element, Layout, Packed, memory_file};
use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive};

/// The size of the largest value that a message quotes.
const MAX_QUOTED: usize = 60;

/// Converts a value to a declared type, or says what it is and what was declared. A value that has
/// the type already keeps its native form.
pub fn conform(value: &Value, declared: Type) -> Result<Value, String> {
    let mismatch = |wanted: &str| format!("{}, where its prototype has {wanted}", described(value));
    if let Some(rank) = declared.rank.checked_sub(1) {
        return match (value.view(), declared.base) {
            (Value::Bytes(_), BaseType::Integer { bits: 8, .. }) if rank == 0 => Ok(value.clone()),
            (Value::Array(items), base) => {
                let converted = conform_elements(items, Type { base, rank })?;
                match converted {
                    None => Ok(value.clone()),
                    Some(all) if is_numpy(value) => {
                        pack(&all).ok_or_else(|| mismatch("a type that NumPy cannot hold it in"))
                    }
                    Some(all) => Value::array(all).map_err(|limit| limit.to_string()),
                }
            }
            _ => Err(mismatch("an array")),
        };
    }
    match (declared.base, value.view()) {
        (BaseType::Void, _) => Ok(Value::Bool(true)),
        (BaseType::Any, _)
        | (BaseType::Boolean, Value::Bool(_))
        | (BaseType::Integer { .. }, Value::Int(_) | Value::Big(_))
        | (BaseType::Float | BaseType::Double, Value::Float(_))
        | (BaseType::Text, Value::Str(_) | Value::Word(_)) => Ok(value.clone()),
        (BaseType::Character, Value::Str(text) | Value::Word(text))
            if text.chars().count() == 1 =>
        {
            Ok(value.clone())
        }
        (BaseType::Integer { .. }, number) => {
            whole_float(number).ok_or_else(|| mismatch("an integer"))
        }
        (BaseType::Float | BaseType::Double, number) => {
            as_float(number).map(Value::Float).ok_or_else(|| mismatch("a float"))
        }
        (BaseType::Boolean, _) => Err(mismatch("a boolean")),
        (BaseType::Text, _) => Err(mismatch("a string")),
        (BaseType::Character, _) => Err(mismatch("one character")),
    }
}

/// The converted elements of an array, or `None` if they all have the type already.
fn conform_elements(items: &Array, declared: Type) -> Result<Option<Vec<Value>>, String> {
    let convert = |item: &Value| {
        conform(item, declared).map_err(|mismatch| format!("an array that holds {mismatch}"))
    };
    let mut is_same = true;
    for item in items.values() {
        is_same &= is_unchanged(&item, &convert(&item)?);
    }
    if is_same {
        return Ok(None);
    }
    let mut all = Vec::new();
    items.append_to(&mut all).map_err(|limit| limit.to_string())?;
    all.iter().map(convert).collect::<Result<_, _>>().map(Some)
}

/// Whether a value is an array of NumPy or pandas. The form of a Series starts with `S`, that of a
/// masked row with `m`, and the start of a pickle names its class's module.
fn is_numpy(value: &Value) -> bool {
    let has_numpy_form = |form: &[u8]| {
        let mut words = form[..form.len().min(40)].windows(5);
        matches!(form, [b'S' | b'm', ..]) || words.any(|word| matches!(word, b"numpy" | b"panda"))
    };
    matches!(value.view(), Value::Array(items) if matches!(items.layout(), Some(Layout::Packed(_))))
        || matches!(value, Value::Native(native) if has_numpy_form(native.form.skeleton()))
}

/// Numbers of one type, or packed rows of one type and shape, as one packed array.
fn pack(items: &[Value]) -> Option<Value> {
    let (mut data, mut common) = (Vec::new(), None);
    for item in items {
        let (code, shape, bytes): (_, &[u64], &[u8]) = match item.view() {
            Value::Int(int) => (*b"i\x08", &[], &int.to_le_bytes()),
            Value::Float(float) => (*b"f\x08", &[], &float.to_le_bytes()),
            Value::Array(row) if let Some(Layout::Packed(row)) = row.layout() => {
                (row.element().code(), row.shape(), row.data())
            }
            _ => return None,
        };
        if *common.get_or_insert((code, shape)) != (code, shape) {
            return None;
        }
        data.extend_from_slice(bytes);
    }
    let (code, shape) = common?;
    let shape = [&[items.len() as u64], shape].concat();
    let packed = Packed::new(Element::new(code)?, &shape, memory_file::copy(&data))?;
    Value::compact(Layout::Packed(packed)).ok()
}

/// Whether [`conform`] left a value as it was. A conversion always changes a number's variant or
/// makes a new array, so no contents need be compared.
fn is_unchanged(before: &Value, after: &Value) -> bool {
    match (before.view(), after.view()) {
        (Value::Array(before), Value::Array(after)) => Arc::ptr_eq(before, after),
        (before, after) => discriminant(before) == discriminant(after),
    }
}

fn whole_float(value: &Value) -> Option<Value> {
    let Value::Float(float) = *value else { return None };
    BigInt::from_f64(float).filter(|_| float.fract() == 0.0).map(Value::from)
}

fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Int(int) => Some(*int as f64),
        Value::Big(big) => big.to_f64().filter(|float| float.is_finite()),
        _ => None,
    }
}

/// A value's kind, and the value too if it is short.
pub fn described(value: &Value) -> String {
    let kind = value.kind();
    if value.view().size() <= MAX_QUOTED && *value.view() != Value::Null {
        format!("{kind} ({value})")
    } else {
        kind.into()
    }
}
