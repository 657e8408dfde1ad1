//! Values as they are stored. These bytes outlive releases, so they are spelt out here, and owe
//! nothing to the wire format or to the shape of Rust types. docs/store.md describes them.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use dmf_core::Value;
use dmf_core::value::{MAX_DEPTH, Object};
use num_bigint::BigInt;

pub fn put(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Int(int) => tagged(out, b'i').put_i64_le(*int),
        Value::Float(float) => tagged(out, b'f').put_f64_le(*float),
        Value::Bool(truth) => out.push(if *truth { b'T' } else { b'F' }),
        Value::Big(big) => put_content(tagged(out, b'I'), &big.to_signed_bytes_le()),
        Value::Str(text) => put_content(tagged(out, b's'), text.as_bytes()),
        Value::Word(word) => put_content(tagged(out, b'w'), word.as_bytes()),
        Value::Bytes(bytes) => put_content(tagged(out, b'b'), bytes),
        Value::Array(items) => put_items(tagged(out, b'a'), items),
        Value::Set(members) => put_items(tagged(out, b'S'), members),
        Value::Record(fields) => put_fields(tagged(out, b'r'), fields),
        Value::Context(pairs) => put_fields(tagged(out, b'c'), pairs),
        Value::Object(object) => {
            put_content(tagged(out, b'o'), object.label.as_bytes());
            put_content(out, object.home.as_bytes());
            put_content(out, &object.state);
            put_fields(out, &object.fields);
        }
        Value::Null => out.push(b'N'),
        Value::Eod => out.push(b'e'),
        Value::Error(missing) => put_content(tagged(out, b'm'), missing.cause.as_bytes()),
    }
}

fn tagged(out: &mut Vec<u8>, tag: u8) -> &mut Vec<u8> {
    out.push(tag);
    out
}

fn put_content(out: &mut Vec<u8>, content: &[u8]) {
    out.put_u32_le(content.len() as u32);
    out.extend_from_slice(content);
}

fn put_items(out: &mut Vec<u8>, items: &[Value]) {
    out.put_u32_le(items.len() as u32);
    items.iter().for_each(|item| put(out, item));
}

fn put_fields(out: &mut Vec<u8>, fields: &[(Arc<str>, Value)]) {
    out.put_u32_le(fields.len() as u32);
    for (name, value) in fields {
        put_content(out, name.as_bytes());
        put(out, value);
    }
}

/// Reads one value, which `depth` others enclose.
pub fn take(input: &mut &[u8], depth: usize) -> Option<Value> {
    Some(match input.try_get_u8().ok().filter(|_| depth <= MAX_DEPTH)? {
        b'i' => Value::Int(input.try_get_i64_le().ok()?),
        b'f' => Value::Float(input.try_get_f64_le().ok()?),
        b'T' => Value::Bool(true),
        b'F' => Value::Bool(false),
        b'I' => BigInt::from_signed_bytes_le(content(input)?).into(),
        b's' => Value::Str(text(input)?),
        b'w' => Value::Word(text(input)?),
        b'b' => Value::Bytes(content(input)?.into()),
        b'a' => Value::array(items(input, depth)?).ok()?,
        b'S' => Value::set(items(input, depth)?).ok()?,
        b'r' => Value::record(fields(input, depth)?).ok()?,
        b'c' => Value::context(fields(input, depth)?).ok()?,
        b'o' => {
            let (label, home, state) = (text(input)?, text(input)?, content(input)?.into());
            let Ok(Value::Record(fields)) = Value::record(fields(input, depth)?) else {
                return None;
            };
            Object { label, home, state, fields }.into()
        }
        b'N' => Value::Null,
        b'e' => Value::Eod,
        b'm' => Value::error(&*text(input)?),
        _ => return None,
    })
}

fn content<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_u32_le().ok()? as usize;
    input.split_off(..length)
}

fn text(input: &mut &[u8]) -> Option<Arc<str>> {
    str::from_utf8(content(input)?).ok().map(Arc::from)
}

fn items(input: &mut &[u8], depth: usize) -> Option<Vec<Value>> {
    (0..input.try_get_u32_le().ok()?).map(|_| take(input, depth + 1)).collect()
}

fn fields(input: &mut &[u8], depth: usize) -> Option<Vec<(Arc<str>, Value)>> {
    let count = input.try_get_u32_le().ok()?;
    (0..count).map(|_| Some((text(input)?, take(input, depth + 1)?))).collect()
}
