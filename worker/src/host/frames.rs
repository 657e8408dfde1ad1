//! The requests that a worker sends a host, and its replies, as docs/host-protocol.md gives them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Buf;
use dmf_core::Value;
use dmf_core::value::{Layout, LimitError};

use super::callee::Callee;
use super::values::{self, Encoding, Numbering, ReplyError};

const VERSION: i64 = 3;
/// The most calls in a batch. Their tokens must fit in the smallest pipe.
pub const MAX_CALLS: usize = 4096;
/// A batch takes no further call once it is this long.
const FULL_BATCH: usize = 1 << 20;

/// The first request, which has the host load the program.
pub fn load(mark: &[u8], source: &Path, file_name: &str) -> Vec<u8> {
    let source = Value::Bytes(source.as_os_str().as_bytes().into());
    let fields = [Value::Int(VERSION), Value::Bytes(mark.into()), source, file_name.into()];
    let mut frame = vec![0; 4];
    values::put_array(&mut frame, &fields, Encoding::Plain, &mut |_| None);
    write_length(&mut frame);
    frame
}

/// A request to call one procedure.
pub struct BatchRequest {
    frame: Vec<u8>,
    encoding: Encoding,
    pub calls: usize,
}

impl BatchRequest {
    /// `keywords` are the names of each call's last arguments.
    pub fn new(callee: &Callee<'_>, keywords: &[String]) -> Self {
        let mut frame = vec![0; 4];
        values::put_text(&mut frame, callee.target());
        values::put_text(&mut frame, &keywords.join(","));
        Self { frame, encoding: callee.encoding(), calls: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.calls == MAX_CALLS || self.frame.len() >= FULL_BATCH
    }

    pub fn add(&mut self, seed: u64, arguments: &[Value], kept: &mut impl Numbering) {
        let start = self.frame.len();
        self.frame.extend([0; 4]);
        self.frame.extend(seed.to_le_bytes());
        values::put_array(&mut self.frame, arguments, self.encoding, kept);
        write_length(&mut self.frame[start..]);
        self.calls += 1;
    }

    /// Returns `requests` with this batch appended.
    pub fn after(mut self, mut requests: Vec<u8>) -> Vec<u8> {
        write_length(&mut self.frame);
        if requests.is_empty() {
            return self.frame;
        }
        requests.append(&mut self.frame);
        requests
    }
}

/// Adds a request to keep a value under a number, in place of any that has it.
pub fn keep(requests: &mut Vec<u8>, number: u32, value: &Value, encoding: Encoding) {
    let depth = if holds_object(value, encoding) { -1 } else { value.depth() as i64 };
    let start = requests.len();
    requests.extend([0; 4]);
    for field in [&"".into(), &Value::Int(number.into()), &Value::Int(depth), value] {
        values::put(requests, field, encoding, &mut |_| None);
    }
    write_length(&mut requests[start..]);
}

/// Adds a request to drop the value that has a number.
pub fn forget(requests: &mut Vec<u8>, number: u32) {
    keep(requests, number, &Value::Bool(false), Encoding::Plain);
}

/// Whether a value, as it is sent, holds anything but scalars, arrays and records.
fn holds_object(value: &Value, encoding: Encoding) -> bool {
    let holds = |member: &Value| holds_object(member, encoding);
    match value {
        Value::Array(items) | Value::Set(items) => match items.layout() {
            None => items.iter().any(holds),
            Some(Layout::Packed(_)) => encoding == Encoding::Native,
            Some(_) => true,
        },
        Value::Record(fields) => fields.iter().any(|(_, field)| holds(field)),
        Value::Native(native) => encoding == Encoding::Native || holds(&native.view),
        _ => matches!(value, Value::Object(_)),
    }
}

/// Writes the length of the rest of `part` into its first four bytes.
fn write_length(part: &mut [u8]) {
    let length = (part.len() - 4) as u32;
    part[..4].copy_from_slice(&length.to_le_bytes());
}

pub enum HostReply {
    /// The host is ready for calls.
    Loaded,
    /// A call has ended with this result, and took this long.
    Answered(CallResult, Duration),
    /// The host found no token, and dropped the rest of its batch.
    Stopped,
}

pub enum CallResult {
    Value(Value),
    /// The call's value, which the host also holds for the next call, in place of any earlier one.
    Held(Value),
    PastLimit(LimitError),
    Raised {
        cause: String,
        trace: String,
    },
    Unusable(String),
}

/// Takes a reply from the front of `inbox`, if all of it has arrived.
pub fn take_reply(inbox: &mut &[u8], unit: &Arc<str>) -> Result<Option<HostReply>, ReplyError> {
    let mut rest = *inbox;
    let Ok(length) = rest.try_get_u32_le() else { return Ok(None) };
    let Some(mut frame) = rest.get(..length as usize) else { return Ok(None) };
    let kind = frame.try_get_u8()?;
    let computing = Duration::from_nanos(frame.try_get_u64_le()?);
    let answered = |answer| HostReply::Answered(answer, computing);
    let reply = match kind {
        b'L' => HostReply::Loaded,
        b'S' => HostReply::Stopped,
        b'V' => answered(match values::take(&mut frame, unit) {
            Err(ReplyError::Limit(limit)) => CallResult::PastLimit(limit),
            value => CallResult::Value(value?),
        }),
        b'H' => answered(CallResult::Held(values::take(&mut frame, unit)?)),
        b'E' => answered(CallResult::Raised {
            cause: message(&mut frame)?,
            trace: message(&mut frame)?,
        }),
        b'U' => answered(CallResult::Unusable(message(&mut frame)?)),
        _ => return Err(ReplyError::Malformed),
    };
    inbox.advance(4 + length as usize);
    Ok(Some(reply))
}

/// Messages come as bytes, since a compiler's output need not be UTF-8.
fn message(frame: &mut &[u8]) -> Result<String, ReplyError> {
    match values::take(frame, &Arc::default())? {
        Value::Bytes(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        _ => Err(ReplyError::Malformed),
    }
}
