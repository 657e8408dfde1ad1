//! Runs whose demands go to other processes.

use crate::brokers::{on_every_transport, private_fleet};
use crate::process::{Folder, gipsy, repository};

fn two_workers_share_the_pi_example(transport: &str) {
    let (fleet, folder) = (private_fleet(transport), Folder::new());
    let workers = [(); 2].map(|()| folder.start(&format!("worker --jobs 1 {fleet}")).vital());
    workers.iter().for_each(|worker| worker.says("is ready"));
    let run = folder.run(&format!(
        "run {} {fleet} --workers 0 --stats stats.json",
        repository("examples/pi.ipl").display()
    ));
    run.prints("{ending: \"8347913151\", characters: 200500}\n");
    let stats = folder.json("stats.json");
    let mut pids: Vec<_> = stats["workers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|worker| worker["pid"].as_u64().unwrap() as u32)
        .collect();
    pids.sort();
    let mut started = workers.each_ref().map(|worker| worker.pid());
    started.sort();
    assert_eq!((&pids[..], &stats["computed"]), (&started[..], &200.into()));
}

fn a_worker_in_another_folder_gets_the_code_and_its_modules(transport: &str) {
    let fleet = private_fleet(transport);
    let elsewhere = Folder::new();
    let _worker = elsewhere.start(&format!("worker {fleet}"));
    let program = "#PYTHON\nimport helper\ndef f(x):\n    open('ran', 'w').write('here')\n    print('computing')\n    return helper.K * x\n#LUCID\nf(21)";
    let home = Folder::new().with("p.ipl", program).with("helper.py", "K = 2");
    home.run(&format!("run p.ipl --workers 0 {fleet}")).prints("42\n").ends(0, &["computing"]);
    assert_eq!((home.read("ran").as_str(), elsewhere.read("ran").as_str()), ("", "here"));
}

fn a_run_without_a_fleet_uses_its_own_slots_and_says_so(transport: &str) {
    gipsy(&format!("run -e 'echo(7)' {}", private_fleet(transport)))
        .prints("7\n")
        .ends(0, &["slots of its own"]);
}

on_every_transport!(
    two_workers_share_the_pi_example,
    a_worker_in_another_folder_gets_the_code_and_its_modules,
    a_run_without_a_fleet_uses_its_own_slots_and_says_so,
);

#[test]
fn transports_says_which_answer() {
    let closed = || gipsy_brokers::free_port().unwrap();
    let others = format!(
        "--transport amqp://127.0.0.1:{} --transport zmq://127.0.0.1:{}",
        closed(),
        closed()
    );
    let listing = gipsy(&format!("transports {} {others}", private_fleet("redis"))).stdout;
    let answers =
        |name| listing.lines().find(|line| line.starts_with(name)).unwrap().contains("answers");
    assert_eq!(
        ["local", "amqp", "redis", "zmq"].map(answers),
        [true, false, true, false],
        "{listing}"
    );
}

#[test]
fn a_prototype_may_name_an_imported_function_which_gets_one_numpy_thread() {
    let program = "#funcdecl\nimmutable getenv;\n#PYTHON\nfrom os import (\n    getenv,\n)\n#LUCID\ngetenv(\"OMP_NUM_THREADS\")";
    let folder = Folder::new().with("p.ipl", program);
    let (mut unset, mut set) = (folder.command("run p.ipl"), folder.command("run p.ipl"));
    unset.env_remove("OMP_NUM_THREADS");
    set.env("OMP_NUM_THREADS", "4");
    folder.spawn(unset).finish().prints("1\n");
    folder.spawn(set).finish().prints("4\n");
}

#[test]
fn code_that_does_not_load_names_the_worker() {
    let fleet = private_fleet("redis");
    let folder = Folder::new().with("p.ipl", "#PYTHON\nimport absent\ndef f(): pass\n#LUCID\nf()");
    let worker = folder.start(&format!("worker {fleet}"));
    let run = folder.run(&format!("run p.ipl --workers 0 {fleet}"));
    run.ends(1, &["No module named 'absent'", "this happened on", &worker.pid().to_string()]);
}
