//! The changes that the log records. These bytes outlive releases, so they are spelt out here, and
//! owe nothing to the wire format or to the shape of Rust types. docs/store.md describes them.

use std::time::{Duration, SystemTime};

use bytes::{Buf, BufMut};
use dmf_core::Signature;
use dmf_core::observation::ListId;

use super::value_bytes::{put_content, tagged, take_text};

/// The last second of the year 9999. No later time is stored, since it could not be printed.
const LATEST_SECONDS: u64 = 253_402_300_799;

/// What must hold for a stored result to be used again, beside its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    /// Nothing more.
    Nothing,
    /// The facts of this list.
    Facts(ListId),
    /// The call was not observed, so its result serves only the attempt with this token.
    /// See [`Store::attempt`](super::Store::attempt).
    Attempt(u128),
    /// It is not known, because the result comes from format 1 and has not been trusted.
    Format1,
}

/// One change to a store. Only `Record` and `List` have values.
pub enum LogEntry<'a> {
    /// Adds a result.
    Record {
        key: Signature,
        procedure: &'a str,
        saved_seconds: u64,
        computing_micros: u64,
        basis: Basis,
    },
    /// Adds a list of facts.
    List(ListId),
    /// Begins a program's attempt.
    Attempt { program: Signature, token: u128 },
    /// Ends a program's attempt.
    Finish { program: Signature },
    /// Trusts the earlier records from format 1.
    Trust,
    /// Removes the earlier records that were saved before a time, and that belong to one of these
    /// procedures if any are named.
    Removal { before_seconds: u64, procedures: Vec<&'a str> },
}

impl<'a> LogEntry<'a> {
    pub fn record(
        key: Signature,
        procedure: &'a str,
        saved: SystemTime,
        computing: Duration,
        basis: Basis,
    ) -> Self {
        let saved_seconds =
            saved.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let computing_micros = computing.as_micros() as u64;
        Self::Record { key, procedure, saved_seconds, computing_micros, basis }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Record { key, procedure, saved_seconds, computing_micros, basis } => {
                tagged(out, b'R').extend(key.0);
                put_content(out, procedure.as_bytes());
                out.put_u64_le(LATEST_SECONDS.min(*saved_seconds));
                out.put_u64_le(*computing_micros);
                match basis {
                    Basis::Nothing => out.push(b'n'),
                    Basis::Facts(list) => tagged(out, b'f').extend(list.0),
                    Basis::Attempt(token) => tagged(out, b'a').extend(token.to_le_bytes()),
                    Basis::Format1 => out.push(b'1'),
                }
            }
            Self::List(id) => tagged(out, b'L').extend(id.0),
            Self::Attempt { program, token } => {
                tagged(out, b'A').extend(program.0);
                out.put_u128_le(*token);
            }
            Self::Finish { program } => tagged(out, b'F').extend(program.0),
            Self::Trust => out.push(b'T'),
            Self::Removal { before_seconds, procedures } => {
                out.push(b'X');
                out.put_u64_le(*before_seconds);
                out.put_u32_le(procedures.len() as u32);
                procedures.iter().for_each(|name| put_content(out, name.as_bytes()));
            }
        }
    }

    pub fn decode(input: &mut &'a [u8]) -> Option<Self> {
        Some(match input.try_get_u8().ok()? {
            b'R' => Self::Record {
                key: Signature(take_id(input)?),
                procedure: take_text(input)?,
                saved_seconds: input.try_get_u64_le().ok().filter(|it| *it <= LATEST_SECONDS)?,
                computing_micros: input.try_get_u64_le().ok()?,
                basis: match input.try_get_u8().ok()? {
                    b'n' => Basis::Nothing,
                    b'f' => Basis::Facts(ListId(take_id(input)?)),
                    b'a' => Basis::Attempt(input.try_get_u128_le().ok()?),
                    b'1' => Basis::Format1,
                    _ => return None,
                },
            },
            b'L' => Self::List(ListId(take_id(input)?)),
            b'A' => Self::Attempt {
                program: Signature(take_id(input)?),
                token: input.try_get_u128_le().ok()?,
            },
            b'F' => Self::Finish { program: Signature(take_id(input)?) },
            b'T' => Self::Trust,
            b'X' => {
                let (before_seconds, count) =
                    (input.try_get_u64_le().ok()?, input.try_get_u32_le().ok()?);
                let procedures = (0..count).map(|_| take_text(input)).collect::<Option<_>>()?;
                Self::Removal { before_seconds, procedures }
            }
            _ => return None,
        })
    }
}

pub fn take_id(input: &mut &[u8]) -> Option<[u8; 16]> {
    input.split_off(..16)?.try_into().ok()
}
