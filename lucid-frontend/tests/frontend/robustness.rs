//! Properties that hold for any text: no panic, and a well-formed core that prints faithfully.

use lucid_frontend::core::{DefinitionKind, ExprKind, Program};
use lucid_frontend::plucid::ValueReader;
use lucid_frontend::{Dialect, Options, classify, literal};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::{compile_with, plucid, program};

const PROGRAM: &str = "#funcdecl\n immutable int p ( int ) ; \n#PYTHON\n@ d \ndef p ( a , * b ) : ''' x ''' \n#LUCID\n
    f [ d ] ( x ) @.d 2 where dimension d ; x = 0x1F fby.d if x < 2. then { a : \"é\\n\" } . a else p ( [ x ] ) fi ;
    f . t ( y ) = sum.t ( y wvr.t z ) where z = not iseod y ; end ; end";

const LUCX: &str = r"x @ { [ d : a to b , e : 2 ] } \hiding { e } where dimension d : finite { < a , b > : 2 } ;
    dimension e : { INF- to 4 step 2 } ; x = sum . d ( next . e # e ) ; end";

const PLUCID: &str = r#"f ( x ) :: [ a [ ~1.5 ] `s' ] asa case y of "w" : [% hd nil , error %] ; default : cond z : 1 ;
    default : 2 ; end ; end where x is current index ; f ( a ) = if a eq 1 then a else 2 fi ; end"#;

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
    "to",
    "step",
    "INF+",
    "<",
    ">",
    "\\union",
    "0",
    "0.5",
    "9223372036854775807",
    "`",
    "‘",
    "~",
    "[%",
    "%]",
    "::",
    "case",
    "cond",
    "default",
    "is",
    "current",
    "nil",
    "",
];

/// If the text compiles, its core is a tree, and printing that and compiling again changes nothing.
fn check(source: &str) {
    literal(source);
    ValueReader::default().feed(source);
    classify(source, Dialect::Ipl);
    classify(source, Dialect::PLucid);
    if let Ok(program) = compile_with(source, &plucid::options()) {
        assert_tree(&program);
        assert!(!program.to_string().is_empty());
    }
    if let Ok(first) = compile_with(source, &Options::default()) {
        assert_tree(&first);
        assert!(first.to_dot().ends_with("}\n"));
        if !first.tag_sets.is_empty() {
            return;
        }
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
        waiting.extend(program[id].kind.operands());
        if let ExprKind::Where { definitions, .. } = &program[id].kind {
            waiting.extend(definitions.iter().map(|&id| match program[id].kind {
                DefinitionKind::Variable(body) | DefinitionKind::Function { body, .. } => body,
                DefinitionKind::Parameter => panic!("a `where` lists a parameter"),
            }));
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
        "A @ [d: B]",
        "[d: A to B]",
        "{A, B}",
        "A \\hiding {d}",
        "A \\union B",
        "A @ {B}",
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
        for program in [PROGRAM, LUCX, PLUCID] {
            let mut words: Vec<_> = program.split(' ').collect();
            for (place, piece) in &edits {
                *place.get_mut(&mut words) = piece;
            }
            check(&words.join(" "));
        }
    }

    #[test]
    fn the_printed_core_compiles_to_the_same_core(subject in expression()) {
        let source = format!("{subject} where dimension d; x = 1; f.t(x) = x; end");
        program(&source);
        check(&source);
    }
}

#[test]
fn the_programs_that_are_mutated_compile() {
    assert_tree(&program(PROGRAM));
    assert_tree(&program(LUCX));
    assert_tree(&compile_with(PLUCID, &plucid::options()).unwrap());
}
