//! Properties that hold for any text: no panic, and a well-formed core that prints faithfully.

use lucid_frontend::core::{DefinitionKind, ExprKind, Program};
use lucid_frontend::{Options, literal};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{compile_with, program};

const PROGRAM: &str = "#funcdecl\n immutable int p ( int ) ; \n#PYTHON\n@ d \ndef p ( a , * b ) : ''' x ''' \n#LUCID\n
    f [ d ] ( x ) @.d 2 where dimension d ; x = 0x1F fby.d if x < 2. then { a : \"é\\n\" } . a else p ( [ x ] ) fi ;
    f . t ( y ) = sum.t ( y wvr.t z ) where z = not iseod y ; end ; end";

const PIECES: &[&str] = &[
    "where",
    "end",
    "if",
    "then",
    "else",
    "elseif",
    "fi",
    "dimension",
    "fby",
    "asa",
    "first",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ";",
    ":",
    ".",
    "#",
    "@",
    "@.d",
    "=",
    "==",
    "+",
    "-",
    "**",
    "x",
    "d",
    "f",
    "1",
    "1e",
    "0x",
    "\"",
    "'",
    "\\",
    "\\u",
    "/*",
    "//",
    "\n",
    "\r",
    "\t",
    "é",
    "\u{feff}",
    "\u{301}",
    "\n#PYTHON\n",
    "\n#LUCID\n",
    "\n#funcdecl\n",
    "\ndef ",
    "'''",
    "immutable",
    "",
];

/// If the text compiles, its core is a tree, and printing that and compiling again changes nothing.
fn check(source: &str) {
    literal(source);
    if let Ok(first) = compile_with(source, &Options::default()) {
        assert_tree(&first);
        let second = program(&first.to_string());
        let searches =
            first.expressions.iter().filter(|each| matches!(each.kind, ExprKind::Search { .. }));
        assert_eq!(second.definitions.len(), first.definitions.len() + searches.count());
        assert_eq!(shape(&second), shape(&first));
    }
}

/// The printed text without the suffixes that keep names apart, which may be dealt differently.
fn shape(program: &Program) -> String {
    let mut in_suffix = false;
    let text = program.to_string();
    let kept = text.chars().filter(|&letter| {
        in_suffix = letter == '_' || (in_suffix && letter.is_ascii_digit());
        !in_suffix && !letter.is_whitespace()
    });
    kept.collect()
}

fn assert_tree(program: &Program) {
    let mut reached = Vec::new();
    let mut waiting = vec![program.result];
    while let Some(id) = waiting.pop() {
        reached.push(id.0 as usize);
        match &program[id].kind {
            ExprKind::Literal(_) | ExprKind::Variable(_) | ExprKind::Tag(_) => {}
            ExprKind::Apply(_, arguments)
            | ExprKind::Procedure(_, arguments)
            | ExprKind::Call { arguments, .. } => waiting.extend(arguments),
            ExprKind::Record(fields) => waiting.extend(fields.iter().map(|(_, value)| value)),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => waiting.extend([left, right]),
            ExprKind::If { condition, then, otherwise } => {
                waiting.extend([condition, then, otherwise])
            }
            ExprKind::At { body, tag, .. } => waiting.extend([body, tag]),
            ExprKind::Search { condition, .. } => waiting.push(*condition),
            ExprKind::Where { body, definitions, .. } => {
                waiting.push(*body);
                waiting.extend(definitions.iter().map(|&id| match program[id].kind {
                    DefinitionKind::Variable(body) | DefinitionKind::Function { body, .. } => body,
                    DefinitionKind::Parameter => panic!("a `where` lists a parameter"),
                }));
            }
        }
    }
    reached.sort_unstable();
    assert!(reached.into_iter().eq(0..program.expressions.len()));
}

fn expression() -> impl Strategy<Value = String> {
    let leaf =
        select(&["x", "1", "-2", "0.5", "#.d", "eod", "\"s\"", "[]"][..]).prop_map(String::from);
    let forms = &[
        "A + B",
        "A - B",
        "A * B",
        "A ** B",
        "-A",
        "+A",
        "not A",
        "A < B",
        "A and B",
        "A or B",
        "A @.d B",
        "A fby.d B",
        "A wvr.d B",
        "A asa.d B",
        "A upon.d B",
        "next.d A",
        "iseod A",
        "A[B]",
        "A.k",
        "[A, B]",
        "{k: A}",
        "if A then B else x",
        "f.d(A)",
        "min(A, B)",
        "mean.d(A)",
        "collect.d(A)",
        "pi_digits(A)",
        "A where dimension d; x = B; end",
    ][..];
    leaf.prop_recursive(4, 16, 2, move |inner| {
        (select(forms), inner.clone(), inner).prop_map(|(form, a, b)| {
            form.replace('A', &format!("({a})")).replace('B', &format!("({b})"))
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1974),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_text_never_panics(letters in prop::collection::vec(any::<char>(), 0..40)) {
        check(&String::from_iter(letters));
    }

    #[test]
    fn token_soup_never_panics(pieces in prop::collection::vec(select(PIECES), 0..20), gap in select(&["", " "][..])) {
        check(&pieces.join(gap));
    }

    #[test]
    fn a_mutated_program_never_panics(edits in prop::collection::vec((any::<Index>(), select(PIECES)), 1..4)) {
        let mut words: Vec<_> = PROGRAM.split(' ').collect();
        for (place, piece) in edits {
            *place.get_mut(&mut words) = piece;
        }
        check(&words.join(" "));
    }

    #[test]
    fn the_printed_core_compiles_to_the_same_core(subject in expression()) {
        let source = format!("{subject} where dimension d; x = 1; f.t(x) = x; end");
        program(&source);
        check(&source);
    }
}

#[test]
fn the_program_that_is_mutated_compiles() {
    assert_tree(&program(PROGRAM));
}
