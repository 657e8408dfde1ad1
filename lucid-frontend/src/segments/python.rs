//! Reads just enough Python to find a segment's end and its top-level definitions.

use dmf_core::Language;
use rustc_hash::FxHashMap;

use super::tag::{self, TagLine};
use super::{Export, ExportKind};
use crate::arity::Arity;
use crate::parameters::{Parameter, Parameters};
use crate::syntax::ast::Name;
use crate::syntax::{self, is_name_part};

/// A word, a string or one other character.
struct Piece<'a> {
    name: Name<'a>,
    starts_line: bool,
}

/// Adds the names that the segment from byte `start` binds, and returns the line that ends it.
pub(super) fn scan<'a>(
    source: &'a str,
    start: usize,
    exports: &mut Vec<Export<'a>>,
    lists: &mut FxHashMap<u32, Parameters>,
) -> Option<TagLine> {
    let (pieces, next) = pieces(source, start);
    let mut decorated = false;
    let words: Vec<&str> = pieces.iter().map(|piece| piece.name.text).collect();
    for line in (0..pieces.len()).filter(|&index| pieces[index].starts_line) {
        let mut function = |index: usize, rest| {
            let certain = if decorated { None } else { parameters(rest) };
            let arity = certain.as_ref().map_or(Arity::ANY, Parameters::arity);
            lists.extend(certain.map(|list| (pieces[line + index].name.span.start, list)));
            (index, ExportKind::Function(arity))
        };
        let (index, kind) = match &words[line..] {
            ["@", ..] => {
                decorated = true;
                continue;
            }
            ["def", _, rest @ ..] => function(1, rest),
            ["async", "def", _, rest @ ..] => function(2, rest),
            ["class", _, ..] => (1, ExportKind::Class),
            [_, "=", ..] => (0, ExportKind::Assignment),
            ["from", ..] => {
                let statement = pieces[line + 1..].iter().take_while(|piece| !piece.starts_line);
                let names = statement.skip_while(|piece| piece.name.text != "import").skip(1);
                let (language, kind) = (Language::Python, ExportKind::Import);
                exports.extend(names.map(|piece| Export { name: piece.name, language, kind }));
                continue;
            }
            _ => continue,
        };
        decorated &= kind == ExportKind::Assignment;
        exports.push(Export { name: pieces[line + index].name, language: Language::Python, kind });
    }
    next
}

/// A function's parameters, if they are certain.
fn parameters(signature: &[&str]) -> Option<Parameters> {
    let mut outer = Vec::new();
    let mut depth = 0;
    for &word in signature.strip_prefix(&["("])? {
        match word {
            ")" if depth == 0 => return Some(sort_parameters(&outer)),
            "lambda" | "def" => return None,
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ if depth == 0 => outer.push(word),
            _ => {}
        }
    }
    None
}

fn sort_parameters(words: &[&str]) -> Parameters {
    let (mut list, mut is_past_star) = (Parameters::default(), false);
    for words in words.split(|word| *word == ",") {
        match words {
            [] => {}
            ["/"] => list.positional.iter_mut().for_each(|parameter| parameter.name.clear()),
            ["*", "*", ..] => list.more_keywords = true,
            ["*", name @ ..] => (is_past_star, list.more_positional) = (true, !name.is_empty()),
            [name, ..] => {
                let group =
                    if is_past_star { &mut list.keyword_only } else { &mut list.positional };
                group.push(Parameter { name: (*name).into(), required: !words.contains(&"=") });
            }
        }
    }
    list
}

fn pieces(source: &str, start: usize) -> (Vec<Piece<'_>>, Option<TagLine>) {
    let mut pieces = Vec::new();
    let mut position = start;
    while let Some(first) = source[position..].chars().next() {
        let rest = &source[position..];
        let length = match first {
            '#' => match tag::line_at(source, position) {
                Some(line) => return (pieces, Some(line)),
                None => syntax::line_length(rest),
            },
            '"' | '\'' => string_length(rest),
            '\\' if rest[1..].starts_with(['"', '\'', '\\']) => 2,
            _ if is_name_part(first) => {
                rest.find(|letter| !is_name_part(letter)).unwrap_or(rest.len())
            }
            _ => first.len_utf8(),
        };
        if !matches!(first, '#' | '\\') && !first.is_whitespace() {
            let name =
                Name { text: &rest[..length], span: syntax::span(position, position + length) };
            pieces.push(Piece { name, starts_line: source[..position].ends_with(['\n', '\r']) });
        }
        position += length;
    }
    (pieces, None)
}

/// A string that is never closed ends early, and Python reports it when it loads the segment.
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
