//! Cuts Lucid text into tokens. It never fails: the parser reports tokens that make no sense.

use super::{Kind, Token, span};
use crate::segments::tag::{self, TagLine};

/// Adds the tokens from byte `start` up to the next tag line, and returns that line.
pub(crate) fn lex(source: &str, start: usize, tokens: &mut Vec<Token>) -> Option<TagLine> {
    let mut rest = &source[start..];
    loop {
        rest = rest.trim_start_matches(is_space);
        let position = source.len() - rest.len();
        let first = rest.chars().next()?;
        if rest.starts_with("//") {
            rest = &rest[line_length(rest)..];
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let Some((_, after)) = comment.split_once("*/") else {
                tokens.push(Token { kind: Kind::OpenComment, span: span(position, position + 2) });
                return None;
            };
            rest = after;
        } else if first == '#'
            && let Some(line) = tag::line_at(source, position)
        {
            return Some(line);
        } else {
            let (kind, length) = token(first, rest);
            push(source, Token { kind, span: span(position, position + length) }, tokens);
            rest = &rest[length..];
        }
    }
}

/// A keyword is an ordinary name where it names a field, as in `{end: 1}.end`.
fn push(source: &str, mut token: Token, tokens: &mut Vec<Token>) {
    let is_keyword = |token: Token| Kind::keyword(token.text(source)).is_some();
    if let Some(previous) = tokens.last_mut() {
        if previous.kind == Kind::Dot && is_keyword(token) {
            token.kind = Kind::Name;
        } else if token.kind == Kind::Colon && is_keyword(*previous) {
            previous.kind = Kind::Name;
        }
    }
    tokens.push(token);
}

fn token(first: char, text: &str) -> (Kind, usize) {
    let after = &text[first.len_utf8()..];
    match first {
        '0'..='9' => (Kind::Number, number_length(text)),
        '.' if after.starts_with(|next: char| next.is_ascii_digit()) => {
            (Kind::Number, number_length(text))
        }
        '"' | '\'' => (Kind::String, string_length(text)),
        '\\' if after.starts_with(char::is_alphabetic) => {
            (Kind::ContextOperator, 1 + word(after).len())
        }
        _ if first.is_alphabetic() || matches!(first, '_' | '$') => {
            let word = word(text);
            (Kind::keyword(word).unwrap_or(Kind::Name), word.len())
        }
        _ => [2, 1]
            .into_iter()
            .find_map(|length| Some((Kind::symbol(text.get(..length)?)?, length)))
            .unwrap_or((Kind::Unknown, first.len_utf8())),
    }
}

fn word(text: &str) -> &str {
    &text[..name_length(text)]
}

/// The bytes that the name at the start of the text takes.
pub(crate) fn name_length(text: &str) -> usize {
    text.find(|letter| !is_name_part(letter)).unwrap_or(text.len())
}

/// Letters that touch a number belong to it, so that `2x` is one bad number.
fn number_length(text: &str) -> usize {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let exponent = if is_hex { ['p', 'P'] } else { ['e', 'E'] };
    let mut length = word(text).len();
    if text[length..].starts_with('.') {
        length += 1 + word(&text[length + 1..]).len();
    }
    if text[..length].ends_with(exponent) && text[length..].starts_with(['+', '-']) {
        length += 1 + word(&text[length + 1..]).len();
    }
    length
}

/// A string that is not closed ends with its line.
pub(crate) fn string_length(text: &str) -> usize {
    let quote = text.as_bytes()[0];
    let mut escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        match byte {
            b'\n' | b'\r' => return index,
            _ if byte == quote && !escaped => return index + 1,
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    text.len()
}

/// The bytes before the first line end.
pub(crate) fn line_length(text: &str) -> usize {
    text.find(['\n', '\r']).unwrap_or(text.len())
}

pub(crate) fn is_space(letter: char) -> bool {
    letter.is_whitespace() || letter == '\u{feff}'
}

/// Combining marks count, since some systems store `é` as two characters.
pub(crate) fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '$' || unicode_ident::is_xid_continue(letter)
}
