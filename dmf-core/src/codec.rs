//! Turns data into bytes and back. No other module knows which encoding does that.
//!
//! The bytes carry no version: a format that is built on them puts its own in front.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::{Deserialize, Serialize};

use crate::value::MAX_SIZE;
use crate::value::buffer::with_references;
use crate::value::memory_file::FileRange;

/// The decoder counts every integer and length at its full width, which can make a value seem
/// three times its size, and a call may carry two of the largest.
const DECODE_LIMIT: usize = 6 * MAX_SIZE;

const CONFIG: Configuration<LittleEndian, Varint, Limit<DECODE_LIMIT>> =
    bincode::config::standard().with_limit();

/// Bytes that are not the encoding of what was asked for, or that pass a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot decode: {0}")]
pub struct DecodeError(String);

/// The encoding of a [`Value`](crate::Value), or of anything that derives `Serialize`.
///
/// # Panics
/// If a hand-written `Serialize` fails, or writes a sequence of unknown length.
pub fn encode<T: Serialize + ?Sized>(item: &T) -> Vec<u8> {
    // Room for one small call or result, which would otherwise grow it three times.
    let mut bytes = Vec::with_capacity(64);
    encode_into(item, &mut bytes);
    bytes
}

/// Appends what [`encode`] would return.
pub fn encode_into<T: Serialize + ?Sized>(item: &T, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(item, bytes, CONFIG).expect("plain data has an encoding");
}

/// As [`encode`], for another process of this machine and user. Arrays that are in
/// [memory files](crate::value::memory_file) are only named. Keep the ranges that this returns
/// until the other process has decoded the bytes.
pub fn encode_by_reference<T: Serialize + ?Sized>(item: &T) -> (Vec<u8>, Vec<FileRange>) {
    let (bytes, references) = with_references(|| encode(item));
    (bytes, references.written)
}

/// As [`decode`], but it also reads what [`encode_by_reference`] wrote. With the item, it returns
/// the length of the arrays that were only named.
pub fn decode_by_reference<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
) -> Result<(T, usize), DecodeError> {
    let (item, references) = with_references(|| decode(bytes));
    Ok((item?, references.bytes_read))
}

/// Reads back exactly one item. Values are held to their limits on size and depth.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    match decode_prefix(bytes)? {
        (item, []) => Ok(item),
        (_, rest) => Err(DecodeError(format!("{} bytes are left over", rest.len()))),
    }
}

/// Reads one item, and returns it with the bytes that follow it.
pub fn decode_prefix<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
) -> Result<(T, &'a [u8]), DecodeError> {
    bincode::serde::borrow_decode_from_slice(bytes, CONFIG)
        .map(|(item, read)| (item, &bytes[read..]))
        .map_err(|error| DecodeError(error.to_string()))
}
