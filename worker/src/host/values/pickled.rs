//! Writes the calls of a batch as one pickle, which Python reads ten times quicker than values.
//!
//! The pickle is a list with a pair for each call: its seed as bytes, and a tuple of its arguments.
//! Python's `pickletools` module describes the opcodes.

use bytes::BufMut;
use dmf_core::Value;
use dmf_core::signature::LARGE;

const MARK: u8 = b'(';
const LIST: u8 = b'l';
const TUPLE: u8 = b't';
const PAIR: u8 = 0x86;
const DICT: u8 = b'd';
const NONE: u8 = b'N';
const TRUE: u8 = 0x88;
const FALSE: u8 = 0x89;
const INT: u8 = b'J';
const LONG: u8 = 0x8b;
const FLOAT: u8 = b'G';
const TEXT: u8 = b'X';
const BYTES: u8 = b'B';
const STOP: u8 = b'.';

/// What comes before the first call: a length of 0, which no call has, and the pickle's protocol.
const START: [u8; 7] = [0, 0, 0, 0, 0x80, 4, MARK];
/// What comes after the last call.
pub const END: [u8; 2] = [LIST, STOP];
/// The form of a native value that is a tuple.
const TUPLE_FORM: &[u8] = b"t";

/// Appends the call with this index in its batch, and says whether it could. It cannot if an
/// argument is large enough to be kept, or holds anything but scalars, lists, tuples and dicts.
pub fn put_call(out: &mut Vec<u8>, index: usize, seed: u64, arguments: &[Value]) -> bool {
    if arguments.iter().any(|argument| argument.size() >= LARGE) {
        return false;
    }
    let start = out.len();
    if index == 0 {
        out.extend(START);
    }
    put_content(out, BYTES, &seed.to_le_bytes());
    let is_written = put_items(out, arguments, TUPLE).is_some();
    if is_written {
        out.push(PAIR);
    } else {
        out.truncate(start);
    }
    is_written
}

fn put(out: &mut Vec<u8>, value: &Value) -> Option<()> {
    match value {
        Value::Int(int) if let Ok(small) = i32::try_from(*int) => {
            out.push(INT);
            out.put_i32_le(small);
        }
        Value::Int(int) => put_content(out, LONG, &int.to_le_bytes()),
        Value::Big(big) => put_content(out, LONG, &big.to_signed_bytes_le()),
        Value::Float(float) => {
            out.push(FLOAT);
            out.put_f64(*float);
        }
        Value::Bool(truth) => out.push(if *truth { TRUE } else { FALSE }),
        Value::Null => out.push(NONE),
        Value::Str(text) | Value::Word(text) => put_content(out, TEXT, text.as_bytes()),
        Value::Bytes(bytes) => put_content(out, BYTES, bytes),
        Value::Array(items) if items.layout().is_none() => put_items(out, items.iter(), LIST)?,
        Value::Record(fields) => {
            out.push(MARK);
            for (name, field) in fields.iter() {
                put_content(out, TEXT, name.as_bytes());
                put(out, field)?;
            }
            out.push(DICT);
        }
        Value::Native(native) if native.form.skeleton() == TUPLE_FORM => match &native.view {
            Value::Array(items) if items.layout().is_none() => put_items(out, items.iter(), TUPLE)?,
            _ => return None,
        },
        _ => return None,
    }
    Some(())
}

fn put_items<'v>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = &'v Value>,
    kind: u8,
) -> Option<()> {
    out.push(MARK);
    items.into_iter().try_for_each(|item| put(out, item))?;
    out.push(kind);
    Some(())
}

fn put_content(out: &mut Vec<u8>, opcode: u8, content: &[u8]) {
    out.push(opcode);
    out.put_u32_le(content.len() as u32);
    out.extend_from_slice(content);
}
