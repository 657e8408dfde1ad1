//! What tells a user why: the chain behind an error, `--explain` and the dataflow graph.

use crate::process::{Folder, gipsy};

#[test]
fn an_error_shows_the_demands_that_led_to_it() {
    let program = "total\nwhere\n  dimension d;\n  total = share + 1;\n  share = 6 / #.d;\nend";
    let finished = Folder::new().with("p.ipl", program).run("run p.ipl");
    finished
        .ends(1, &["6 / #.d", "[d: 0]", "while computing share", "(line 5)", "needed for total"]);
}

#[test]
fn explain_shows_the_tree_behind_a_row() {
    let finished = gipsy("run -e 'n where n = 1 fby 2 * n; end' --at time=2 --explain");
    finished.prints("4\n").ends(0, &["n @ [time: 2] = 4", "└─ n @ [time: 1] = 2"]);
}

#[test]
fn the_dataflow_graph_is_in_the_dot_language() {
    let graph = gipsy("check --emit dot -e 'total where total = step + 1; step = 2; end'").stdout;
    assert!(
        graph.starts_with("digraph") && graph.contains("step") && graph.contains("->"),
        "{graph}"
    );
}
