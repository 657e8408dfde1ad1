//! Values as they are stored. These bytes outlive releases, so they are spelt out here, and owe
//! nothing to the wire format or to the shape of Rust types. docs/store.md describes them.

use std::sync::Arc;

use bytes::{Buf, BufMut};
use dmf_core::Value;
use dmf_core::value::{
    Element, Labels, Layout, MAX_DEPTH, Native, Object, Packed, PythonVersion, State, Table,
    memory_file,
};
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
        Value::Array(items) => match items.layout() {
            Some(layout) => put_layout(out, layout),
            None => put_items(tagged(out, b'a'), items),
        },
        Value::Native(native) => {
            tagged(out, b'n').extend(native.writer.unwrap_or_default());
            put_state(out, &native.form);
            put_content(out, native.names.as_bytes());
            put_content(out, native.home.as_bytes());
            put(out, &native.view);
        }
        Value::Set(members) => put_items(tagged(out, b'S'), members),
        Value::Record(fields) => put_fields(tagged(out, b'r'), fields),
        Value::Context(pairs) => put_fields(tagged(out, b'c'), pairs),
        Value::Object(object) => {
            match object.writer {
                Some(version) => tagged(out, b'O').extend(version),
                None => out.push(b'o'),
            }
            put_content(out, object.label.as_bytes());
            put_content(out, object.home.as_bytes());
            put_state(out, &object.state);
            put_fields(out, &object.fields);
        }
        // An error is never stored, so one can only be a missing part of another value.
        Value::Null | Value::Error(_) => out.push(b'N'),
        Value::Eod => out.push(b'e'),
    }
}

fn put_state(out: &mut Vec<u8>, state: &State) {
    out.put_u32_le(state.len() as u32);
    state.pieces().for_each(|piece| out.extend_from_slice(piece));
}

fn put_layout(out: &mut Vec<u8>, layout: &Layout) {
    match layout {
        Layout::Packed(packed) => {
            tagged(out, b'p').extend(packed.element().code());
            out.push(packed.shape().len() as u8);
            packed.shape().iter().for_each(|length| out.put_u64_le(*length));
            put_content(out, packed.data());
        }
        Layout::Table(table) => put_fields(tagged(out, b't'), table.columns()),
        Layout::Labels(labels) => {
            put_content(tagged(out, b'l'), labels.prefix.as_bytes());
            put_content(out, labels.home.as_bytes());
            put_items(out, &labels.texts);
        }
    }
}

pub fn tagged(out: &mut Vec<u8>, tag: u8) -> &mut Vec<u8> {
    out.push(tag);
    out
}

pub fn put_content(out: &mut Vec<u8>, content: &[u8]) {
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
        b'p' => Value::compact(Layout::Packed(packed(input)?)).ok()?,
        b't' => {
            let columns = Value::record(fields(input, depth)?).ok()?;
            Value::compact(Layout::Table(Table::new(columns)?)).ok()?
        }
        b'l' => {
            let (prefix, home) = (text(input)?, text(input)?);
            let texts = Value::array(items(input, depth)?).ok()?;
            Value::compact(Layout::Labels(Labels::new(prefix, home, texts)?)).ok()?
        }
        b'n' => native(input, depth)?.into_value().ok()?,
        tag @ (b'o' | b'O') => {
            let writer = if tag == b'O' { writer(input)? } else { None };
            let (label, home, state) = (text(input)?, text(input)?, content(input)?.into());
            let Ok(Value::Record(fields)) = Value::record(fields(input, depth)?) else {
                return None;
            };
            Object { label, home, state, writer, fields }.into()
        }
        b'N' => Value::Null,
        b'e' => Value::Eod,
        // Format 1 has a missing value as an error, with its cause.
        b'm' => text(input).map(|_| Value::Null)?,
        _ => return None,
    })
}

fn packed(input: &mut &[u8]) -> Option<Packed> {
    let element = Element::new(input.try_get_u16().ok()?.to_be_bytes())?;
    let lengths = (0..input.try_get_u8().ok()?).map(|_| input.try_get_u64_le().ok());
    let shape: Vec<_> = lengths.collect::<Option<_>>()?;
    Packed::new(element, &shape, memory_file::copy(content(input)?))
}

fn native(input: &mut &[u8], depth: usize) -> Option<Native> {
    let (writer, form) = (writer(input)?, content(input)?.into());
    let (names, home) = (text(input)?, text(input)?);
    let view = if input.first()? == &b'n' { None } else { take(input, depth) }?;
    Some(Native { view, form, names, home, writer })
}

fn writer(input: &mut &[u8]) -> Option<PythonVersion> {
    let version = input.try_get_u16().ok()?;
    Some((version != 0).then(|| version.to_be_bytes()))
}

fn content<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_u32_le().ok()? as usize;
    input.split_off(..length)
}

pub fn take_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(content(input)?).ok()
}

fn text(input: &mut &[u8]) -> Option<Arc<str>> {
    take_text(input).map(Arc::from)
}

fn items(input: &mut &[u8], depth: usize) -> Option<Vec<Value>> {
    (0..input.try_get_u32_le().ok()?).map(|_| take(input, depth + 1)).collect()
}

fn fields(input: &mut &[u8], depth: usize) -> Option<Vec<(Arc<str>, Value)>> {
    let count = input.try_get_u32_le().ok()?;
    (0..count).map(|_| Some((text(input)?, take(input, depth + 1)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A native record that holds a table, whose columns are packed and labelled.
    const NATIVE: &[u8] = b"n\x03\x0c\x01\0\0\0t\x01\0\0\0x\x01\0\0\0hr\x01\0\0\0\x01\0\0\0x\
        t\x02\0\0\0\x01\0\0\0api\x02\x01\x01\0\0\0\0\0\0\0\x02\0\0\0\xfe\xff\
        \x01\0\0\0bl\x02\0\0\0T \x01\0\0\0h\x01\0\0\0s\x02\0\0\x002j";

    #[test]
    fn native_values_and_compact_arrays_keep_their_bytes() {
        let value = take(&mut &NATIVE[..], 0).unwrap();
        assert_eq!(value.to_string(), "{x: [{a: -2, b: 2j}]}");
        let mut bytes = Vec::new();
        put(&mut bytes, &value);
        assert_eq!(bytes, NATIVE);
        assert!((0..NATIVE.len()).all(|length| take(&mut &NATIVE[..length], 0).is_none()));
    }

    #[test]
    fn a_missing_value_of_format_1_is_null() {
        assert_eq!(take(&mut &b"m\x02\0\0\0no"[..], 0), Some(Value::Null));
    }
}
