//! Prints values in pLucid's notation.

use std::fmt::{self, Display, Formatter, Write};

use dmf_core::Value;

/// A value as pLucid prints it: `~3`, `` `text' ``, `[a [1]]`, `?` for an error and `@` for `eod`.
pub fn show(value: &Value) -> impl Display {
    fmt::from_fn(|out| write(value, out))
}

fn write(value: &Value, out: &mut Formatter<'_>) -> fmt::Result {
    match value.view() {
        Value::Int(_) | Value::Big(_) => out.write_str(&value.to_string().replace('-', "~")),
        // Adding zero makes a negative zero positive.
        Value::Float(float) => out.write_str(&(float + 0.0).to_string().replace('-', "~")),
        Value::Str(text) => string(text, out),
        Value::Array(items) => {
            out.write_char('[')?;
            for (index, item) in items.values().enumerate() {
                out.write_str(if index == 0 { "" } else { " " })?;
                write(&item, out)?;
            }
            out.write_char(']')
        }
        Value::Eod => out.write_char('@'),
        Value::Error(_) => out.write_char('?'),
        _ => value.fmt(out),
    }
}

fn string(text: &str, out: &mut Formatter<'_>) -> fmt::Result {
    out.write_char('`')?;
    for letter in text.chars() {
        match letter {
            '\'' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", letter.escape_default()),
            _ if letter.is_control() => write!(out, "\\{:03o}", u32::from(letter)),
            _ => out.write_char(letter),
        }?;
    }
    out.write_char('\'')
}
