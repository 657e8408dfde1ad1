//! Reads values in pLucid's notation. Text that is no value gives an error value with the cause.

use std::collections::VecDeque;

use dmf_core::Value;
use num_bigint::BigInt;

use crate::spelling::excerpt;
use crate::syntax::{MAX_DIGITS, is_space, line_length, name_length};

const SIGNS: &str = "+-*/$&=<>:#^";

/// Turns lines of input into values, as each is completed. A list may run over several lines.
#[derive(Default)]
pub struct ValueReader {
    lists: Lists,
    /// The values that the lines so far hold, and that the caller has not taken.
    pub values: VecDeque<Value>,
}

impl ValueReader {
    /// Takes one or more whole lines.
    pub fn feed(&mut self, lines: &str) {
        let mut rest = lines.trim_start_matches(is_space);
        while !rest.is_empty() {
            let (value, length) =
                match self.lists.open.is_empty().then(|| top_level_item(rest)).flatten() {
                    Some((value, length)) => (Some(value), length),
                    None => self.lists.take(rest),
                };
            self.values.extend(value);
            rest = rest[length..].trim_start_matches(is_space);
        }
    }

    /// Notes the end of the input, which cuts short a list that is still open.
    pub fn finish(&mut self) {
        if !std::mem::take(&mut self.lists).open.is_empty() {
            self.values.push_back(Value::error("the input ends inside a list"));
        }
    }
}

/// Reads an item that can only stand outside a list, where `-` and `"` are words of their own.
fn top_level_item(text: &str) -> Option<(Value, usize)> {
    match text.as_bytes() {
        [b'@', ..] => Some((Value::Eod, 1)),
        [b'?', ..] => Some((Value::error("the input is `?`"), 1)),
        [b'-' | b'.', b'0'..=b'9', ..] | [b'-' | b'~', b'.', b'0'..=b'9', ..] => Some(number(text)),
        [b'"', inner @ ..] => {
            let length =
                word_length(&text[1..]).filter(|&length| inner.get(length) == Some(&b'"'))?;
            Some((word(&text[1..=length])?, length + 2))
        }
        _ => (word_length(text) == Some(3) && text.starts_with("nil")).then(|| (list(vec![]), 3)),
    }
}

/// The lists that are being read, outermost first.
#[derive(Default)]
pub(super) struct Lists {
    open: Vec<Vec<Value>>,
}

impl Lists {
    /// Takes one bracket or atom. Returns the value that it completes, if any, and its length.
    pub fn take(&mut self, text: &str) -> (Option<Value>, usize) {
        let (value, length) = match text.as_bytes() {
            [b'[', rest @ ..] if !rest.starts_with(b"%") => {
                self.open.push(Vec::new());
                return (None, 1);
            }
            [b']', ..] if let Some(items) = self.open.pop() => (list(items), 1),
            _ => atom(text),
        };
        let Some(items) = self.open.last_mut() else { return (Some(value), length) };
        items.push(value);
        (None, length)
    }
}

fn list(items: Vec<Value>) -> Value {
    let error = items.iter().find(|item| matches!(item, Value::Error(_))).cloned();
    error.unwrap_or_else(|| {
        Value::array(items).unwrap_or_else(|limit| Value::error(limit.to_string()))
    })
}

fn atom(text: &str) -> (Value, usize) {
    let first = text.chars().next().unwrap_or_default();
    match text.as_bytes() {
        [b'0'..=b'9', ..] | [b'~', b'0'..=b'9', ..] => number(text),
        _ if matches!(first, '`' | '‘') => string(text, first),
        _ if let Some(length) = word_length(text) => (word_or_boolean(&text[..length]), length),
        _ => {
            let cause =
                format!("`{}` starts no number, word, string or list", first.escape_debug());
            (Value::error(cause), first.len_utf8())
        }
    }
}

/// The word with this spelling, if there is one. `true` and `false` are the booleans.
pub fn word(text: &str) -> Option<Value> {
    (word_length(text) == Some(text.len())).then(|| word_or_boolean(text))
}

fn word_or_boolean(word: &str) -> Value {
    word.parse().map_or_else(|_| Value::Word(word.into()), Value::Bool)
}

fn word_length(text: &str) -> Option<usize> {
    match text.chars().next()? {
        first if first.is_alphabetic() => Some(name_length(text)),
        first if SIGNS.contains(first) => {
            Some(text.find(|sign| !SIGNS.contains(sign)).unwrap_or(text.len()))
        }
        _ if ["(%", "%)", "[%", "%]"].iter().any(|bracket| text.starts_with(bracket)) => Some(2),
        first => "().,;\"".contains(first).then_some(1),
    }
}

/// The text starts with a digit, after any minus sign and point.
fn number(text: &str) -> (Value, usize) {
    let digits_from =
        |start: usize| start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = digits_from(usize::from(text.starts_with(['-', '~'])));
    let fraction = if text[whole..].starts_with('.') { digits_from(whole + 1) } else { whole };
    let length = match text.as_bytes()[fraction..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'~' | b'-' | b'+', b'0'..=b'9', ..] => {
            digits_from(fraction + 2)
        }
        _ => fraction,
    };
    let plain = text[..length].replace('~', "-");
    let value = if length > whole {
        plain.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
    } else {
        (length <= MAX_DIGITS).then(|| plain.parse::<BigInt>().ok()).flatten().map(Value::from)
    };
    let too_large =
        || Value::error(format!("`{}` is too large a number", excerpt(&text[..length])));
    (value.unwrap_or_else(too_large), length)
}

/// Reads a string and its length. Curved quotes count too, since typeset programs have them.
fn string(text: &str, opener: char) -> (Value, usize) {
    let closer = if opener == '`' { '\'' } else { '’' };
    let (mut decoded, mut rest) = (Some(String::new()), &text[opener.len_utf8()..]);
    while let Some(letter) = rest.chars().next().filter(|letter| !matches!(letter, '\n' | '\r')) {
        rest = &rest[letter.len_utf8()..];
        if letter == closer {
            let unknown =
                || Value::error(r"this string has an unknown escape; write `\\` for a backslash");
            return (
                decoded.map_or_else(unknown, |text| text.as_str().into()),
                text.len() - rest.len(),
            );
        }
        match if letter == '\\' { escape(rest) } else { Some((letter, 0)) } {
            Some((letter, length)) => {
                decoded.iter_mut().for_each(|decoded| decoded.push(letter));
                rest = &rest[length..];
            }
            None => decoded = None,
        }
    }
    (
        Value::error(format!("this string is not closed with `{closer}` on its line")),
        line_length(text),
    )
}

/// The character that the text after a backslash stands for, as in C, and the bytes that it takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let coded = |start: usize, radix: u32| {
        let length =
            text[start..].chars().take(3 - start).take_while(|digit| digit.is_digit(radix)).count();
        let code = u32::from_str_radix(&text[start..start + length], radix).ok()?;
        Some((char::from_u32(code)?, start + length))
    };
    let letter = match text.chars().next()? {
        '0'..='7' => return coded(0, 8),
        'x' => return coded(1, 16),
        'a' => '\x07',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'v' => '\x0b',
        'f' => '\x0c',
        'r' => '\r',
        same @ ('\\' | '\'' | '"' | '`' | '?') => same,
        _ => return None,
    };
    Some((letter, 1))
}
