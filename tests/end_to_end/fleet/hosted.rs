//! `zmq` without a standing store.

use gipsy_brokers::free_port;

use super::rig::{Fleet, squares};

fn without_a_store() -> Fleet {
    Fleet::at(&[format!("zmq://127.0.0.1:{}", free_port().unwrap())])
}

#[test]
fn every_run_finds_the_waiting_workers_and_they_do_not_complain() {
    let fleet = without_a_store();
    let workers = [fleet.worker(), fleet.worker()];
    for _ in 0..4 {
        let run = fleet.start("run -e 'sleep_ms(#.time * 0 + 100)' --take 4 --stats stats.json");
        assert_eq!(run.finish().prints(&"100\n".repeat(4)).stderr, "");
        assert_eq!(fleet.folder.json("stats.json")["workers"].as_array().unwrap().len(), 2);
    }
    fleet.shows("worker", |workers| workers.len() == 2);
    fleet.start("fleet stop").finish().ends(0, &[]);
    for worker in workers {
        let said = worker.finish().ends(0, &["waiting for a run"]).stderr.clone();
        assert!(!said.contains("warning") && !said.contains("connected"), "{said}");
    }
}

#[test]
fn a_run_takes_over_the_store_of_one_that_ends() {
    let fleet = without_a_store();
    let _worker = fleet.worker_with("--jobs 2", &[]);
    fleet.hold(0);
    fleet.hold(10);
    let host = fleet.jobs(0..1, "");
    fleet.call(0, 1);
    let guest = fleet.jobs(10..11, "");
    fleet.call(10, 1);
    fleet.release(0);
    host.finish().prints(&squares(0..1));
    fleet.release(10);
    guest.finish().prints(&squares(10..11));
    fleet.ran([0, 10], &[]);
}
