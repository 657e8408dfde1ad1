//! Values written on a command line.

use dmf_core::Value;

use crate::core::ExprKind;
use crate::syntax::{self, TokenKind};
use crate::{MAX_SOURCE_SIZE, Options, compile};

/// The value of a literal: a number with or without a minus sign, a boolean, `null`, `eod`, a
/// quoted string, or an array or record of those. Python's `True`, `False` and `None` count too, as
/// do its single quotes inside brackets. Any other text is itself, as a string.
///
/// So is a whole number with a leading zero. `007` and `02134` are labels, and reading them as
/// octal, as source text does, would silently change them. The same goes for `30d` and `2F`, which
/// source text reads as floats.
pub fn literal(text: &str) -> Value {
    constant(&from_python_notation(text)).unwrap_or_else(|| text.into())
}

/// The text with Python's constants and strings written as in Lucid.
fn from_python_notation(text: &str) -> String {
    let in_brackets = text.trim_start().starts_with(['[', '{']);
    let (mut lucid, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = if first == '"' || first == '\'' && in_brackets {
            copy_string(rest, first, &mut lucid)
        } else {
            let word = &rest[..syntax::name_length(rest).max(first.len_utf8())];
            lucid.push_str(match word {
                _ if rest[word.len()..].trim_start().starts_with(':') => word,
                "True" => "true",
                "False" => "false",
                "None" => "null",
                _ => word,
            });
            word.len()
        };
        rest = &rest[length..];
    }
    lucid
}

/// Appends the string that starts `text` in double quotes, and returns its length in `text`.
fn copy_string(text: &str, quote: char, lucid: &mut String) -> usize {
    lucid.push('"');
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        match letter {
            _ if letter == quote => {
                lucid.push('"');
                return at + 1;
            }
            '"' => lucid.push_str("\\\""),
            '\\' => match letters.next() {
                Some((_, '\'')) => lucid.push('\''),
                escaped => lucid.extend([letter].into_iter().chain(escaped.map(|(_, it)| it))),
            },
            _ => lucid.push(letter),
        }
    }
    text.len()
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

/// Whether a number token, such as `007` or `30d`, is more likely meant as a code than as a number.
fn is_identifier_like(number: &str) -> bool {
    let stem = number.strip_suffix(['d', 'D', 'f', 'F']);
    syntax::is_octal(number) || stem.is_some_and(|stem| stem.bytes().all(|it| it.is_ascii_digit()))
}

/// Whether the text has nothing that compiling would drop: comments, round brackets, extra signs or
/// leading zeros. Text that has such things stays a string.
fn holds_only_data(text: &str) -> bool {
    let mut tokens = Vec::new();
    syntax::lex(text, 0, &mut tokens);
    let (mut end, mut previous) = (0, TokenKind::EndOfText);
    for token in tokens {
        let is_data = match token.kind {
            TokenKind::Number => !is_identifier_like(token.text(text)),
            TokenKind::Minus => previous != TokenKind::Minus,
            TokenKind::OpenParen | TokenKind::Plus | TokenKind::Semicolon => false,
            _ => true,
        };
        if !is_data || !text[end..token.span.start as usize].trim().is_empty() {
            return false;
        }
        (end, previous) = (token.span.end as usize, token.kind);
    }
    text[end..].trim().is_empty()
}
