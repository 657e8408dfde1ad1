//! Classes of characters, and the lengths of names, strings and lines, which all the lexers share.

/// The bytes that the name at the start of the text takes.
pub(crate) fn name_length(text: &str) -> usize {
    text.find(|letter| !is_name_part(letter)).unwrap_or(text.len())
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
