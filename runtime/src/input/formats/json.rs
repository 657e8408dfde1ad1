//! JSON and JSON Lines. Integers keep all their digits.

use std::fmt;
use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_DEPTH};
use num_bigint::BigInt;
use serde::Deserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::row_parser::{MAX_DIGITS, RowParser};
use crate::input::cursor::TextCursor;
use crate::input::error::{ReadError, quote};

/// Whether the first line is only a bracket, which JSON Lines cannot start with.
pub fn is_indented(text: &mut TextCursor) -> Result<bool, ReadError> {
    let start = text.position();
    let is_bracket = text.line()?.is_some_and(|line| matches!(line.trim(), "[" | "{"));
    text.go_to(start);
    Ok(is_bracket)
}

/// One value on each line.
pub struct JsonLinesParser;

impl RowParser for JsonLinesParser {
    fn row(&mut self, text: &mut TextCursor) -> Result<Option<Value>, ReadError> {
        loop {
            let line = text.position().line();
            match text.line()? {
                Some(json) if json.trim().is_empty() => {}
                json => return json.map(|json| parse(json, line)).transpose(),
            }
        }
    }
}

/// The elements of one array, or else values one after another.
pub struct JsonParser {
    /// The offset after the array's `[`.
    array: Option<u64>,
}

impl JsonParser {
    pub fn new(text: &mut TextCursor) -> Result<Self, ReadError> {
        let array = (skip_space(text)? == Some(b'[')).then(|| {
            text.advance(1);
            text.position().offset
        });
        Ok(Self { array })
    }
}

impl RowParser for JsonParser {
    fn row(&mut self, text: &mut TextCursor) -> Result<Option<Value>, ReadError> {
        let is_first = self.array == Some(text.position().offset);
        let refuse =
            |text: &TextCursor, why: &str| Err(ReadError::At(text.position().line(), why.into()));
        match (self.array, skip_space(text)?) {
            (None, None) => return Ok(None),
            (Some(_), None) => return refuse(text, "the input ends before the array's `]`"),
            (Some(_), Some(b']')) => {
                text.advance(1);
                let more = "more follows the array; for one array on each line, write `jsonl:FILE`";
                return skip_space(text)?.map_or(Ok(None), |_| refuse(text, more));
            }
            (Some(_), Some(b',')) if !is_first => {
                text.advance(1);
                if skip_space(text)? == Some(b']') {
                    return refuse(text, "JSON allows no comma after the last element");
                }
            }
            (Some(_), _) if !is_first => return refuse(text, "expected `,` or `]`"),
            _ => {}
        }
        let (line, mut finder) = (text.position().line(), EndFinder::default());
        let json = text.take(|piece| {
            piece
                .iter()
                .position(|&byte| finder.ends_before(byte))
                .or_else(|| finder.is_closed.then_some(piece.len()))
        })?;
        parse(json, line).map(Some)
    }
}

/// Moves to the next byte that is not white space.
fn skip_space(text: &mut TextCursor) -> Result<Option<u8>, ReadError> {
    loop {
        match text.ahead()?.first().copied() {
            Some(byte) if byte.is_ascii_whitespace() => text.advance(1),
            other => return Ok(other),
        }
    }
}

/// Finds where a value ends without validating it. It needs no byte past a closing bracket, for
/// which a pipe might have to wait.
#[derive(Default)]
struct EndFinder {
    is_begun: bool,
    is_closed: bool,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl EndFinder {
    fn ends_before(&mut self, byte: u8) -> bool {
        let is_begun = std::mem::replace(&mut self.is_begun, true);
        match byte {
            _ if self.is_closed => return true,
            _ if std::mem::take(&mut self.is_escaped) => {}
            b'"' => self.in_string = !self.in_string,
            b'\\' => self.is_escaped = self.in_string,
            _ if self.in_string => {}
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' if self.depth > 0 => {
                self.depth -= 1;
                self.is_closed = self.depth == 0;
            }
            _ => return is_begun && self.depth == 0 && b",]} \t\r\n".contains(&byte),
        }
        false
    }
}

fn parse(json: &str, line: u64) -> Result<Value, ReadError> {
    let whole: &RawValue = serde_json::from_str(json).map_err(|error| {
        let below = error.line().saturating_sub(1);
        let text = json.lines().nth(below).unwrap_or_default();
        let near =
            quote(text[text.floor_char_boundary(error.column().saturating_sub(20))..].trim());
        let rest = text.get(error.column().saturating_sub(1)..).unwrap_or_default();
        let cause = match ["NaN", "Infinity"].iter().find(|word| rest.starts_with(**word)) {
            Some(word) => format!("it has no `{word}`; write `null` for a missing number"),
            None => cause(&error),
        };
        ReadError::At(line + below as u64, format!("{near} is not JSON: {cause}"))
    })?;
    let mut finder = EndFinder::default();
    let too_deep = |byte| !finder.ends_before(byte) && finder.depth > MAX_DEPTH;
    if json.len() > MAX_DEPTH && whole.get().bytes().any(too_deep) {
        return Err(ReadError::At(line, LimitError::TooDeep.to_string()));
    }
    ValueBuilder.value(whole).map_err(|cause| ReadError::At(line, cause))
}

/// serde's message without its line and column, which count from the start of the row.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).into()
}

/// Builds values from text that is known to be JSON. serde alone would round a large integer.
#[derive(Clone, Copy)]
struct ValueBuilder;

impl ValueBuilder {
    fn value(self, raw: &RawValue) -> Result<Value, String> {
        let json = raw.get();
        match json.as_bytes()[0] {
            b'n' => Ok(Value::Null),
            b't' | b'f' => Ok(Value::Bool(json == "true")),
            b'"' | b'[' | b'{' => stacker::maybe_grow(64 << 10, 1 << 20, || {
                raw.deserialize_any(self).map_err(|error| cause(&error))
            }),
            _ if let Ok(int) = json.parse() => Ok(Value::Int(int)),
            _ if json.contains(['.', 'e', 'E']) => {
                let float = json.parse().ok().filter(|float: &f64| float.is_finite());
                float.map(Value::Float).ok_or_else(|| "a number is too large for a float".into())
            }
            _ if json.len() > MAX_DIGITS => {
                Err(format!("an integer has more than the limit of {MAX_DIGITS} digits"))
            }
            _ => Ok(json.parse::<BigInt>().expect("it is a JSON integer").into()),
        }
    }
}

impl<'de> Visitor<'de> for ValueBuilder {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string, an array or an object")
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(element) = elements.next_element()? {
            items.push(self.value(element).map_err(de::Error::custom)?);
        }
        Value::array(items).map_err(de::Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut fields: Vec<(Arc<str>, Value)> = Vec::new();
        while let Some((key, member)) = members.next_entry()? {
            fields.push((key, self.value(member).map_err(de::Error::custom)?));
        }
        let mut keys: Vec<&str> = fields.iter().map(|(key, _)| &**key).collect();
        keys.sort_unstable();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(de::Error::custom(format!("an object has the key {:?} twice", pair[0])));
        }
        Value::record(fields).map_err(de::Error::custom)
    }
}
