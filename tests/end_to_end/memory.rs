//! Long runs whose values together are several times the memory limit.

use crate::process::{Finished, Folder, gipsy};

/// `page` is a new string of 16 kB at each tag, and `wide` is the same from an immutable procedure.
const PROGRAM: &str = r#"#funcdecl
immutable widen;
#PYTHON
def print_page(n): return "x" * 16000
def print_book(n): return "x" * 160000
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
    // Each step waits for the one before, so there are fewer steps here, with larger results.
    let subject = "(total wvr.d total == 319840000) \
                   where total = 0 fby.d total + length(if n < 2000 then print_book(n) else eod fi); end";
    ends_with(subject, "--over d=0..", "0\t319840000");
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

/// `x` is a new string of 4 MB at each tag. The first is slow to come.
const LARGE_VALUES: &str = r#"#PYTHON
import time
def load(i):
    time.sleep(2 if i == 1 else 0)
    return "%04d" % i + "x" * 3_999_996
def size(text): return len(text)
def take(count): return len(bytearray(b"x") * count + bytearray(time.sleep(60) or 0))
#LUCID
SUBJECT where dimension i; x = load(#.i); end"#;

fn with_large_values(subject: &str, flags: &str) -> Finished {
    let folder = Folder::new().with("p.ipl", LARGE_VALUES.replace("SUBJECT", subject));
    folder.run(&format!("run p.ipl {flags} --workers 2 --max-memory 300MiB"))
}

#[test]
fn large_results_do_not_pile_up_behind_a_slow_row() {
    let run = with_large_values("length(x)", "--over i=1..200");
    assert_eq!(run.ends(0, &[]).stdout.matches("\t4000000\n").count(), 200);
}

#[test]
fn large_results_do_not_pile_up_in_a_fold_or_between_calls() {
    with_large_values("sum((size(x) + size(x)) @ [i: 1 to 150])", "").prints("1200000000\n");
}

#[test]
fn large_results_do_not_pile_up_along_a_second_axis() {
    let run = with_large_values("size(x) + length(prev.i x)", "--over time=0..0 --over i=1..150");
    assert_eq!(run.ends(0, &[]).stdout.matches("\t8000000\n").count(), 150);
}

#[test]
fn the_limit_counts_the_hosts_while_a_call_runs() {
    with_large_values("take(400000000)", "").ends(1, &["300.0 MiB", "the hosts", "--max-memory"]);
}
