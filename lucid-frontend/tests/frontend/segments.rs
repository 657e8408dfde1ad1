//! Hybrid programs: where segments end, and which procedures they hold.

use dmf_core::Language;
use dmf_core::unit::BaseType::{self, Any, Double, Integer, Text};

use crate::{compile_with, errors, program};

#[test]
fn a_segment_keeps_its_text_and_first_line() {
    let program = program(
        "// top\n#PYTHON \r\nimport a\r\n#LUCID\n1\n#typedecl\n#PYTHON\n#include <x>\nb = 2",
    );
    let segments: Vec<_> =
        program.segments.iter().map(|each| (each.first_line, &*each.text)).collect();
    assert_eq!(segments, [(3, "import a\r\n"), (8, "#include <x>\nb = 2")]);
}

#[test]
fn strings_and_comments_hold_no_tags_or_definitions() {
    let python = "'''\n#LUCID\ndef a(): pass\n\\''''\n# it's \"\"\"\ns = \"'''\" #LUCID\nif s:\n    def b(): pass\ndef c(): pass\n";
    let source = |call| format!("/*\n#JAVA\n*/\n#PYTHON\n{python}#LUCID\n{call}");
    assert_eq!(program(&source("c()")).segments[0].text, python);
    assert!(errors(&source("a()")).contains("unknown name `a`"));
    assert!(errors(&source("b()")).contains("unknown name `b`"));
}

#[test]
fn broken_python_is_left_for_python_to_report() {
    for python in ["def f(:\n", "def f(): '''\n", "def f(): 'a\n"] {
        assert_eq!(program(&format!("#PYTHON\n{python}#LUCID\nf()")).segments[0].text, python);
    }
}

#[test]
fn argument_counts_are_checked_only_where_they_are_certain() {
    for (python, allowed) in [
        ("def f(): pass", &[0][..]),
        (
            "async def f(\n  a: dict[str, int], # one, two\n  b=(1, 2),\n  c=',',\n) -> int: pass",
            &[1, 2, 3],
        ),
        ("def f(a, /, b, *, c=1, **d): pass", &[2]),
        ("def f(a, *b, c=1): pass", &[1, 2, 3, 4]),
        ("@cache(\n  1)\ndef f(a): pass", &[0, 1, 2, 3, 4]),
        ("@cache\ndef g(): pass\ndef f(a): pass", &[1]),
        ("def f(a=lambda x, y: 1): pass", &[0, 1, 2, 3, 4]),
        ("def f(a): pass\nf = wrap(f)", &[0, 1, 2, 3, 4]),
        ("def f(a): pass\ndef f(a, b): pass", &[2]),
        ("def f(*a): pass\n#funcdecl\nunsigned long[] f(char* text, double);", &[2]),
        ("def f(*a): pass\n#funcdecl\nvoid f(void);", &[0]),
    ] {
        let compiles = |count: &usize| {
            let source = format!("#PYTHON\n{python}\n#LUCID\nf[d]({})", "1,".repeat(*count));
            compile_with(&source, &Default::default()).is_ok()
        };
        assert_eq!((0..5).filter(compiles).collect::<Vec<_>>(), allowed, "{python}");
    }
}

#[test]
fn procedures_know_their_language_and_whether_they_are_immutable() {
    let program = program(
        "[a(), b(), a(), pi_digits(1), levenshtein(1, 2), echo(1), sleep_ms(1)]
#PYTHON
def a(): pass
def b(): pass
def pi_digits(n): pass
sleep_ms = 5
#funcdecl
immutable int a(); immutable echo, a; int b();",
    );
    let found: Vec<_> = program
        .procedures
        .iter()
        .map(|each| (&*each.name, each.unit.as_ref().map(|unit| unit.language), each.immutable))
        .collect();
    let python = Some(Language::Python);
    assert_eq!(
        found,
        [
            ("a", python, true),
            ("b", python, false),
            ("pi_digits", python, false),
            ("levenshtein", None, true),
            ("echo", None, true),
            ("sleep_ms", None, false),
        ]
    );
}

#[test]
fn each_language_s_strings_and_comments_hide_tags_and_definitions() {
    for (tag, text) in [
        (
            "JAVA",
            "/*\n#LUCID\n*/ String s = \"\"\"\n#C\n\"\"\"; char c = '{'; int[] a = g(new int[] {1});\nclass A { int g() {} }\n@SuppressWarnings({\"g()\"}) <T> T f(Map<T, T> m) throws E { g(); }\n",
        ),
        (
            "CPP",
            "#define X \\\n int g() {\nint n = 1'000; auto s = R\"x(\n#LUCID\n\")x\";\nextern \"C\" { int f(int) noexcept { return 1; } }\n",
        ),
        ("SHELL", "# g() {\nn=$((1 << x))\nfunction f { cat <<-'END'\n#LUCID\ng() {\n\tEND\n}\n"),
    ] {
        let source = |call| format!("#funcdecl\nint f(int);\n#{tag}\n{text}#LUCID\n{call}");
        assert_eq!(program(&source("f(1)")).segments[0].text, text);
        assert!(errors(&source("g()")).contains("unknown name `g`"), "{tag}");
    }
}

#[test]
fn java_overloads_widen_the_count_and_c_helpers_hide_nothing() {
    let java =
        "#JAVA\nint f(int a) {}\nint f(int a, int b) {}\nint g(int a, int... b) {}\n#LUCID\n";
    assert_eq!(program(&format!("{java}[f(1), f(1, 2), g(1), g(1, 2, 3)]")).procedures.len(), 2);
    assert!(errors(&format!("{java}f()")).contains("takes 1 to 2 arguments"));
    assert!(program("#C\nint max(int a, int b) {}\n#LUCID\nmax(1, 2)").procedures.is_empty());
}

#[test]
fn a_prototype_keeps_its_types_its_file_and_its_line() {
    let program = program(
        "#funcdecl
immutable f;
const std::string &f(unsigned long long end, char *, double[][] x, Map<A, B>, unsigned n) : \"./a.py\" : next;
#LUCID
[f(1, 2, 3, 4, 5), embed(\"a.py\", \"next\", 1, 2, 3, 4, 5), embed(\"a.py\", \"other\")]",
    );
    let [(unit, prototype)] = &program.prototypes[..] else { panic!("not one prototype") };
    assert_eq!(
        (&*unit.to_string(), &*prototype.target, prototype.line),
        ("python:a.py", "next", 3)
    );
    let natural = |bits| -> BaseType { Integer { bits, signed: false } };
    let types = prototype.parameters.iter().chain([&prototype.result]).map(|it| (it.base, it.rank));
    assert!(types.eq([
        (natural(64), 0),
        (Text, 0),
        (Double, 2),
        (Any, 0),
        (natural(32), 0),
        (Text, 0)
    ]));
    let called = program.procedures.iter().map(|each| (&*each.name, each.immutable));
    assert!(called.eq([("f", true), ("a.py:other", false)]));
}
