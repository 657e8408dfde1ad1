//! Helpers for messages: guesses at a misspelt name, and short forms of long text.

/// Comparing two names takes the product of their lengths, so longer ones get no guess.
const LONGEST_NAME: usize = 64;

/// The candidate that `name` is most likely a misspelling of, if any is near enough.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let length = name.chars().count();
    if length > LONGEST_NAME {
        return None;
    }
    let tolerance = (length + 1) / 3;
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A hint that names the [`closest`] candidate.
pub(crate) fn did_you_mean<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    closest(name, candidates).map(|guess| format!("did you mean `{guess}`?"))
}

/// The text on one line, without its middle if it is long.
pub(crate) fn excerpt(text: &str) -> String {
    const KEPT: usize = 30;
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.len() <= 2 * KEPT + 10 {
        return one_line(text);
    }
    let head = &text[..text.floor_char_boundary(KEPT)];
    let tail = &text[text.ceil_char_boundary(text.len() - KEPT)..];
    format!("{} … {}", one_line(head), one_line(tail))
}
