//! Serde for the data of arrays, which is written out or else named by its memory file.
//!
//! Serde passes no options down to the parts of a value, so the choice is kept for each thread.

use std::cell::RefCell;

use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::memory_file::{self, FileRange, FileReference};

thread_local! {
    /// It is present while this thread is in [`with_references`].
    static REFERENCES: RefCell<Option<References>> = const { RefCell::new(None) };
}

/// The buffers that an encoding only names.
#[derive(Default)]
pub struct References {
    /// Those that an encoder has named.
    pub written: Vec<FileRange>,
    /// The length of those that a decoder has opened.
    pub bytes_read: usize,
}

/// Runs an encoder or decoder that may name memory files.
#[cfg(feature = "dispatch")]
pub fn with_references<T>(code: impl FnOnce() -> T) -> (T, References) {
    let outer = REFERENCES.replace(Some(References::default()));
    let outcome = code();
    (outcome, REFERENCES.replace(outer).unwrap_or_default())
}

/// The data of an array.
#[derive(Serialize, Deserialize)]
pub(super) struct Buffer(#[serde(with = "self")] pub Bytes);

#[derive(Serialize, Deserialize)]
enum EncodedBuffer<'a> {
    Contents(#[serde(with = "serde_bytes")] &'a [u8]),
    Reference(FileReference),
}

pub(super) fn serialize<S: Serializer>(data: &Bytes, out: S) -> Result<S::Ok, S::Error> {
    let reference = REFERENCES.with_borrow_mut(|references| {
        let (references, range) = (references.as_mut()?, memory_file::locate(data)?);
        let reference = FileReference::to(&range);
        references.written.push(range);
        Some(reference)
    });
    reference.map_or(EncodedBuffer::Contents(data), EncodedBuffer::Reference).serialize(out)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Bytes, D::Error> {
    let reference = match EncodedBuffer::deserialize(input)? {
        EncodedBuffer::Contents(contents) => return Ok(memory_file::copy(contents)),
        EncodedBuffer::Reference(reference) => reference,
    };
    REFERENCES.with_borrow_mut(|references| {
        let references = references.as_mut().ok_or(Error::custom("an array lacks its data"))?;
        let data = (reference.open())
            .map_err(|error| Error::custom(format!("cannot open a shared array: {error}")))?;
        references.bytes_read += data.len();
        Ok(data)
    })
}
