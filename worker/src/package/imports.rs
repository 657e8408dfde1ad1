//! Finds what Python source imports, from its tokens alone. It needs no interpreter, and accepts
//! every version's syntax and source with errors, which the host reports.

/// The modules that `source` may import, as dotted names with a dot in front for each level of a
/// relative import. `from a import b` gives `a` and `a.b`, since `b` may be a module.
pub fn imports(source: &str) -> Vec<String> {
    let tokens = tokens(source);
    let mut rest = &tokens[..];
    let mut modules = Vec::new();
    while let Some(token) = rest.split_off_first() {
        match (token, rest) {
            (Word("import"), _) => modules.extend(listed(&mut rest)),
            (Word("from"), _) => {
                let base = dotted(&mut rest);
                // `yield from` and `raise … from` go no further.
                if let [Word("import"), names @ ..] = rest {
                    rest = names;
                    let dot = if base.ends_with('.') { "" } else { "." };
                    let members = listed(&mut rest);
                    modules.extend(members.iter().map(|member| format!("{base}{dot}{member}")));
                    modules.push(base);
                }
            }
            (Word("import_module" | "__import__"), [Sign('('), Text(name), ..]) => {
                modules.push((*name).to_owned());
            }
            _ => {}
        }
    }
    modules
}

#[derive(Clone, Copy)]
enum Token<'a> {
    Word(&'a str),
    /// The inside of a string literal.
    Text(&'a str),
    Sign(char),
}

use Token::{Sign, Text, Word};

/// Reads `a.b as c, d`, with or without brackets.
fn listed(rest: &mut &[Token<'_>]) -> Vec<String> {
    let mut names = Vec::new();
    let mut bracketed = false;
    loop {
        *rest = match *rest {
            [Sign('('), after @ ..] => {
                bracketed = true;
                after
            }
            [Sign('\n'), after @ ..] if bracketed => after,
            [Sign(','), after @ ..] | [Word("as"), _, after @ ..] => after,
            [Word(word), ..] if *word != "import" => {
                names.push(dotted(rest));
                continue;
            }
            _ => return names,
        };
    }
}

fn dotted(rest: &mut &[Token<'_>]) -> String {
    let mut name = String::new();
    loop {
        match rest.first() {
            Some(Sign('.')) => name.push('.'),
            Some(Word(word)) if *word != "import" && (name.is_empty() || name.ends_with('.')) => {
                name.push_str(word);
            }
            _ => return name,
        }
        *rest = &rest[1..];
    }
}

fn tokens(source: &str) -> Vec<Token<'_>> {
    let in_word =
        |letter: char| letter == '_' || letter.is_ascii_alphanumeric() || !letter.is_ascii();
    let mut rest = source.trim_start_matches('\u{feff}');
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            ' ' | '\t' | '\x0c' => 1,
            '#' => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '\\' => escape_length(rest),
            '"' | '\'' => {
                let (text, length) = literal(rest);
                tokens.push(Text(text));
                length
            }
            _ if in_word(first) => {
                let length = rest.find(|letter| !in_word(letter)).unwrap_or(rest.len());
                tokens.push(Word(&rest[..length]));
                length
            }
            _ => {
                tokens.push(Sign(if first == '\r' { '\n' } else { first }));
                1
            }
        };
        rest = &rest[length..];
    }
    tokens
}

/// The length of the backslash that starts `text`, with the character or line end after it.
fn escape_length(text: &str) -> usize {
    if text.starts_with("\\\r\n") { 3 } else { text.chars().take(2).map(char::len_utf8).sum() }
}

/// The inside and the whole length of the literal that starts `text`. An unclosed one ends with
/// its line, which also confines any misreading of quotes nested in an f-string.
fn literal(text: &str) -> (&str, usize) {
    let triple = text.starts_with("\"\"\"") || text.starts_with("'''");
    let quote = &text[..if triple { 3 } else { 1 }];
    let mut at = quote.len();
    while let Some(letter) = text[at..].chars().next() {
        match letter {
            '\\' => at += escape_length(&text[at..]),
            '\n' | '\r' if !triple => break,
            _ if text[at..].starts_with(quote) => {
                return (&text[quote.len()..at], at + quote.len());
            }
            _ => at += letter.len_utf8(),
        }
    }
    ("", at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_form_of_import_is_found() {
        for (source, expected) in [
            ("\u{feff}import a.b as c, données\r\nx = 1", "a.b données"),
            ("def f():\n\tif x: import a; import \\\r\n b\n\tc", "a b"),
            ("from a import (b as c, # d\n e,\n)\nf", "a.b a.e a"),
            ("from . import a\nfrom ..b.c import *\nfrom .d import e", ".a . ..b.c .d.e .d"),
            ("importlib.import_module('a.b'); __import__(\"c\")", "a.b c"),
            ("yield from a\nimport b", "b"),
            ("# import a\n'import b \\' import c'\n'''\nimport d\n'''\nimport e", "e"),
            ("f\"{x[\"'\"]}\"\nimport a", "a"),
        ] {
            assert_eq!(imports(source).join(" "), expected, "in {source:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_first_import_is_found_whatever_follows(
            rest in "(import |from | as |[aé猫.,()'\"#\\\\\r\n ]){0,30}"
        ) {
            prop_assert_eq!(&imports(&format!("import a\n{rest}"))[0], "a");
        }
    }
}
