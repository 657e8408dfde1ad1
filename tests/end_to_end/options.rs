//! The options of a prototype, with real hosts.

use std::collections::BTreeSet;

use crate::brokers::private_fleet;
use crate::process::{Folder, gipsy};

fn program(prototype: &str, body: &str, expression: &str) -> Folder {
    let python = format!("import os, time\ndef f(n):\n    {}", body.replace('\n', "\n    "));
    let lucid = format!("{expression} where dimension n; end");
    Folder::new()
        .with("p.ipl", format!("#funcdecl\n{prototype};\n#PYTHON\n{python}\n#LUCID\n{lucid}"))
}

#[test]
fn a_call_that_times_out_by_its_own_limit_is_tried_again() {
    let body =
        "if not os.path.exists('tried'):\n    open('tried', 'w')\n    time.sleep(600)\nreturn n";
    let folder = program(r#"f [timeout: "2s", retries: 1]"#, body, "f(7)");
    folder.run("run p.ipl --timeout 1h").prints("7\n");
}

#[test]
fn the_last_error_says_how_many_tries_there_were() {
    let body = "print('trying')\nraise OSError('down')";
    let run = program("f [retries: 2]", body, "f(7)").run("run p.ipl");
    run.ends(1, &["OSError: down (on the last of 3 tries)", "trying\ntrying\ntrying\n"]);
}

#[test]
fn a_call_gets_a_thread_for_each_of_its_cores() {
    let folder = program("f [cores: 3]", "return os.environ['OMP_NUM_THREADS']", "f(0)");
    folder.run("run p.ipl --workers 4").prints("3\n");
}

#[test]
fn what_no_local_slot_can_have_is_refused_at_once() {
    for (option, message) in [
        ("cores: 3", "f needs 3 slots, and this run has 2; raise --workers"),
        (r#"memory: "900TiB""#, "f needs 900.0 TiB of memory, and this run has"),
        ("gpus: 99", "f needs 99 GPUs, and this run has"),
        (r#"tags: "lab""#, "f needs the tag lab, and this run has no tags"),
    ] {
        let prototype = format!("f [{option}]");
        program(&prototype, "return n", "f(0)").run("run p.ipl --workers 2").ends(1, &[message]);
        let unused = program(&prototype, "return n", "if #.n > 0 then f(0) else 1 fi");
        unused.run("run p.ipl --workers 2 --at n=0").prints("1\n");
    }
}

#[test]
fn each_gpu_has_one_host_and_one_call_at_a_time() {
    let body = "gpu = os.environ['CUDA_VISIBLE_DEVICES']\nos.mkdir(gpu)\ntime.sleep(0.05)\n\
                os.rmdir(gpu)\nreturn f'{gpu}:{os.getpid()}'";
    let (folder, fleet) = (program("f [gpus: 1]", body, "f(#.n)"), private_fleet("redis"));
    let _worker = folder.start(&format!("worker --jobs 6 --gpus 0,1 {fleet}")).vital();
    let run = folder.run(&format!("run p.ipl --over n=1..20 --workers 0 {fleet}"));
    let rows = run.ends(0, &[]).stdout.lines();
    let hosts: BTreeSet<_> = rows.filter_map(|row| row.split_whitespace().last()).collect();
    assert_eq!(hosts.iter().map(|host| &host[..2]).collect::<Vec<_>>(), ["0:", "1:"]);
}

#[test]
fn a_worker_refuses_a_bad_offer() {
    for (flag, message) in [
        ("--gpus 0,0", "GPU 0 is listed twice"),
        ("--gpus 0,,1", "`` is no GPU"),
        ("--gpus all", "`all` is no GPU"),
        ("--memory 4", "with its unit"),
        ("--memory 0GB", "above zero"),
    ] {
        gipsy(&format!("worker --transport redis {flag}")).ends(2, &[message]);
    }
}
