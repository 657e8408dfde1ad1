//! Values written on a command line.

use dmf_core::Value;

use crate::core::ExprKind;
use crate::syntax::{self, Kind};
use crate::{MAX_SOURCE_SIZE, Options, compile};

/// The value of a literal: a number with or without a minus sign, a boolean, `eod`, a quoted
/// string, or an array or record of those. Any other text is itself, as a string.
///
/// So is a whole number with a leading zero. `007` and `02134` are labels, and reading them as
/// octal, as source text does, would silently change them. The same goes for `30d` and `2F`, which
/// source text reads as floats.
pub fn literal(text: &str) -> Value {
    constant(text).unwrap_or_else(|| text.into())
}

fn constant(text: &str) -> Option<Value> {
    if text.len() > MAX_SOURCE_SIZE || !holds_only_data(text) {
        return None;
    }
    let program = compile(text, &Options::default()).ok()?;
    match &program[program.result].kind {
        ExprKind::Literal(value) => Some(value.clone()),
        _ => None,
    }
}

fn is_label(number: &str) -> bool {
    let stem = number.strip_suffix(['d', 'D', 'f', 'F']);
    syntax::is_octal(number) || stem.is_some_and(|stem| stem.bytes().all(|it| it.is_ascii_digit()))
}

/// Whether the text is free of all that compiling would drop: comments, brackets, signs, zeros.
fn holds_only_data(text: &str) -> bool {
    let mut tokens = Vec::new();
    syntax::lex(text, 0, &mut tokens);
    let (mut end, mut previous) = (0, Kind::EndOfText);
    for token in tokens {
        let is_data = match token.kind {
            Kind::Number => !is_label(token.text(text)),
            Kind::Minus => previous != Kind::Minus,
            Kind::OpenParen | Kind::Plus | Kind::Semicolon => false,
            _ => true,
        };
        if !is_data || !text[end..token.span.start as usize].trim().is_empty() {
            return false;
        }
        (end, previous) = (token.span.end as usize, token.kind);
    }
    text[end..].trim().is_empty()
}
