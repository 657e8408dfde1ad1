//! The requests that a worker sends a host, and its replies, as docs/host-protocol.md gives them.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use dmf_core::Value;
use dmf_core::value::LimitError;

use super::values::{self, Fault};

const VERSION: i64 = 2;
/// A batch's tokens must fit the smallest pipe.
pub const MAX_CALLS: usize = 4096;
/// A batch takes no further call once it is this long.
const FULL_BATCH: usize = 1 << 20;

/// The first request, which has the host load the program.
pub fn load(mark: &[u8], source: &Path, file_name: &str) -> Vec<u8> {
    let source = Value::Bytes(source.as_os_str().as_bytes().into());
    let fields = [Value::Int(VERSION), Value::Bytes(mark.into()), source, file_name.into()];
    let mut frame = vec![0; 4];
    values::put_array(&mut frame, &fields);
    seal(&mut frame);
    frame
}

/// A request to call `target` with the first few of these argument lists, and how many those are.
pub fn batch<'a>(target: &str, calls: impl Iterator<Item = Cow<'a, [Value]>>) -> (Vec<u8>, usize) {
    let mut frame = vec![0; 4];
    values::put_text(&mut frame, target);
    let mut count = 0;
    for arguments in calls {
        let start = frame.len();
        frame.extend([0; 4]);
        values::put_array(&mut frame, &arguments);
        seal(&mut frame[start..]);
        count += 1;
        if count == MAX_CALLS || frame.len() >= FULL_BATCH {
            break;
        }
    }
    seal(&mut frame);
    (frame, count)
}

/// Puts the length of the rest in the first four bytes.
fn seal(part: &mut [u8]) {
    let length = (part.len() - 4) as u32;
    part[..4].copy_from_slice(&length.to_le_bytes());
}

pub enum Reply {
    /// The host is ready for calls.
    Loaded,
    /// A call has ended, after this long.
    Answered(Answer, Duration),
    /// The host found no token, and dropped the rest of its batch.
    Stopped,
}

pub enum Answer {
    Value(Value),
    PastLimit(LimitError),
    Raised { cause: String, trace: String },
    Unusable(String),
}

/// Takes a reply from the front of `inbox`, if all of it has arrived.
pub fn take_reply(inbox: &mut BytesMut, home: &Arc<str>) -> Result<Option<Reply>, Fault> {
    let mut rest = &inbox[..];
    let Ok(length) = rest.try_get_u32_le() else { return Ok(None) };
    let Some(mut frame) = rest.get(..length as usize) else { return Ok(None) };
    let kind = frame.try_get_u8()?;
    let computing = Duration::from_nanos(frame.try_get_u64_le()?);
    let answered = |answer| Reply::Answered(answer, computing);
    let reply = match kind {
        b'L' => Reply::Loaded,
        b'S' => Reply::Stopped,
        b'V' => answered(match values::take(&mut frame, home) {
            Err(Fault::Limit(limit)) => Answer::PastLimit(limit),
            value => Answer::Value(value?),
        }),
        b'E' => {
            answered(Answer::Raised { cause: message(&mut frame)?, trace: message(&mut frame)? })
        }
        b'U' => answered(Answer::Unusable(message(&mut frame)?)),
        _ => return Err(Fault::Garbled),
    };
    inbox.advance(4 + length as usize);
    Ok(Some(reply))
}

/// Messages come as bytes, since a compiler's output need not be UTF-8.
fn message(frame: &mut &[u8]) -> Result<String, Fault> {
    match values::take(frame, &Arc::default())? {
        Value::Bytes(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        _ => Err(Fault::Garbled),
    }
}
