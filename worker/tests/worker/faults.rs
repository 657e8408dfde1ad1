//! Hosts that die, hang or cannot load.

use std::time::Duration;

use dmf_core::Value::Int;
use dmf_core::{Code, Language, ResourceId};
use rustix::process::{Pid, Signal, kill_process};

use crate::script::*;

const STUCK: &str = "
import subprocess
def stuck(n):
    if n:
        print('before the wait')
        child = subprocess.Popen(['sleep', '600'])
        with open(f'{SCRATCH}/ids', 'w') as ids: print(os.getpid(), child.pid, file=ids)
        time.sleep(600)
    return n";

#[test]
fn a_crash_fails_exactly_the_demand_that_was_running() {
    let rig = Rig::python(
        "
def risky(n):
    print('at', n)
    if n == 100: os.abort()
    if n == 200:
        if os.fork() == 0: time.sleep(600)
        os._exit(7)
    return n",
    );
    for (n, computed) in (0..).zip(rig.settle(&rig.assign("risky", each(0..300)))) {
        match n {
            100 => assert_says(crashed(&computed), &["SIGABRT", "at 100", "\"case.ipl\", line 13"]),
            200 => assert_says(crashed(&computed), &["exit status: 7", "output:\nat 200"]),
            _ => assert_eq!((returned(&computed), computed.printed), (Int(n), format!("at {n}\n"))),
        }
    }
}

#[test]
fn a_host_that_died_while_idle_costs_no_demand() {
    let rig = Rig::python("def me(): return str(os.getpid())");
    let first = text(rig.call("me", &[]));
    kill_process(Pid::from_raw(first.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    await_death(&first);
    assert_ne!(text(rig.call("me", &[])), first);
}

#[test]
fn a_timeout_is_one_error_and_kills_the_host_with_its_children() {
    let mut rig = Rig::python(STUCK);
    rig.timeout = Some(Duration::from_secs(2));
    let results = rig.settle(&rig.assign("stuck", each([0, 1, 0])));
    assert_eq!(failure(returned(&results[1])).cause, "stuck timed out after 2s");
    assert_eq!(results[1].printed, "before the wait\n");
    assert_eq!([returned(&results[0]), returned(&results[2])], [Int(0), Int(0)]);
    await_death(&rig.note("ids"));
}

#[test]
fn loading_does_not_count_toward_a_timeout() {
    let mut rig = Rig::python("time.sleep(1.5)\ndef one(): return 1");
    rig.timeout = Some(Duration::from_secs(1));
    assert_eq!(rig.call("one", &[]), Int(1));
}

#[test]
#[ignore = "waits for the least time that a load is allowed"]
fn a_load_that_never_ends_is_timed_out_too() {
    let mut rig = Rig::python("time.sleep(600)");
    rig.timeout = Some(Duration::from_secs(1));
    assert_says(unusable(&rig.compute("f", &[])), &["timed out after 30s while loading"]);
}

#[test]
fn cancelling_kills_the_host_with_its_children() {
    let rig = Rig::python(STUCK);
    let assignment = rig.assign("stuck", each([1]));
    let ids = rig.note("ids");
    assignment.cancelled.cancel();
    await_death(&ids);
    assert_eq!(rig.call("stuck", &[Int(0)]), Int(0));
    assert_eq!(rig.result(&assignment.demands[0]), None);
}

#[test]
fn code_that_does_not_load_is_unusable_and_points_into_the_users_file() {
    for (source, parts) in [
        ("x = 1\ndef f(:\n  pass", &["File \"case.ipl\", line 12", "def f(:", "SyntaxError"][..]),
        ("import no_such_module", &["\"case.ipl\", line 11", "ModuleNotFoundError"]),
        ("sys.exit('no model')", &["SystemExit: no model"]),
        ("print('bye'); os._exit(3)", &["exit status: 3 while loading", "bye"]),
        ("def g(): pass", &["case.ipl defines no Python function f"]),
    ] {
        let rig = Rig::python(source);
        for computed in rig.settle(&rig.assign("f", each(0..2))) {
            let message = unusable(&computed);
            assert_says(message, parts);
            assert!(!message.contains("gipsy") && !message.contains("importlib"), "{message}");
        }
    }
}

#[test]
fn a_host_killed_while_loading_may_be_tried_again() {
    let rig = Rig::python("os.kill(os.getpid(), 9)");
    assert_says(crashed(&rig.compute("f", &[])), &["SIGKILL", "while loading"]);
}

#[test]
fn a_missing_or_foreign_resource_is_reported() {
    let mut rig = Rig::new();
    rig.code = Code::Hosted {
        language: Language::Python,
        resource: ResourceId::of(b"gone"),
        digest: Default::default(),
    };
    assert_says(crashed(&rig.compute("f", &[])), &["could not be fetched"]);
    rig.offer(Language::Python, "not a package".into());
    assert_says(unusable(&rig.compute("f", &[])), &["another version"]);
}
