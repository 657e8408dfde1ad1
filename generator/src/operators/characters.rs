//! Finds the characters of long strings, without counting from the start each time.

use std::cell::RefCell;
use std::sync::Arc;

/// The offset of every so many characters is kept. Counting fewer is quicker than looking them up.
const STRIDE: usize = 128;
/// How many strings are remembered. A comparison reads two by turns.
const REMEMBERED: usize = 4;

struct CharOffsets {
    text: Arc<str>,
    length: usize,
    /// Where each stride of characters starts. There are none if the text is ASCII.
    offsets: Vec<usize>,
}

thread_local! {
    /// The strings that were indexed lately, oldest first.
    static RECENT: RefCell<Vec<CharOffsets>> = const { RefCell::new(Vec::new()) };
}

/// How many characters a string has.
pub(super) fn count(text: &Arc<str>) -> usize {
    if text.len() < 8 * STRIDE {
        text.chars().count()
    } else {
        with_offsets(text, |known| known.length)
    }
}

/// The string from a position on, which is empty past its end.
pub(super) fn from(text: &Arc<str>, position: usize) -> &str {
    let (offset, further) = match position {
        0..STRIDE => (0, position),
        _ => with_offsets(text, |known| match position {
            _ if position >= known.length => (text.len(), 0),
            _ if known.offsets.is_empty() => (position, 0),
            _ => (known.offsets[position / STRIDE], position % STRIDE),
        }),
    };
    let mut rest = text[offset..].chars();
    if let Some(last) = further.checked_sub(1) {
        rest.nth(last);
    }
    rest.as_str()
}

fn with_offsets<T>(text: &Arc<str>, look: impl FnOnce(&CharOffsets) -> T) -> T {
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().find(|known| Arc::ptr_eq(&known.text, text)) {
            return look(known);
        }
        recent.retain(|known| Arc::strong_count(&known.text) > 1);
        recent.drain(..recent.len().saturating_sub(REMEMBERED - 1));
        let length = text.chars().count();
        let starts = text.char_indices().map(|(offset, _)| offset).step_by(STRIDE);
        let offsets = if length == text.len() { Vec::new() } else { starts.collect() };
        look(recent.push_mut(CharOffsets { text: text.clone(), length, offsets }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_position_of_many_strings_is_found() {
        let texts = ["a", "é", "a猫", "ab🙂", "abc", "ü "].map(|it| Arc::from(it.repeat(400)));
        for position in 0..1300 {
            for text in &texts {
                assert_eq!(from(text, position), text.chars().skip(position).collect::<String>());
                assert_eq!(count(text), text.chars().count());
            }
        }
    }
}
