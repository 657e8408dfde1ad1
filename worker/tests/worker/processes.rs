//! What depends on the worker's own process: its folder, its environment and its death. Each test
//! runs again in a child process, which plays the worker.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use dmf_core::Language::{C, Cpp, Java, Python, Shell};
use dmf_core::Value::Int;
use gipsy_worker::languages;

use crate::script::*;

const CHILD: &str = "GIPSY_TEST_PLAYS_THE_WORKER";

/// The command that runs the current test as the worker, or `None` in the worker.
fn as_worker() -> Option<Command> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap()]).env(CHILD, "1");
    env::var_os(CHILD).is_none().then_some(command)
}

fn passes(command: &mut Command) {
    let output = command.output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stdout), &["1 passed"]);
}

#[test]
fn a_host_works_in_the_workers_folder_without_its_modules_or_secrets() {
    if let Some(mut worker) = as_worker() {
        let decoy = "raise SystemExit('a module of the worker')";
        let folder = folder_of(&[("helper.py", decoy), ("struct.py", decoy), ("data", "here")]);
        worker.env("GIPSY_KEY", "sixteen characters").env("GIPSY_TRANSPORT", "local");
        return passes(worker.current_dir(&folder));
    }
    let source = "
import helper, os, pathlib
def look():
    data = (pathlib.Path(__file__).parent / 'data').read_text()
    return [helper.K, data, [name in os.environ for name in ['GIPSY_KEY', 'GIPSY_TRANSPORT', 'PATH']]]";
    let folder = folder_of(&[("helper.py", "K = 2")]);
    let rig = Rig::beside(&Python.into(), folder.path(), &[(1, source)], &[]);
    assert_eq!(rig.call("look", &[]).to_string(), "[2, \"here\", [false, false, true]]");
}

#[test]
fn without_python_or_a_jdk_a_worker_says_so_and_still_computes_built_ins() {
    if let Some(mut worker) = as_worker() {
        assert_eq!(languages(), [Python, Java, C, Cpp, Shell]);
        worker.env("GIPSY_JAVAC", "javac-that-is-missing");
        return passes(worker.env("GIPSY_PYTHON", "python-that-is-missing"));
    }
    assert_eq!(languages(), [C, Cpp, Shell]);
    assert_eq!(Rig::new().call("echo", &[Int(1)]), Int(1));
    let computed = Rig::python("").compute("f", &[]);
    assert_says(unusable(&computed), &["python-that-is-missing", "GIPSY_PYTHON"]);
}

#[test]
fn a_worker_with_an_old_bash_does_not_offer_the_shell() {
    let Some(mut worker) = as_worker() else {
        return assert_eq!(languages(), [Python, Java, C, Cpp]);
    };
    let folder = folder_of(&[("bash", "#!/bin/sh\necho 'GNU bash, version 3.2.57(1)-release'\n")]);
    let bash = folder.path().join("bash");
    fs::set_permissions(&bash, PermissionsExt::from_mode(0o700)).unwrap();
    passes(worker.env("GIPSY_BASH", bash));
}

#[test]
fn exported_functions_and_oddly_named_variables_reach_every_host() {
    if let Some(mut worker) = as_worker() {
        worker.env("BASH_FUNC_module%%", "() { echo \"did $1\"; }").env("odd.name", "kept");
        // The launcher must not run this in place of the builtin.
        return passes(worker.env("BASH_FUNC_trap%%", "() { exit 9; }"));
    }
    let shell = Rig::of(Shell, "go() { module load | cat; }", &[]);
    assert_eq!(shell.call("go", &[]), "did load".into());
    let python = Rig::python(
        "
import subprocess
def go(): return subprocess.check_output(['bash', '-c', 'module it'], text=True) + os.environ['odd.name']",
    );
    assert_eq!(python.call("go", &[]), "did it\nkept".into());
}

#[test]
fn slots_that_need_the_same_code_compile_it_once() {
    let Some(mut worker) = as_worker() else {
        let rigs =
            [(); 3].map(|()| Rig::of(C, "int one() { return 1; }", &[prototype(INT, "one", &[])]));
        let assignments = rigs.each_ref().map(|rig| rig.assign("one", [vec![]]));
        for (rig, assignment) in rigs.iter().zip(&assignments) {
            assert_eq!(returned(&rig.settle(assignment)[0]), Int(1));
        }
        return;
    };
    let folder = folder_of(&[("counting-cc", "#!/bin/sh\necho >>runs\nexec cc \"$@\"\n")]);
    let compiler = folder.path().join("counting-cc");
    fs::set_permissions(&compiler, PermissionsExt::from_mode(0o700)).unwrap();
    worker.current_dir(&folder).env("GIPSY_CC", compiler).env("XDG_CACHE_HOME", folder.path());
    for _ in 0..2 {
        passes(&mut worker);
        // Once for the host, and once for the program.
        assert_eq!(note(&folder.path().join("runs")), "\n\n");
    }
}

#[test]
fn a_killed_worker_leaves_no_host_no_child_of_one_and_no_file() {
    let Some(mut worker) = as_worker() else {
        let source = "
import ctypes, subprocess
def hold():
    child = subprocess.Popen(['sleep', '600'])
    with open('group', 'w') as note: print(os.getpgrp(), file=note)
    with open('files', 'w') as note: print(sys.path[0], file=note)
    with open('ids', 'w') as note: print(os.getpid(), child.pid, os.getpgrp(), file=note)
    ctypes.PyDLL(None).sleep(600)";
        Rig::python(source).call("hold", &[]);
        return;
    };
    let folder = folder_of(&[]);
    worker.current_dir(&folder).env("TMPDIR", folder.path()).stdout(Stdio::null());
    let mut worker = worker.process_group(0).spawn().unwrap();
    let [ids, group, files] = ["ids", "group", "files"].map(|name| note(&folder.path().join(name)));
    assert!(ids.split_whitespace().all(is_running));
    // A terminal sends Ctrl-C to the worker's process group.
    assert_ne!(group.trim(), worker.id().to_string());
    worker.kill().unwrap();
    worker.wait().unwrap();
    await_death(&ids);
    assert!(!fs::exists(files.trim()).unwrap());
}
