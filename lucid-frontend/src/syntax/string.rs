//! Decodes string and character literals, with Java's escapes.

use dmf_core::value::Span;

use crate::diagnostic::Diagnostic;

pub(super) fn decode(token: &str, span: Span) -> Result<String, Diagnostic> {
    let (quote, mut rest) = token.split_at(1);
    // UTF-16, so that two `\u` escapes can make one character.
    let mut units = Vec::new();
    while rest != quote {
        let Some(letter) = rest.chars().next() else {
            return Err(Diagnostic::at(span, "this string is not closed")
                .hint(format!("end it with `{quote}` on the same line; `\\n` is a line break")));
        };
        let start = span.end - rest.len() as u32;
        rest = &rest[letter.len_utf8()..];
        if letter == '\\' {
            let (unit, length) = escape(rest).ok_or_else(|| {
                let end = start + 1 + rest.chars().next().map_or(0, char::len_utf8) as u32;
                Diagnostic::at(Span { start, end }, "unknown escape")
                    .hint(r#"write `\\` for a backslash; other escapes are `\n`, `\t`, `\"` and `\u00e9`"#)
            })?;
            units.push(unit);
            rest = &rest[length..];
        } else {
            units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
        }
    }
    let text = String::from_utf16(&units)
        .map_err(|_| Diagnostic::at(span, "this string holds half of a surrogate pair"))?;
    if quote == "'" && text.chars().count() != 1 {
        return Err(Diagnostic::at(span, "single quotes hold exactly one character")
            .hint("put a string in double quotes"));
    }
    Ok(text)
}

/// The code unit that the text after a backslash stands for, and the bytes that it takes.
fn escape(text: &str) -> Option<(u16, usize)> {
    let first = *text.as_bytes().first()?;
    let byte = match first {
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 12,
        b'r' => b'\r',
        b's' => b' ',
        b'"' | b'\'' | b'\\' => first,
        b'0'..=b'7' => {
            let most = if first <= b'3' { 3 } else { 2 };
            let length =
                text.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            return Some((u16::from_str_radix(&text[..length], 8).ok()?, length));
        }
        b'u' => {
            let digits = text.get(1..5).filter(|digits| !digits.starts_with('+'))?;
            return Some((u16::from_str_radix(digits, 16).ok()?, 5));
        }
        _ => return None,
    };
    Some((byte.into(), 1))
}
