//! The requests that a worker sends a host, and its replies, as docs/host-protocol.md gives them.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use dmf_core::Value;
use dmf_core::value::{Layout, LimitError};

use super::callee::Callee;
use super::request::{self, Request};
use super::values::{self, Encoding, Numbering, ReplyError, pickled};

const VERSION: i64 = 3;
/// The most calls in a batch. Their tokens must fit in the smallest pipe.
pub const MAX_CALLS: usize = 4096;
/// A batch takes no further call once it is this long.
const FULL_BATCH: usize = 1 << 20;
/// Fewer calls than this are not worth the import of Python's unpickler.
const WORTH_PICKLING: usize = 8;

/// The first request, which has the host load the program.
pub fn load(mark: &[u8], source: &Path, file_name: &str) -> Request {
    let source = Value::Bytes(source.as_os_str().as_bytes().into());
    let fields = [Value::Int(VERSION), Value::Bytes(mark.into()), source, file_name.into()];
    let mut request = Request::new(0);
    values::put_array(&mut request, &fields, Encoding::Plain, &mut |_| None);
    request
}

/// A request to call one procedure.
pub struct BatchRequest {
    request: Request,
    encoding: Encoding,
    /// Whether the calls are one pickle. Until there is a call, whether they may be.
    is_pickled: bool,
    pub calls: usize,
}

impl BatchRequest {
    /// `keywords` are the names of each call's last arguments, and `waiting` calls are left to send.
    pub fn new(callee: &Callee<'_>, keywords: &[String], waiting: usize) -> Self {
        let (mut request, encoding) = (Request::new(request::most_files()), callee.encoding());
        values::put_text(&mut request, callee.target());
        values::put_text(&mut request, &keywords.join(","));
        let is_pickled =
            encoding == Encoding::Native && keywords.is_empty() && waiting >= WORTH_PICKLING;
        Self { request, encoding, is_pickled, calls: 0 }
    }

    pub fn is_full(&self) -> bool {
        let Request { frame, files, .. } = &self.request;
        self.calls == MAX_CALLS || frame.len() >= FULL_BATCH || !files.is_empty()
    }

    /// Adds a call, and says whether it could. The first call always can be added.
    pub fn add(&mut self, seed: u64, arguments: &[Value], kept: &mut impl Numbering) -> bool {
        let request = &mut self.request;
        if self.is_pickled && !pickled::put_call(&mut request.frame, self.calls, seed, arguments) {
            if self.calls > 0 {
                return false;
            }
            self.is_pickled = false;
        }
        if !self.is_pickled {
            let start = request.frame.len();
            request.frame.extend([0; 4]);
            request.frame.extend(seed.to_le_bytes());
            values::put_array(request, arguments, self.encoding, kept);
            request::write_length(&mut request.frame[start..]);
        }
        self.calls += 1;
        true
    }

    pub fn finish(mut self) -> Request {
        if self.is_pickled {
            self.request.frame.extend(pickled::END);
        }
        self.request
    }
}

/// A request to keep a value under a number, in place of any that has it. It may bring up to
/// `most_files` memory files.
pub fn keep(number: u32, value: &Value, encoding: Encoding, most_files: usize) -> Request {
    let depth = if holds_object(value, encoding) { -1 } else { value.depth() as i64 };
    let mut request = Request::new(most_files);
    for field in [&"".into(), &Value::Int(number.into()), &Value::Int(depth), value] {
        values::put(&mut request, field, encoding, &mut |_| None);
    }
    request
}

/// A request to drop the value that has a number.
pub fn forget(number: u32) -> Request {
    keep(number, &Value::Bool(false), Encoding::Plain, 0)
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

pub enum HostReply {
    /// The host is ready for calls.
    Loaded,
    /// A call has ended. If it was too quick to have printed, the host may have written no mark.
    Answered { answer: CallResult, computing: Duration, has_mark: bool },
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

/// If a frame announces the memory files of the next reply, how many there are.
pub fn announced_files(frame: &[u8]) -> Option<usize> {
    let mut count = frame.strip_prefix(b"F")?;
    count.try_get_u64_le().ok().map(|count| count as usize)
}

/// Decodes a reply, without its length. `files` are the contents of its memory files.
pub fn reply(frame: &[u8], unit: &Arc<str>, files: &[Bytes]) -> io::Result<HostReply> {
    decode(frame, unit, files).map_err(|_| io::Error::other(ReplyError::Malformed))
}

fn decode(mut frame: &[u8], unit: &Arc<str>, files: &[Bytes]) -> Result<HostReply, ReplyError> {
    let kind = frame.try_get_u8()?;
    let computing = Duration::from_nanos(frame.try_get_u64_le()?);
    let answered = |answer| HostReply::Answered { answer, computing, has_mark: kind != b'Q' };
    Ok(match kind {
        b'L' => HostReply::Loaded,
        b'S' => HostReply::Stopped,
        b'V' | b'Q' => answered(match values::take(&mut frame, unit, files) {
            Err(ReplyError::Limit(limit)) => CallResult::PastLimit(limit),
            value => CallResult::Value(value?),
        }),
        b'H' => answered(CallResult::Held(values::take(&mut frame, unit, files)?)),
        b'E' => answered(CallResult::Raised {
            cause: message(&mut frame)?,
            trace: message(&mut frame)?,
        }),
        b'U' => answered(CallResult::Unusable(message(&mut frame)?)),
        _ => return Err(ReplyError::Malformed),
    })
}

/// Messages come as bytes, since a compiler's output need not be UTF-8.
fn message(frame: &mut &[u8]) -> Result<String, ReplyError> {
    match values::take(frame, &Arc::default(), &[])? {
        Value::Bytes(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        _ => Err(ReplyError::Malformed),
    }
}
