//! `--store` and `gipsy cache`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::brokers::private_fleet;
use crate::process::{Finished, Folder, eventually, repository};

/// Both procedures log their calls.
const PROCEDURES: &str = "
#funcdecl
immutable pure;
#PYTHON
import helper
def plain(n):
    with open('calls', 'a') as log: log.write('x')
    return helper.K * 12 // n
def pure(n):
    return plain(n)
";

fn folder(lucid: &str) -> Folder {
    Folder::new().with("p.ipl", format!("{lucid}{PROCEDURES}")).with("helper.py", "K = 1")
}

/// How many calls a run with the store makes.
#[track_caller]
fn calls(folder: &Folder, arguments: &str) -> usize {
    let before = folder.read("calls").len();
    folder.run(&format!("run --store s {arguments}")).ends(0, &[]);
    folder.read("calls").len() - before
}

#[test]
fn immutable_results_outlive_the_lucid_but_not_the_code() {
    let folder = folder("pure(1) + pure(2)");
    assert_eq!(calls(&folder, "p.ipl"), 2);
    let folder = folder.with("other.ipl", format!("// Another.\n\npure(2) * pure(3){PROCEDURES}"));
    assert_eq!(calls(&folder, "other.ipl"), 1);
    let folder = folder.with("helper.py", "K = 2");
    assert_eq!(calls(&folder, "p.ipl"), 2);
    folder.run("run p.ipl --store s").prints("36\n");
}

#[test]
fn plain_results_belong_to_the_program_with_its_settings_and_inputs() {
    let lucid = "plain(1) + n + length(first.d rows) where dimension d; n = 0; end";
    let folder = folder(lucid).with("a.txt", "a").with("b.txt", "b").with("copy.txt", "a");
    let made = [
        "-i rows=a.txt --over d=0..2",
        "-i rows=a.txt --over d=0..4",
        "-i rows=copy.txt --at d=3 --explain",
        "-i rows=b.txt --at d=3",
        "-i rows=a.txt --at d=3 --set n=1",
    ];
    assert_eq!(made.map(|flags| calls(&folder, &format!("p.ipl {flags}"))), [3, 2, 0, 1, 1]);
    let folder = folder.with("p.ipl", format!("1 + {lucid}{PROCEDURES}"));
    assert_eq!(calls(&folder, "p.ipl -i rows=a.txt --at d=3"), 1);
}

#[test]
fn errors_are_not_stored() {
    let folder = folder("iserror pure(0)");
    assert_eq!([(); 2].map(|()| calls(&folder, "p.ipl")), [1, 1]);
}

#[test]
fn a_distributed_variable_is_stored_by_what_it_is_given_unless_a_call_in_it_failed() {
    let folder = folder("v where dimension d; v = iserror pure(int(x)); end");
    let folder = folder.with("a.txt", "1\n2\n0\n").with("b.txt", "1\n3\n0\n");
    let made = ["a", "a", "b"]
        .map(|name| calls(&folder, &format!("p.ipl -i x={name}.txt --over d --distribute v")));
    assert_eq!(made, [3, 1, 2]);
}

#[test]
fn a_run_whose_results_are_all_stored_needs_no_worker() {
    let folder = folder("pure(#.d) where dimension d; end");
    folder.run("run p.ipl --store s --over d=1..2 --stats first.json").ends(0, &[]);
    assert_eq!(folder.json("first.json")["store"]["saved"], 2);
    for fleet in [String::new(), private_fleet("zmq")] {
        let run = format!("run p.ipl --store s --over d=1..2 --workers 0 --stats s.json {fleet}");
        folder.run(&run).prints("1\t12\n2\t6\n");
        let stats = folder.json("s.json");
        assert_eq!((&stats["store"]["hits"], &stats["written"]), (&2.into(), &0.into()));
    }
    folder.run("run p.ipl --store s --at d=3 --workers 0").ends(1, &["pure is not in the store"]);
}

/// Stops a run once `pure(1)` to `pure(3)` have returned and the store has had time for them.
fn results_survive(lucid: &str, signal: Signal) {
    let folder = folder(lucid);
    let mut command = folder.command("run p.ipl --store s --over d=1..3 --workers 4");
    // Nobody reads its output.
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| "three calls".into(), || (folder.read("calls").len() == 3).then_some(()));
    wait_until_saved(&folder, "3");
    rustix::process::kill_process(rustix::process::Pid::from_child(&run), signal).unwrap();
    run.wait().unwrap();
    let folder = folder.with("p.ipl", format!("pure(1) + pure(2) + pure(3){PROCEDURES}"));
    assert_eq!(calls(&folder, "p.ipl"), 0);
}

#[test]
fn results_survive_a_kill_while_the_run_waits() {
    results_survive("pure(#.d) + sleep_ms(1000000) where dimension d; end", Signal::KILL);
}

#[test]
fn results_survive_a_kill_while_the_output_is_blocked() {
    let text = "join(collect.t(if #.t < 99999 then \"xxxx\" else eod fi), \"\")";
    let first = format!("if pure(1) + pure(2) + pure(3) > 0 then {text} else 0 fi");
    results_survive(&format!("{first} where dimension d, t; end"), Signal::KILL);
}

#[test]
fn results_survive_an_interruption_of_a_busy_engine() {
    let endless = "(#.t asa.t #.t < 0)";
    let lucid = format!("if pure(1) + pure(2) + pure(3) > 0 then {endless} else 0 fi");
    results_survive(&format!("{lucid} where dimension d, t; end"), Signal::INT);
}

/// Waits until `cache info` lists this many results of `pure`.
fn wait_until_saved(folder: &Folder, count: &str) {
    let is_saved = || {
        let listing = folder.run("cache info s").stdout;
        listing.lines().any(|line| line.split_whitespace().take(2).eq(["pure", count]))
    };
    eventually(|| format!("{count} results on disk"), || is_saved().then_some(()));
}

#[test]
fn runs_and_cache_commands_share_a_folder() {
    let folder = folder("pure(int(x)) where dimension d; end")
        .with("other.ipl", format!("pure(1) + pure(2){PROCEDURES}"));
    let mut first = folder.start("run p.ipl --store s -i x=- --over d");
    first.stdin().write_all(b"1\n").unwrap();
    wait_until_saved(&folder, "1");
    assert_eq!(calls(&folder, "other.ipl"), 1);
    folder.run("cache trust s").prints("trusted 0 results\n");
    folder.run("cache prune s --older-than 1day").prints("removed 0 results\n");
    first.stdin().write_all(b"2\n3\n").unwrap();
    first.finish().prints("0\t12\n1\t6\n2\t4\n");
    assert_eq!(folder.read("calls").len(), 3);
    wait_until_saved(&folder, "3");
}

#[test]
fn a_url_is_refused_as_the_folder() {
    let folder = Folder::new();
    for url in ["s3://bucket/results", "redis://user:secret@localhost"] {
        for command in ["run -e 1 --store", "cache info", "cache prune --all", "cache trust"] {
            let refused = folder.run(&format!("{command} {url}"));
            assert!(!refused.ends(2, &["is a URL"]).stderr.contains("secret"));
        }
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn a_file_system_without_locks_is_refused() {
    let no_locks =
        "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }";
    let folder = Folder::new().with("no_locks.c", no_locks);
    let compiler = folder.command_for(Path::new("cc"), "-shared -fPIC no_locks.c -o no_locks.so");
    folder.spawn(compiler).finish().ends(0, &[]);
    folder.run("run -e 'echo(1)' --store old").prints("1\n");
    for arguments in ["run -e 'echo(1)' --store new/s", "cache prune old --all"] {
        let mut command = folder.command(arguments);
        command.env("LD_PRELOAD", folder.path("no_locks.so"));
        folder.spawn(command).finish().ends(2, &["has no working locks"]);
    }
    assert!(!folder.path("new").exists());
    folder.run("run -e 'echo(1)' --store old --workers 0").prints("1\n");
}

#[test]
fn results_of_format_1_are_listed_and_can_be_trusted() {
    let fixture = fs::read(repository("generator/tests/fixtures/store-1.redb")).unwrap();
    let folder = Folder::new().with("s/results.redb", fixture);
    let listing = folder.run("cache info s").stdout;
    for phrase in ["echo", "14 results in a file", "not trusted: 14", "`gipsy cache trust s`"] {
        assert!(listing.contains(phrase), "{listing}");
    }
    folder.run("cache trust s").prints("trusted 14 results\n");
    let listing = folder.run("cache info s").stdout;
    assert!(listing.contains("14 results in a file") && !listing.contains("trust"), "{listing}");
    folder.run("cache trust elsewhere").ends(2, &["there is no store in elsewhere"]);
}

#[test]
fn a_damaged_store_is_refused_and_left_as_it_is() {
    for file in ["results.log", "results.redb"] {
        let folder = folder("pure(1)").with(&format!("s/{file}"), "not a store");
        folder.run("run p.ipl --store s").ends(2, &["the store in s is damaged", file]);
        assert_eq!(folder.read(&format!("s/{file}")), "not a store");
    }
    folder("pure(1)").run("run p.ipl --store p.ipl").ends(2, &["cannot make the store in p.ipl"]);
}

/// A limit on the size of files fails a write as a full disk does.
fn run_with_file_limit(folder: &Folder, blocks: u32, arguments: &str) -> Finished {
    let gipsy = folder.command(arguments);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", &format!("ulimit -f {blocks}; exec \"$@\""), "sh"])
        .arg(gipsy.get_program());
    limited.args(gipsy.get_args()).current_dir(folder.path(""));
    folder.spawn(limited).finish()
}

#[test]
fn a_full_disk_ends_the_run_and_keeps_what_was_stored() {
    let folder = Folder::new();
    let run =
        "run -e 'length(echo(join([str(#.d), s], \"\"))) > 0 where dimension d; end' --store s";
    let run = format!("{run} --set s={}", "x".repeat(50_000));
    folder.run(&format!("{run} --over d=1..2")).ends(0, &[]);
    let full = ["the disk is full for the store in s"];
    run_with_file_limit(&folder, 4096, &format!("{run} --over d=1..200")).ends(1, &full);
    folder.run("run -e 'sleep_ms(0)' --store s").ends(0, &[]);
    run_with_file_limit(&folder, 50, "cache prune s --procedure sleep_ms").ends(1, &full);
    folder.run("run -e 'sleep_ms(0)' --store s --workers 0").ends(0, &[]);
    folder.run(&format!("{run} --over d=1..2 --workers 0")).prints("1\ttrue\n2\ttrue\n");
}

#[test]
fn pruning_removes_only_what_is_named() {
    let folder = folder("pure(1) + pure(2) + plain(3)");
    calls(&folder, "p.ipl");
    let last_line = |command| folder.run(command).stdout.lines().last().unwrap().to_owned();
    assert!(last_line("cache info s").starts_with("3 results in a file of"));
    folder.run("cache prune s").ends(2, &["--older-than"]);
    folder.run("cache prune s --procedure nothing").ends(2, &["no results of `nothing`"]);
    folder.run("cache info elsewhere").ends(2, &["there is no store in elsewhere"]);
    assert_eq!(last_line("cache prune s --older-than 1day"), "removed 0 results");
    assert_eq!(last_line("cache prune s --all --dry-run"), "would remove 3 results");
    assert_eq!(last_line("cache prune s --procedure pure"), "removed 2 results");
    assert_eq!(calls(&folder, "p.ipl"), 2);
}
