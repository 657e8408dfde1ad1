//! `gipsy` as a library, and the examples that use it so.

#[path = "../../examples/own_runtime/folder.rs"]
mod folder;

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use gipsy::transports::{Registry, conformance};
use gipsy::{Error, Evaluation, Format, Gipsy, RuntimeOptions, RustProcedure, Value};

use crate::brokers::private_fleet;
use crate::process::{Folder, Process};

/// Starts an example, which a plain `cargo test` has built, as the folder would start `gipsy`.
fn example(folder: &Folder, name: &str, arguments: &str) -> Process {
    let gipsy = folder.command(arguments);
    let examples = Path::new(env!("CARGO_BIN_EXE_gipsy")).with_file_name("examples");
    assert!(examples.join(name).exists(), "first run `cargo build --examples`");
    let mut command = Command::new(examples.join(name));
    command.args(gipsy.get_args()).current_dir(folder.path(""));
    for (name, value) in gipsy.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    folder.spawn(command)
}

#[test]
fn the_example_reads_its_rows() {
    example(&Folder::new(), "read_rows", "").finish().prints(
        "at 0.05, 750 is owed after year 1\nat 0.05, 488 is owed after year 2\n\
         at 0.1, 800 is owed after year 1\nat 0.1, 580 is owed after year 2\n",
    );
}

#[tokio::test]
async fn the_example_s_transport_conforms() {
    let (spool, mut registry) = (Folder::new(), Registry::default());
    registry.register(folder::MIDDLEWARE);
    conformance::run(registry.open(&format!("folder://{}", spool.path("").display())).unwrap())
        .await;
}

#[test]
fn the_example_s_worker_computes_its_procedures_over_its_transport() {
    let folder = Folder::new();
    let fleet = format!("--transport folder://{}", folder.path("spool").display());
    let worker = example(&folder, "own_runtime", &format!("worker {fleet}"));
    let run = format!("run -e '[collatz(27), pid()]' --workers 0 {fleet}");
    example(&folder, "own_runtime", &run).finish().prints(&format!("[111, {}]\n", worker.pid()));
}

#[test]
fn a_rust_procedure_waits_for_a_worker_that_has_it() {
    let (folder, fleet) = (Folder::new(), private_fleet("redis"));
    let plain = folder.start(&format!("worker {fleet}"));
    plain.says("is ready");
    let run = example(&folder, "own_runtime", &format!("run -e 'collatz(echo(6))' -w 0 {fleet}"));
    run.says("no live worker has the Rust procedure collatz@2");
    let _able = example(&folder, "own_runtime", &format!("worker {fleet}"));
    run.finish().prints("8\n");
}

fn values(evaluation: Evaluation) -> Vec<String> {
    evaluation.rows().unwrap().map(|row| row.unwrap().value.to_string()).collect()
}

#[test]
fn what_goes_wrong_in_a_procedure_is_an_error_value() {
    let gipsy = Gipsy::new()
        .procedure(RustProcedure::new("half", |n: u32| n / 2))
        .procedure(RustProcedure::new("parse", |text: String| text.parse::<f64>()))
        .procedure(RustProcedure::new("third", |all: Vec<i64>| all[2]))
        .procedure(RustProcedure::new("finish", || Value::Eod));
    for (program, value) in [
        ("[half(5), parse(\"1.5\"), third([1, 2, 3])]", "[2, 1.5, 3]"),
        ("half(-1)", "argument 1 of half is an integer (-1), where it needs an integer from 0 to"),
        ("parse(\"x\")", "error(invalid float literal)"),
        ("third([1])", "error(third panicked: index out of bounds"),
        ("finish()", "error(finish returned eod)"),
    ] {
        let found = values(gipsy.program(program)).remove(0);
        assert!(found.contains(value), "{program} gave {found}");
    }
    let refusal = gipsy.program("half(1, 2)").rows().err();
    assert!(matches!(&refusal, Some(Error::Invalid(why)) if why.contains("half")), "{refusal:?}");
}

#[test]
fn a_new_version_of_a_procedure_does_not_use_the_old_one_s_results() {
    let (folder, calls) = (Folder::new(), Arc::new(AtomicUsize::new(0)));
    let run = |version| {
        let calls = calls.clone();
        let count = RustProcedure::new("tick", move || calls.fetch_add(1, Relaxed));
        let gipsy = Gipsy::new().procedure(count.immutable().version(version));
        values(gipsy.program("[tick(), tick()]").store(folder.path("s"))).remove(0)
    };
    assert_eq!(["1", "1", "2", "1"].map(run), ["[0, 0]", "[0, 0]", "[1, 1]", "[0, 0]"]);
}

#[test]
fn a_call_that_hangs_times_out_and_holds_up_no_other() {
    let (_release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let hang = move |n: i64| n != 500 || released.lock().unwrap().recv().is_ok();
    let gipsy = Gipsy::new().procedure(RustProcedure::new("hang", hang));
    let sweep = gipsy.program("hang(#.d) where dimension d; end").over("d", 0..=999);
    let mut found = values(sweep.workers(1).timeout(Duration::from_secs(1)));
    assert_eq!(found.remove(500), "error(hang timed out after 1s)");
    assert_eq!(found, ["true"; 999]);
}

#[test]
fn dropping_the_rows_ends_an_endless_evaluation() {
    let rows = Gipsy::new().program("echo(n) where n = 0 fby n + 1; end").rows().unwrap();
    assert_eq!(rows.dimensions(), ["time"]);
    let first: Vec<i64> = rows.take(3).map(|row| row.unwrap().get().unwrap()).collect();
    assert_eq!(first, [0, 1, 2]);
}

#[test]
fn an_evaluation_that_cannot_go_on_ends_with_an_error() {
    let mut rows = Gipsy::new().program("echo(1)").transport("pigeon").rows().unwrap();
    assert!(matches!(rows.next(), Some(Err(Error::Invalid(why))) if why.contains("pigeon")));
    assert!(rows.next().is_none());
    let row = Gipsy::new().program("1 / 0").rows().unwrap().next().unwrap().unwrap();
    assert!(row.get::<i64>().unwrap_err().to_string().starts_with("division by zero"));
}

#[test]
fn rows_from_a_tag_go_on_until_eod() {
    let squares =
        Gipsy::new().program("if #.d < 5 then #.d ** 2 else eod fi where dimension d; end");
    let rows = squares.over_from("d", 2).rows().unwrap();
    assert_eq!(rows.map(|row| row.unwrap().get().unwrap()).collect::<Vec<i64>>(), [4, 9, 16]);
}

#[test]
fn an_evaluation_reads_inputs_and_gives_statistics() {
    let folder = Folder::new().with("t.csv", "n\n1\n2\n0\n");
    let evaluation = || {
        let program =
            Gipsy::new().program("{half: echo(x.n) / 2.0, share: 2 / x.n} where dimension i; end");
        program.input("x.i", &folder.path("t.csv").to_string_lossy()).over_all("i")
    };
    let mut rows = evaluation().rows().unwrap();
    assert_eq!(rows.by_ref().count(), 3);
    let statistics = rows.statistics().unwrap();
    assert_eq!((statistics.rows, statistics.failed_rows, statistics.demands.written), (3, 1, 3));

    let file = std::fs::File::create(folder.path("out.csv")).unwrap();
    let statistics = evaluation().take(2).stats(folder.path("s.json")).write(Format::Csv, file);
    assert_eq!(folder.read("out.csv"), "i,half,share\n0,0.5,2\n1,1.0,1\n");
    assert_eq!(folder.json("s.json")["rows"], statistics.unwrap().rows);
}

#[test]
fn runs_share_a_runtime_s_slots_and_store() {
    let (folder, calls) = (Folder::new(), Arc::new(AtomicUsize::new(0)));
    let counted = calls.clone();
    let square = move |n: i64| {
        counted.fetch_add(1, Relaxed);
        n * n
    };
    let gipsy = Gipsy::new().procedure(RustProcedure::new("square", square).immutable());
    let options =
        RuntimeOptions { workers: Some(2), store: Some(folder.path("s")), ..Default::default() };
    let runtime = gipsy.runtime(options).unwrap();
    let squares =
        |tags| gipsy.program("square(#.n) where dimension n; end").over("n", tags).on(&runtime);
    let endless = gipsy.program("echo(#.time)").on(&runtime).rows().unwrap();
    assert_eq!(values(squares(1..=2)), ["1", "4"]);
    drop(endless);
    assert_eq!(values(squares(2..=3)), ["4", "9"]);
    assert_eq!(calls.load(Relaxed), 3);
    assert!(matches!(
        squares(1..=1).workers(1).rows().unwrap().next(),
        Some(Err(Error::Invalid(_)))
    ));
}
