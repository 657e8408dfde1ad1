//! What procedures print while they run.

use rustix::process::Signal;

use crate::process::Folder;

#[test]
fn output_appears_while_a_call_runs_in_every_language_and_outlasts_ctrl_c() {
    for segments in [
        "#PYTHON\nimport time\ndef f():\n    print('begun', end='')\n    time.sleep(600)",
        "#SHELL\nf() { echo begun >&2; sleep 600; }",
        "#funcdecl\nint f();\n#C\n#include <stdio.h>\n#include <unistd.h>\n\
         int f(void) { puts(\"begun\"); return sleep(600); }",
        "#JAVA\nstatic void f() throws Exception { System.out.println(\"begun\"); Thread.sleep(600000); }",
    ] {
        let folder = Folder::new().with("p.ipl", format!("{segments}\n#LUCID\nf()"));
        let run = folder.start("run p.ipl --store kept");
        run.says("begun");
        run.signal(Signal::INT);
        assert!(run.finish().ends(130, &[]).stderr.starts_with("begun"));
    }
}

#[test]
fn lines_are_labelled_with_their_calls_when_several_print() {
    let python = "def train(n, rate):\n    print('one')\n    print('two', end='')\n    return n";
    let lucid = "train(#.n, rate=0.5) where dimension n; end";
    let folder = Folder::new().with("p.ipl", format!("#PYTHON\n{python}\n#LUCID\n{lucid}"));
    let run = folder.run("run p.ipl --over n=1..2 --workers 1");
    let lines = |n| format!("[train({n}, rate=0.5)] one\n[train({n}, rate=0.5)] two\n");
    assert_eq!(run.stderr, lines(1) + &lines(2));
}
