//! Values in the notation of `.ipl` source.

use std::fmt::{self, Display, Formatter, Write};

use itertools::Itertools;

use super::Value;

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
            Self::Array(items) => write!(out, "[{}]", items.values().format(", ")),
            Self::Set(members) => write!(out, "{{{}}}", members.values().format(", ")),
            Self::Context(pairs) if pairs.is_empty() => out.write_str("[:]"),
            Self::Context(pairs) => {
                let pairs = pairs.iter().map(|(dimension, tag)| format!("{dimension}: {tag}"));
                write!(out, "[{}]", pairs.format(", "))
            }
            Self::Record(fields) => {
                let fields = fields.fields().map(|(name, value)| field(name, value));
                write!(out, "{{{}}}", fields.format(", "))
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

fn field(name: &str, value: &Value) -> impl Display {
    fmt::from_fn(move |out| {
        if is_name(name) { out.write_str(name) } else { quoted(name, out) }?;
        write!(out, ": {value}")
    })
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
