//! A worker whose machine is broken.

use super::rig::{fleet_on, squares};

#[test]
fn a_worker_without_a_temporary_folder_is_named_and_a_healthy_one_finishes_the_run() {
    let (_server, fleet) = fleet_on("redis");
    let _healthy = fleet.worker();
    let broken = fleet.worker_with("--jobs 4", &[("TMPDIR", "/dev/null/none")]);
    fleet.shows("worker", |workers| workers.len() == 2);
    fleet.hold(0);
    let run = fleet.jobs(0..30, "");
    run.says("setting aside worker");
    let calls = fleet.shows("call", |calls| calls.iter().any(|call| call["call"] == "job(0)"));
    assert!(calls[0]["age_milliseconds"].is_u64());
    fleet.release(0);
    let named = format!("(process {} on", broken.pid());
    run.finish().prints(&squares(0..30)).ends(0, &[&named, "cannot start a language host"]);
    fleet.ran(0..30, &[]);
}
