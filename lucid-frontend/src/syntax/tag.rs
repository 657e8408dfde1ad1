//! The lines that start segments.

use dmf_core::Language;

use super::characters::is_space;

/// What a segment holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SegmentTag {
    Lucid,
    Prototypes,
    Types,
    Foreign(Language),
}

const TAGS: [(&str, SegmentTag); 13] = [
    ("LUCID", SegmentTag::Lucid),
    ("GIPL", SegmentTag::Lucid),
    ("INDEXICALLUCID", SegmentTag::Lucid),
    ("LUCX", SegmentTag::Lucid),
    ("JLUCID", SegmentTag::Lucid),
    ("OBJECTIVELUCID", SegmentTag::Lucid),
    ("funcdecl", SegmentTag::Prototypes),
    ("typedecl", SegmentTag::Types),
    ("PYTHON", SegmentTag::Foreign(Language::Python)),
    ("JAVA", SegmentTag::Foreign(Language::Java)),
    ("C", SegmentTag::Foreign(Language::C)),
    ("CPP", SegmentTag::Foreign(Language::Cpp)),
    ("SHELL", SegmentTag::Foreign(Language::Shell)),
];

/// A line that holds only a tag.
pub(crate) struct TagLine {
    pub tag: SegmentTag,
    /// The line's first byte.
    pub start: usize,
    /// The next line's first byte.
    pub end: usize,
}

/// The tag line that the `#` at byte `hash` belongs to, if it belongs to one.
pub(crate) fn line_at(source: &str, hash: usize) -> Option<TagLine> {
    let is_blank = |letter: char| !matches!(letter, '\n' | '\r') && is_space(letter);
    let before = source[..hash].trim_end_matches(is_blank);
    if !before.is_empty() && !before.ends_with(['\n', '\r']) {
        return None;
    }
    TAGS.iter().find_map(|&(word, tag)| {
        let rest = source[hash + 1..].strip_prefix(word)?.trim_start_matches(is_blank);
        let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| rest.starts_with(end));
        let end = source.len() - rest.len() + line_end.or(rest.is_empty().then_some(""))?.len();
        Some(TagLine { tag, start: before.len(), end })
    })
}

/// The language that `#word` names.
pub(crate) fn language(word: &str) -> Option<Language> {
    TAGS.iter().find_map(|entry| match *entry {
        (tag, SegmentTag::Foreign(language)) if tag == word => Some(language),
        _ => None,
    })
}

/// A hint for someone who may have meant `#word` as a tag.
pub(crate) fn hint_for(word: &str) -> Option<String> {
    let (tag, _) = TAGS.iter().find(|(tag, _)| tag.len() > 1 && tag.eq_ignore_ascii_case(word))?;
    Some(format!("to start a segment, write `#{tag}` on a line that holds nothing else"))
}

/// A hint for a `#word` that is written like a tag, and is none.
pub(crate) fn hint_for_unknown(word: &str) -> Option<String> {
    let foreign = TAGS.iter().filter(|(_, tag)| matches!(tag, SegmentTag::Foreign(_)));
    let tags: Vec<_> = foreign.map(|(word, _)| format!("`#{word}`")).collect();
    (word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase()))
        .then(|| format!("the segments for procedures are {}", tags.join(", ")))
}
