//! `gipsy repl`, with its entries on standard input.

use crate::process::{Finished, Folder};

fn repl(entries: &str) -> Finished {
    Folder::new().run_with_input("repl", entries)
}

#[test]
fn a_definition_can_be_replaced_and_may_come_before_what_it_uses() {
    repl("b = a + 1\n7\na = 1;\nb\na = 10\nb;\n").prints("7\n2\n11\n");
}

#[test]
fn an_unfinished_entry_goes_on() {
    repl("f(x) = y where\n  y = x *\n    2;\nend;\nf(4) + z where z = 1; end\n").prints("9\n");
}

#[test]
fn a_value_is_shown_along_the_dimensions_that_it_varies_in() {
    repl(":take 2\nn = 5 fby n + 5\nn\n").prints("time  value\n   0      5\n   1     10\n");
    repl("dimension i; dimension j : {a, b};\n:table #.j + str(#.i) over i=9..10 j\n")
        .prints("i \\ j      a      b\n    9   \"a9\"   \"b9\"\n   10  \"a10\"  \"b10\"\n");
}

#[test]
fn a_fault_is_reported_and_the_session_goes_on() {
    let finished = repl("total = 1\n1 +* 2\n1 / 0\n:tabel 1\n:forget total\ntotal\n2\n");
    finished.ends(1, &["division by zero", "did you mean `:table`", "`total`"]);
    assert_eq!(finished.stdout, "2\n");
}

#[test]
fn procedures_can_be_typed_and_corrected() {
    repl("#PYTHON\ndef f(x):\n    return x +\n\n#PYTHON\ndef f(x):\n    return x + 1\n\nf(1)\n")
        .prints("2\n");
}

#[test]
fn a_prototype_can_be_typed_apart_from_its_function() {
    repl("#funcdecl\nint f(int);\n\n#C\nint f(int x) { return 2 * x; }\n\nf(4)\n").prints("8\n");
}

#[test]
fn a_loaded_program_brings_its_definitions_and_segments() {
    let program = "#PYTHON\ndef twice(x):\n    return 2 * x\n#LUCID\ntwice(n) where n = 4; end";
    let folder = Folder::new().with("p.ipl", program).with("t.csv", "a\n3\n4\n");
    folder
        .run_with_input("repl", ":load p.ipl\nit\n:input x=t.csv\nn = sum.time(x.a)\nit\n")
        .prints("8\n14\n");
    folder.run_with_input("repl p.ipl --set n=1", "it\n5\n").prints("2\n5\n");
}

#[test]
fn plucid_is_read_and_shown_in_its_own_notation() {
    let finished =
        Folder::new().run_with_input("repl --dialect plucid", "x = [% ~1, \"a\" %];\nx\ny\n");
    assert_eq!(finished.ends(1, &["`y` has no values"]).stdout, "[~1 a]\n");
}

#[test]
fn a_segment_replaces_what_had_its_names_and_can_be_forgotten() {
    let entries = "f(x) = 7;\n#PYTHON\ndef g(x): return 1\ndef f(x): return 2\n\nf(0)\n\
                   #PYTHON\ndef f(x): return 3\n\nf(0)\n:forget f\n\
                   #PYTHON\nimport absent\n\n:forget #PYTHON\n#PYTHON\ndef h(): return 4\n\nh()\n";
    let finished = Folder::new().run_with_input("repl", entries);
    finished.prints("2\n3\n4\n").ends(0, &["replaces the whole segment that defined `f`"]);
}
