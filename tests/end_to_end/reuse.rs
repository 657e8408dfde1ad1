//! A run with `--store` prints what it would print without, and computes only what has changed.

use std::fs;

use rustix::process::Signal;

use crate::brokers::{on_every_transport, private_fleet};
use crate::process::{Finished, Folder, eventually};

/// Runs a Bash script in the folder, in which `gipsy` is the binary under test.
fn bash(folder: &Folder, script: &str) -> Finished {
    let mut command = folder.command_for("bash".as_ref(), "-ec");
    command
        .arg(format!("gipsy() {{ \"$0\" \"$@\"; }}; {script}"))
        .arg(folder.command("").get_program());
    folder.spawn(command).finish()
}

/// Runs `p.ipl` with the store after a script, checks its output, and counts the calls that it made.
#[track_caller]
fn calls(folder: &Folder, before: &str, flags: &str, output: &str) -> u64 {
    let run = format!("{before}\ngipsy run p.ipl --store s --stats ../stats.json {flags}");
    bash(folder, &run).prints(output);
    folder.json("../stats.json")["computed"].as_u64().unwrap()
}

/// `f()` must give 1 after `setup 1` and 22 after `setup 22`, and run only when that changes.
#[track_caller]
fn follows(segment: &str, setup: &str) {
    let folder = Folder::new().with("p.ipl", format!("{segment}\n#LUCID\nf()"));
    let run = |first: &str, value: u32| {
        let script = format!("setup() {{ {setup}; }}; setup {value}; {first}");
        calls(&folder, &script, "", &format!("{value}\n"))
    };
    let unrelated = "export NOTHING_READS_THIS=1; echo x >unrelated.txt";
    assert_eq!([run("", 1), run(unrelated, 1), run("", 22), run("", 1)], [1, 0, 1, 0], "{segment}");
}

fn python(body: &str) -> String {
    format!("#PYTHON\nimport glob, os, pathlib, subprocess, sys\n{body}")
}

const DATA: &str = "printf $1 >data.txt";

#[test]
fn a_file_counts_in_every_language() {
    follows(&python("def f(): return open('data.txt').read()"), DATA);
    follows(&python("K = open(os.path.abspath('data.txt')).read()\ndef f(): return K"), DATA);
    follows("#SHELL\nf() { cat data.txt; }", DATA);
    let read =
        "int n = 0; FILE *in = fopen(\"data.txt\", \"r\"); fscanf(in, \"%d\", &n); fclose(in);";
    follows(
        &format!("#funcdecl\nint f();\n#C\n#include <stdio.h>\nint f(void) {{ {read} return n; }}"),
        DATA,
    );
    let read = "java.nio.file.Files.readString(java.nio.file.Path.of(\"data.txt\"))";
    follows(&format!("#JAVA\nString f() throws Exception {{ return {read}; }}"), DATA);
}

#[test]
fn a_file_counts_however_it_is_reached() {
    let in_folder = "mkdir -p d; printf $1 >d/data.txt";
    follows(&python("def f(): os.chdir('d'); return open('data.txt').read()"), in_folder);
    let opened = "os.open('data.txt', 0, dir_fd=os.open('d', 0))";
    follows(&python(&format!("def f(): return open({opened}).read()")), in_folder);
    let linked = "mkdir -p v1 v22; printf 1 >v1/data.txt; printf 22 >v22/data.txt; ln -sfn v$1 d";
    follows(&python(&format!("def f(): return open({opened}).read()")), linked);
    follows(&python("def f(): return pathlib.Path('d/data.txt').resolve().read_text()"), linked);
    let zeros = "head -c $1 /dev/zero >zeros; touch -d @0 zeros";
    follows(&python("def f(): return os.path.getsize('zeros')"), zeros);
    let large = "def f(): return os.path.exists('data.txt') and open('data.txt').read().strip()";
    follows(&python(large), "printf %2000000s $1 >data.txt");
    let threaded = "from concurrent.futures import ThreadPoolExecutor as Pool\n\
                    def f(): return Pool().submit(lambda: open('data.txt').read()).result()";
    follows(&python(threaded), DATA);
}

#[test]
fn a_file_counts_when_it_is_reached_through_a_folder_or_link_that_the_call_made() {
    let bodies = [
        "mkdir run; cd run; cat ../data.txt; cd ..; rmdir run",
        "ln -s data.txt in; cat in; rm in",
        "cd $(mktemp -d); ln -s \"$OLDPWD\" a; ln -s a/data.txt b; cat b; rm -r $PWD",
    ];
    bodies.iter().for_each(|body| follows(&format!("#SHELL\nf() {{ {body}; }}"), DATA));
}

#[test]
fn the_time_and_mode_of_a_file_that_is_not_read_count() {
    follows(&python("def f(): return int(os.path.getmtime('a'))"), "touch -d @$1 a");
    let mode = "touch a; if (($1 == 1)); then chmod -x a; else chmod +x a; fi";
    follows(&python("def f(): return 22 if os.access('a', os.X_OK) else 1"), mode);
}

#[test]
fn an_open_sqlite_database_counts_only_by_its_rows() {
    let fill = "test -e $1.db || python3 -c \"import sqlite3; sqlite3.connect('$1.db').executescript(\
                'pragma journal_mode=wal; create table t as select $1')\"; cp $1.db a.db";
    let body = "import sqlite3\ndb = sqlite3.connect('a.db')\n\
                def f(): return db.execute('select * from t').fetchone()[0]";
    follows(&python(body), fill);
}

#[test]
fn a_child_that_ends_does_not_interrupt_the_opening_of_a_file() {
    let script = "for n in $(seq 2000); do true & : >scratch; done; echo 1";
    let program = format!("#SHELL\nf() {{ sh -ec '{script}'; }}\n#LUCID\nf()");
    assert_eq!(calls(&Folder::new().with("p.ipl", program), "", "", "1\n"), 1);
}

#[test]
fn an_absent_file_and_a_listing_count() {
    let flag = "if (($1 == 1)); then rm -f flag; else touch flag; fi";
    follows(&python("def f(): return 22 if os.path.exists('flag') else 1"), flag);
    let files = "mkdir -p d; rm -f d/*; for n in $(seq $1); do touch d/$n; done";
    follows(&python("def f(): return len(glob.glob('d/*'))"), files);
    follows("#SHELL\nf() { find d -type f | wc -l; }", files);
}

#[test]
fn code_that_does_not_travel_counts() {
    let module = "mkdir -p lib; echo K=$1 >lib/far.py; rm -rf lib/__pycache__";
    let with_notes = format!("{module}; touch lib/note-$RANDOM.txt");
    follows(
        &python("sys.path.insert(0, 'l' + 'ib')\nimport far\ndef f(): return far.K"),
        &with_notes,
    );
    follows(
        &python("def f(): import far; return far.K"),
        &format!("{with_notes}; export PYTHONPATH=lib"),
    );
    let script = "mkdir -p bin; echo 'import far; print(far.K)' >bin/main.py";
    follows("#SHELL\nf() { PYTHONPATH=lib python3 bin/main.py; }", &format!("{module}; {script}"));
    let interpreter =
        "printf '#!/bin/sh\\necho %s' $1 >run-it; echo '#!./run-it' >tool; chmod +x run-it tool";
    follows("#SHELL\nf() { ./tool; }", interpreter);
    let shadow = "mkdir -p a b; rm -f a/tool; echo 'echo 1' >b/tool; (($1 == 1)) || echo 'echo 22' >a/tool; \
                  chmod +x */tool; PATH=$PWD/a:$PWD/b:$PATH";
    follows("#SHELL\nf() { tool; }", shadow);
}

#[test]
fn a_header_and_a_compiler_count_for_the_store_and_the_cache_of_compiled_code() {
    let program = "#funcdecl\nint f();\n#C\n#include <far.h>\nint f(void) { return K; }";
    let header = "mkdir -p inc; echo \"#define K $1\" >inc/far.h; export CPATH=$PWD/inc";
    follows(program, header);
    let compiler = "mkdir -p inc; touch inc/far.h; echo \"exec cc -Iinc -DK=$1 \\\"\\$@\\\"\" >real-cc; \
                    printf '#!/bin/sh\\n. ./real-cc' >my-cc; chmod +x my-cc; export GIPSY_CC=$PWD/my-cc";
    follows(program, compiler);
}

#[test]
fn a_changed_class_on_the_class_path_is_compiled_against_again() {
    let constant = "mkdir -p lib; echo \"public class Far { public static final int K = $1; }\" >lib/Far.java; \
                    javac lib/Far.java; rm lib/Far.java; export CLASSPATH=$PWD/lib";
    follows("#JAVA\nint f() { return Far.K; }", constant);
}

#[test]
fn a_variable_counts_if_the_call_reads_it() {
    let set = "if (($1 != 1)); then export MY_RATE=$1; fi";
    follows(&python("def f(): return os.getenv('MY_' + 'RATE', '1')"), set);
    follows("#SHELL\nf() { echo ${MY_RATE:-1}; }", set);
    let script = format!("{set}; echo 'echo ${{MY_RATE:-1}}' >rate.sh");
    follows(&python("def f(): return int(subprocess.check_output(['sh', 'rate.sh']))"), &script);
}

#[test]
fn copying_the_environment_reads_no_variable() {
    let body = "def f():\n    subprocess.run('true', env={**os.environ})\n    return open('data.txt').read()";
    follows(&python(body), &format!("{DATA}; export CHANGES_EACH_TIME=$RANDOM"));
}

#[test]
fn only_the_data_files_of_a_package_that_a_call_reads_count() {
    let package =
        "mkdir -p lab; touch lab/__init__.py; printf $1 >lab/rate.txt; echo $RANDOM >lab/notes.txt";
    follows(
        &python("import lab\ndef f(): return open(lab.__path__[0] + '/rate.txt').read()"),
        package,
    );
}

#[test]
fn a_call_is_repeated_if_what_it_wrote_has_changed() {
    let writers = [
        "open('out/a', 'w').write('x')",
        "open('out/new', 'w').write('x'); os.replace('out/new', 'out/a')",
        "os.system('rm -rf out; mkdir new; printf x >new/a; mv new out')",
        "os.system('printf x >out/new; cp out/new out/a; rm out/new')",
    ];
    for writer in writers {
        let body =
            format!("def f():\n    os.makedirs('out', exist_ok=True); {writer}\n    return 1");
        let folder = Folder::new().with("p.ipl", python(&body) + "\n#LUCID\nf()");
        let made = ["", "", "echo y >out/a", "touch out/a", "rm -r out", ""]
            .map(|before| (calls(&folder, before, "", "1\n"), folder.read("out/a")));
        assert_eq!(made, [1, 0, 1, 0, 1, 0].map(|calls| (calls, "x".into())), "{writer}");
    }
}

#[test]
fn temporary_files_and_logs_do_not_count() {
    let body = "import logging.handlers, tempfile
log = logging.Logger('log')
log.addHandler(logging.handlers.RotatingFileHandler('log', maxBytes=1 << 30))
def f(n):
    log.error('called')
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(f'echo {n} >a; sort a >b; ls', shell=True, cwd=scratch)
        return int(open(scratch + '/b').read())
#LUCID
sum(f(#.n) @ [n: 1 to 4]) where dimension n; end";
    let folder = Folder::new().with("p.ipl", python(body));
    assert_eq!(["", "", "rm log"].map(|before| calls(&folder, before, "", "10\n")), [4, 0, 0]);
}

#[test]
fn a_temporary_folder_that_a_host_keeps_until_it_exits_does_not_count() {
    let body = "import tempfile
scratch = tempfile.TemporaryDirectory()
def f():
    path = pathlib.Path(scratch.name, 'a')
    path.write_text(open('data.txt').read())
    return path.read_text()";
    follows(&python(body), DATA);
    let made_by_call = "import functools, tempfile
scratch = functools.cache(tempfile.TemporaryDirectory)
def f():
    os.symlink(os.path.abspath('data.txt'), scratch().name + '/in')
    return open(scratch().name + '/in').read()";
    follows(&python(made_by_call), DATA);
}

#[test]
fn a_temporary_file_whose_name_is_returned_counts() {
    let body = "import tempfile
scratch = tempfile.TemporaryDirectory()
def make(): path = scratch.name + '/a'; open(path, 'w').write('1'); return path
def read(path): return open(path).read()
#LUCID
read(make())";
    let folder = Folder::new().with("p.ipl", python(body));
    assert_eq!(["", ""].map(|before| calls(&folder, before, "", "1\n")), [2, 2]);
}

#[test]
fn a_python_script_does_not_depend_on_the_files_beside_it() {
    let script = "import sys, helper\nopen('out-' + sys.argv[1], 'w').write('x')\nprint(helper.K)";
    let program = "#SHELL\nf() { python3 script.py $1; }\n#LUCID\nf(#.n) where dimension n; end";
    let folder =
        Folder::new().with("p.ipl", program).with("script.py", script).with("helper.py", "K = 1");
    assert_eq!(calls(&folder, "", "--over n=1..2", "1\t1\n2\t1\n"), 2);
    assert_eq!(calls(&folder, "touch other.py", "--over n=1..3", "1\t1\n2\t1\n3\t1\n"), 1);
    assert_eq!(calls(&folder, "echo K=22 >helper.py", "--at n=1", "22\n"), 1);
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let module = "mkdir -p lib; echo \"import sys; sys.k = $1\" >lib/sitecustomize.py; rm -rf lib/__pycache__; export PYTHONPATH=lib";
    follows(&python("def f(): return sys.k"), module);
}

#[test]
fn a_file_that_a_host_may_have_kept_counts_for_its_later_calls() {
    let body = "import functools
@functools.lru_cache
def read(path): return int(open(path).read())
def fixed(n): return read('k') * n
def given(path, n): return read(path) * n
#LUCID
sum(if way == 1 then fixed(#.n) else given([\"a\", \"b\"][#.n % 2], #.n) fi @ [n: 1 to 4])
where dimension n; end";
    let folder = Folder::new().with("p.ipl", python(body));
    let run = |way, before, sum| calls(&folder, before, &format!("-w 1 --set way={way}"), sum);
    assert_eq!([run(1, "echo 1 >k", "10\n"), run(1, "echo 2 >k", "20\n")], [4, 4]);
    assert_eq!(run(2, "echo 1 >a; echo 1 >b", "10\n"), 4);
    assert_eq!([run(2, "echo 2 >a", "16\n"), run(2, "echo 2 >b", "20\n")], [2, 2]);
}

#[test]
fn each_call_of_a_batch_has_its_own_files() {
    let body = "def f(path): return int(open(path).read())
#LUCID
sum(f(str(#.n)) @ [n: 1 to 600]) where dimension n; end";
    let folder = Folder::new().with("p.ipl", python(body));
    assert_eq!(
        calls(&folder, "for n in $(seq 600); do echo 1 >$n; done", "--batch 50", "600\n"),
        600
    );
    assert_eq!(calls(&folder, "for n in 1 50 51 333 600; do echo 2 >$n; done", "", "605\n"), 5);
}

#[test]
fn a_file_that_one_call_rewrites_is_checked_again_for_the_next() {
    let body = "def look(after): return open('shared').read()
def rewrite(after):
    text = open('source').read()
    open('shared', 'w').write(text)
    return 0
#LUCID
look(rewrite(length(look(\"first\")) * 0))";
    let folder = Folder::new().with("p.ipl", python(body)).with("shared", "a").with("source", "a");
    assert_eq!(calls(&folder, "", "-w 1", "a\n"), 3);
    assert_eq!(calls(&folder, "printf b >source", "-w 1", "b\n"), 2);
}

#[test]
fn a_module_that_is_edited_while_a_host_holds_it_does_not_poison_the_store() {
    let body = "sys.path.insert(0, 'lib')
import far
def f(): return far.K
def edit():
    if far.K == 1: subprocess.run('echo K=22 >lib/far.py', shell=True)
    return 0
#funcdecl
immutable f;
#LUCID
if first_run then if edit() == 0 then f() else 0 fi else f() fi";
    let folder = Folder::new().with("p.ipl", python(body)).with("lib/far.py", "K=1");
    calls(&folder, "", "-w 1 --set first_run=true", "1\n");
    assert_eq!(calls(&folder, "", "--set first_run=false", "22\n"), 1);
}

#[test]
fn a_distributed_variable_depends_on_the_files_of_all_its_calls() {
    let program = "#PYTHON\ndef a(): return open('a').read()\n#SHELL\nb() { cat b; }\n#LUCID\nv where v = a() + b(); end";
    let folder = Folder::new().with("p.ipl", program).with("a", "1").with("b", "2");
    let run = |before, output| calls(&folder, before, "--distribute v", output);
    let made =
        [run("", "12\n"), run("", "12\n"), run("printf 3 >a", "32\n"), run("printf 4 >b", "34\n")];
    assert_eq!(made, [1, 0, 1, 1]);
}

#[test]
fn a_stale_result_is_explained() {
    let program = python("def f(): return open('data.txt').read()\n#LUCID\nf()");
    let folder = Folder::new().with("p.ipl", program).with("data.txt", "1");
    folder.run("run p.ipl --store s").prints("1\n");
    let folder = folder.with("data.txt", "2");
    folder
        .run("run p.ipl --store s --workers 0")
        .ends(1, &["f is stale, since data.txt has changed"]);
    folder.run("run p.ipl --store s").ends(0, &["f is stale, since data.txt has changed"]);
}

fn files_are_checked_where_the_call_would_run(transport: &str) {
    let fleet = private_fleet(transport);
    let program = python("def f(): return open('data.txt').read()\n#LUCID\nf()");
    let home = Folder::new().with("p.ipl", program).with("data.txt", "home");
    let elsewhere = Folder::new().with("data.txt", "1");
    let worker = elsewhere.start(&format!("worker {fleet}")).vital();
    worker.says("is ready");
    let run = |output| calls(&home, "", &format!("--workers 0 {fleet}"), output);
    assert_eq!([run("1\n"), run("1\n")], [1, 0]);
    fs::write(elsewhere.path("data.txt"), "2").unwrap();
    assert_eq!([run("2\n"), run("2\n")], [1, 0]);
}

on_every_transport!(files_are_checked_where_the_call_would_run);

/// A process has one listener at most, so a run inside an observed call cannot observe its own.
#[test]
fn where_nothing_can_be_observed_the_store_only_resumes() {
    let inner = "import time
def f(n):
    open('calls', 'a').write(str(n))
    while n == 2 and os.path.exists('wait'): time.sleep(0.01)
    return n
#LUCID
f(f(1) + 1)";
    let outer = format!(
        "#SHELL\nf() {{ {} run p.ipl --store s; }}\n#LUCID\nf()",
        Folder::new().command("").get_program().display()
    );
    let folder =
        Folder::new().with("p.ipl", python(inner)).with("outer.ipl", outer).with("wait", "");
    let stopped = folder.start("run outer.ipl --store outer-1");
    let is_saved = || folder.run("cache info s").stdout.contains("1 result in");
    eventually(
        || "the first result".into(),
        || (folder.read("calls") == "12" && is_saved()).then_some(()),
    );
    stopped.signal(Signal::INT);
    stopped.finish().ends(130, &[]);
    fs::remove_file(folder.path("wait")).unwrap();
    folder.run("run outer.ipl --store outer-2").prints("2\n").ends(0, &["cannot observe"]);
    assert_eq!(folder.read("calls"), "122");
    folder.run("run outer.ipl --store outer-3").prints("2\n");
    assert_eq!(folder.read("calls"), "12212");
}
