//! Values in the notation of `.ipl` source.

use std::fmt::{self, Display, Formatter, Write};

use super::{Array, Value};

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => write!(out, "{int}"),
            Self::Big(big) => write!(out, "{big}"),
            // `Debug` is the shortest form that reads back exactly, and keeps `.0`.
            Self::Float(float) => write!(out, "{float:?}"),
            Self::Bool(truth) => write!(out, "{truth}"),
            Self::Str(text) => quoted(text, out),
            Self::Bytes(bytes) => write!(out, "b\"{}\"", bytes.escape_ascii()),
            Self::Word(word) => out.write_str(word),
            Self::Array(items) => listed(['[', ']'], items, out),
            Self::Set(members) => listed(['{', '}'], members, out),
            Self::Context(pairs) if pairs.is_empty() => out.write_str("[:]"),
            Self::Context(pairs) => {
                out.write_char('[')?;
                for (index, (dimension, tag)) in pairs.iter().enumerate() {
                    write!(out, "{}{dimension}: {tag}", separator(index))?;
                }
                out.write_char(']')
            }
            Self::Record(fields) => {
                out.write_char('{')?;
                for (index, (name, value)) in fields.iter().enumerate() {
                    out.write_str(separator(index))?;
                    if is_name(name) { out.write_str(name) } else { quoted(name, out) }?;
                    write!(out, ": {value}")?;
                }
                out.write_char('}')
            }
            Self::Object(object) if object.fields.is_empty() => out.write_str(&object.label),
            Self::Object(object) => {
                write!(out, "{}{}", object.label, Self::Record(object.fields.clone()))
            }
            Self::Native(native) => native.view.fmt(out),
            Self::Null => out.write_str("null"),
            Self::Eod => out.write_str("eod"),
            Self::Error(failure) => write!(out, "error({})", failure.cause),
        }
    }
}

fn listed([open, close]: [char; 2], items: &Array, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_char(open)?;
    for (index, item) in items.values().enumerate() {
        write!(out, "{}{item}", separator(index))?;
    }
    out.write_char(close)
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

fn quoted(text: &str, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_char('"')?;
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", letter.escape_default()),
            _ if letter.is_control() => write!(out, "\\u{:04x}", u32::from(letter)),
            _ => out.write_char(letter),
        }?;
    }
    out.write_char('"')
}
