//! Long runs whose values together are several times the memory limit.

use crate::process::{Folder, gipsy};

/// `page` is a new string of 16 kB at each tag, and `wide` is the same from an immutable procedure.
const PROGRAM: &str = r#"#funcdecl
immutable widen;
#PYTHON
def print_page(n): return "x" * 16000
def widen(n): return "x" * 16000
#LUCID
SUBJECT where dimension d; n = if #.d < 20000 then #.d else eod fi; page = print_page(n); wide = widen(n); end"#;

#[track_caller]
fn ends_with(subject: &str, arguments: &str, last: &str) {
    let program = PROGRAM.replace("SUBJECT", subject);
    let run = gipsy(&format!("run -e '{program}' {arguments} --workers 1 --max-memory 250MiB"));
    assert_eq!(run.ends(0, &[]).stdout.lines().last(), Some(last));
}

#[test]
fn a_fold_lets_go_of_the_results_behind_it() {
    ends_with("sum.d(length(page))", "", "320000000");
}

#[test]
fn a_filter_lets_go_of_the_results_that_it_has_passed() {
    let subject =
        "(total wvr.d total == 319984000) where total = 0 fby.d total + length(page); end";
    ends_with(subject, "--over d=0..", "0\t319984000");
}

#[test]
fn immutable_results_move_out_of_memory() {
    ends_with("sum.d(length(wide) wvr.d length(wide) > 0)", "", "320000000");
}

#[test]
fn the_tails_of_a_list_share_their_elements() {
    let program = "s asa isnull l where l = first x fby tl l; s = 0 fby s + hd l; end";
    let folder = Folder::new().with("p.lu", program);
    let list = format!("[{}]", "1 ".repeat(50_000));
    folder.run_with_input("run p.lu --take 1 --max-memory 250MiB", &list).prints("50000\n");
}
