//! Finds what Python source imports, from its tokens alone, so that no interpreter is needed.

use super::tokens::tokens;
use crate::syntax::is_name_part;

/// The modules that `source` may import, as dotted names with a dot in front for each level of a
/// relative import. `from a import b` gives `a` and `a.b`, since `b` may be a module.
pub fn python_imports(source: &str) -> Vec<String> {
    // Triple quotes are a token by themselves only if never closed, and then no code follows.
    let tokens: Vec<_> = tokens(source, 0)
        .map(|token| token.text)
        .take_while(|text| !matches!(*text, "\"\"\"" | "'''"))
        .filter(|text| !text.starts_with('#'))
        .collect();
    let mut rest = &tokens[..];
    let mut modules = Vec::new();
    while let Some(&token) = rest.split_off_first() {
        match (token, rest) {
            ("import", _) => modules.extend(take_list(&mut rest)),
            ("from", _) => {
                let base = take_dotted_name(&mut rest);
                // `yield from` and `raise … from` go no further.
                if let ["import", names @ ..] = rest {
                    rest = names;
                    let dot = if base.ends_with('.') { "" } else { "." };
                    let members = take_list(&mut rest);
                    modules.extend(members.iter().map(|member| format!("{base}{dot}{member}")));
                    modules.push(base);
                }
            }
            ("import_module" | "__import__", ["(", name, ..]) if name.starts_with(['"', '\'']) => {
                modules.push(name.trim_matches(['"', '\'']).to_owned());
            }
            _ => {}
        }
    }
    modules
}

/// Takes `a.b as c, d`, with or without brackets, and returns `a.b` and `d`.
fn take_list(rest: &mut &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    let mut bracketed = false;
    loop {
        *rest = match *rest {
            ["(", after @ ..] => {
                bracketed = true;
                after
            }
            ["\n" | "\r", after @ ..] if bracketed => after,
            [",", after @ ..] | ["as", _, after @ ..] => after,
            [word, ..] if is_name(word) => {
                names.push(take_dotted_name(rest));
                continue;
            }
            _ => return names,
        };
    }
}

fn take_dotted_name(rest: &mut &[&str]) -> String {
    let mut name = String::new();
    while let [token, after @ ..] = *rest
        && (*token == "." || is_name(token) && (name.is_empty() || name.ends_with('.')))
    {
        name.push_str(token);
        *rest = after;
    }
    name
}

fn is_name(token: &str) -> bool {
    token.starts_with(is_name_part) && token != "import"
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
            assert_eq!(python_imports(source).join(" "), expected, "in {source:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_first_import_is_found_whatever_follows(
            rest in "(import |from | as |[aé猫.,()'\"#\\\\\r\n ]){0,30}"
        ) {
            prop_assert_eq!(&python_imports(&format!("import a\n{rest}"))[0], "a");
        }
    }
}
