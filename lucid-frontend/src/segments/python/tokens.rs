//! Cuts Python source into tokens. It accepts every version's syntax, and source with errors, which
//! Python itself reports later.

use std::iter;

use crate::syntax::ast::Name;
use crate::syntax::{is_name_part, line_length, name_length, span};

/// The words, strings, comments, line ends and other single characters from byte `start` on.
/// Spaces are left out, and so is a backslash with the character or line end after it.
pub(super) fn tokens(source: &str, mut start: usize) -> impl Iterator<Item = Name<'_>> {
    let next = move || {
        let rest = &source[start..];
        let length = match rest.chars().next()? {
            '#' => line_length(rest),
            '"' | '\'' => string_length(rest),
            '\\' if rest.starts_with("\\\r\n") => 3,
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            first if is_name_part(first) => name_length(rest),
            first => first.len_utf8(),
        };
        start += length;
        Some(Name { text: &rest[..length], span: span(start - length, start) })
    };
    let is_left_out =
        |first: char| first == '\\' || first.is_whitespace() && !"\n\r".contains(first);
    iter::from_fn(next).filter(move |token| !token.text.starts_with(is_left_out))
}

/// A string that is never closed ends with its line, or at once if it has triple quotes. That also
/// confines any misreading of quotes nested in an f-string.
fn string_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let quote = if bytes.starts_with(&[bytes[0]; 3]) { &bytes[..3] } else { &bytes[..1] };
    let mut index = quote.len();
    while let Some(rest) = bytes.get(index..).filter(|rest| !rest.is_empty()) {
        index += match rest {
            _ if rest.starts_with(quote) => return index + quote.len(),
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            [b'\n' | b'\r', ..] if quote.len() == 1 => return index,
            _ => 1,
        };
    }
    if quote.len() == 1 { text.len() } else { quote.len() }
}
