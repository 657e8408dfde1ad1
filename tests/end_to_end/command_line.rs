//! Exit codes, messages and settings.

use std::io::Read;
use std::process::{Command, Stdio};

use gipsy_brokers::free_port;
use rustix::process::Signal;

use crate::process::{Folder, eventually, gipsy};

#[test]
fn compile_errors_come_together_with_source_and_hints() {
    let folder = Folder::new().with("p.ipl", "totl + sped\nwhere total = 1; speed = 2; end");
    folder.run("check p.ipl").ends(
        2,
        &["p.ipl:1:1", "totl + sped", "^^^^", "did you mean `total`", "did you mean `speed`"],
    );
}

#[test]
fn the_printed_core_has_the_same_value() {
    let core = gipsy("check --emit core -e '(n wvr.d n % 2 == 1) @.d 3 where dimension d; n = 0 fby.d n + 1; end'").stdout;
    Folder::new().with("core.ipl", core).run("run core.ipl").prints("7\n");
}

#[test]
fn bad_usage_is_exit_2_with_the_cause() {
    gipsy("run missing.ipl").ends(2, &["cannot read missing.ipl"]);
    gipsy("run -e '1 where dimension d; end' --at e=1").ends(2, &["no outermost dimension `e`"]);
    gipsy("run -e 1 --transport amqq").ends(2, &["did you mean `amqp`"]);
    gipsy("run -e 'echo(1)' --workers 0").ends(2, &["local"]);
    gipsy("run -e 1 --stats no/such/folder").ends(2, &["cannot write"]);
    gipsy("worker").ends(2, &["--transport"]);
}

#[test]
fn a_program_reads_the_same_in_utf_16_and_is_refused_in_an_unmarked_encoding() {
    let wide: Vec<u8> = "\u{feff}\"é\"".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new().with("wide.ipl", wide).with("latin.ipl", b"1 +\n\"\xe9\"");
    folder.run("run wide.ipl").prints("é\n");
    folder.run("run latin.ipl").ends(2, &["line 2 is not UTF-8"]);
}

#[test]
fn a_failed_row_shows_its_source_and_context() {
    let finished = gipsy("run -e 'prev.d (6 / #.d) where dimension d; end' --over d=0..2");
    finished.ends(
        1,
        &[
            "row [d: 1] failed: division by zero",
            "6 / #.d",
            "in the context [d: 0]",
            "1 of 3 rows failed",
        ],
    );
}

#[test]
fn a_runaway_program_ends_at_the_memory_limit() {
    gipsy("run -e 'first up where up = next up + 1; end' --max-memory 100MiB")
        .ends(1, &["`up`", "100.0 MiB", "--max-memory"]);
}

#[test]
fn a_broker_that_is_down_is_exit_3_with_a_remedy_and_no_password() {
    for (scheme, remedy) in [("amqp", "rabbitmq-server"), ("redis", "redis-server")] {
        for command in ["run -e 'echo(1)'", "worker", "fleet status", "fleet start --workers 1"] {
            let finished = gipsy(&format!(
                "{command} --transport {scheme}://me:hush-hush@127.0.0.1:{}",
                free_port().unwrap()
            ));
            assert!(!finished.ends(3, &[remedy]).stderr.contains("hush"));
        }
    }
}

#[test]
fn a_misplaced_url_is_quoted_without_its_password() {
    assert!(
        !gipsy("run p.ipl amqp://me:hush@127.0.0.1")
            .ends(2, &["unexpected argument"])
            .stderr
            .contains("hush")
    );
    let folder = Folder::new().with("gipsy.toml", "\ntransport = amqp://me:hush@127.0.0.1");
    assert!(!folder.run("run -e 1").ends(2, &["gipsy.toml:2"]).stderr.contains("hush"));
}

#[test]
fn a_flag_comes_before_the_environment_and_that_before_the_file() {
    let folder =
        Folder::new().with("gipsy.toml", "transport = 'from-file'\nbatch = 5\ntimeout = '2s'");
    let run = |flags: &str| {
        let mut command = folder.command(&format!("run -e 1 {flags}"));
        command.env("GIPSY_TRANSPORT", "from-environment");
        folder.spawn(command).finish()
    };
    folder.run("run -e 1").ends(2, &["from-file"]);
    run("").ends(2, &["from-environment"]);
    run("--transport local").prints("1\n");
    Folder::new()
        .with("gipsy.toml", "transprot = 'zmq'")
        .run("run -e 1")
        .ends(2, &["transprot", "transport"]);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new();
    let mut child = folder
        .command("run -e '#.time'")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn rows_appear_while_a_later_one_computes_and_ctrl_c_is_exit_130() {
    let folder = Folder::new();
    let run = folder.start("run -e '7 fby (1 asa false)'");
    eventually(|| "the first row".into(), || (run.stdout() == "7\n").then_some(()));
    run.signal(Signal::INT);
    run.finish().ends(130, &[]);
}

#[test]
fn repeated_arguments_earn_a_hint() {
    let program = "#PYTHON\nimport time\ndef slow(x):\n    time.sleep(0.1)\n    return x\n#LUCID\nslow(1) where dimension d; end";
    Folder::new()
        .with("p.ipl", program)
        .run("run p.ipl --over d=1..5")
        .ends(0, &["immutable slow;"]);
}

#[test]
fn a_segment_that_does_not_compile_is_reported_once() {
    let program = "#PYTHON\ndef f(x):\n    return x +\n#LUCID\nf(#.d) where dimension d; end";
    let finished = Folder::new().with("p.ipl", program).run("run p.ipl --over d=1..50");
    assert_eq!(finished.ends(1, &["p.ipl", "line 3"]).stderr.matches("SyntaxError").count(), 1);
}

#[test]
fn the_trace_has_a_slice_for_each_demand_and_a_track_for_each_slot() {
    let folder = Folder::new();
    folder.run("run -e 'sleep_ms(100) where dimension d; end' --over d=1..6 --workers 2 --trace trace.json").ends(0, &[]);
    let trace = folder.json("trace.json");
    let count = |name: &str| {
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["name"] == name)
            .count()
    };
    assert_eq!((count("sleep_ms"), count("thread_name")), (6, 2));
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let folder = Folder::new().with("gipsy.bash", gipsy("completions bash").stdout);
    let script = r#"
        . ./gipsy.bash
        COMP_WORDS=(gipsy "$@") COMP_CWORD=$#
        _gipsy gipsy "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("wo", "worker\n"),
        ("fleet sta", "start status\n"),
        ("run --max", "--max-memory\n"),
        ("run --format j", "jsonl\n"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", script, "bash"]).args(typed.split(' ')).current_dir(folder.path(""));
        folder.spawn(bash).finish().prints(offered);
    }
    gipsy("completions csh").ends(2, &["bash", "fish", "zsh"]);
}

#[test]
fn completions_and_man_pages_come_though_the_settings_are_broken() {
    let folder = Folder::new().with("gipsy.toml", "transport = ");
    folder.run("check -e 1").ends(2, &["gipsy.toml:1"]);
    for command in ["completions bash", "man run"] {
        folder.run(command).prints(&gipsy(command).ends(0, &[]).stdout);
    }
}

#[test]
fn each_command_has_a_man_page_with_its_flags_and_examples() {
    let folder = Folder::new();
    folder.run("man --out share/man1").prints("");
    let page = |name: &str| folder.read(&format!("share/man1/{name}.1"));
    folder.run("man").prints(&page("gipsy"));
    folder.run("man fleet start").prints(&page("gipsy-fleet-start"));
    assert!(page("gipsy").contains(r"gipsy\-fleet(1)"));
    assert!(page("gipsy-run").contains(r"\-\-max\-memory"));
    assert!(page("gipsy-cache-info").contains(".SH EXAMPLES\n.nf\ngipsy cache info results\n"));
    assert!(!folder.path("share/man1/gipsy-bench-trial.1").exists());
    folder.run("man fleet begin").ends(2, &["no command `gipsy fleet begin`"]);
    folder.run("man --out share/man1/gipsy.1").ends(2, &["cannot make"]);
}

#[test]
fn a_missing_interpreter_ends_a_local_run() {
    let folder = Folder::new().with("p.ipl", "#PYTHON\ndef f(): return 1\n#LUCID\nf()");
    let mut command = folder.command("run p.ipl");
    command.env("GIPSY_PYTHON", "venv/pyhton");
    folder.spawn(command).finish().ends(1, &["cannot find venv/pyhton", "GIPSY_PYTHON"]);
}

#[test]
fn statistics_and_traces_never_replace_what_the_run_reads() {
    let folder = Folder::new().with("p.ipl", "x").with("x.txt", "a");
    for flags in ["--stats ./x.txt", "--trace p.ipl"] {
        folder.run(&format!("run p.ipl -i x=x.txt {flags}")).ends(2, &["the run reads it"]);
    }
    folder.run("run p.ipl -i x=x.txt --stats -").ends(2, &["name a file"]);
    folder.run("run p.ipl -i x=x.txt").prints("a\n");
}

#[test]
fn common_slips_get_a_hint() {
    let folder = Folder::new()
        .with("p.ipl", "#PYTHON\nimport util\ndef f(): return util.load()\n#LUCID\nf()")
        .with("util.py", "def load(): return open(__file__.replace('.py', '.txt')).read()")
        .with("util.txt", "")
        .with("x.jsonl", "{\"a\": NaN}");
    folder.run("run p.ipl").ends(1, &["'util.txt'; only code and the files of packages travel"]);
    folder.run("run -e x -i x=x.jsonl").ends(2, &["has no `NaN`"]);
    folder.run("run -e 'sum(1 fby eod)'").ends(1, &["`sum.time(…)`"]);
}
