//! `gipsy fleet`.

use regex_lite::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::rig::{fleet_on, squares, until};
use crate::brokers::on_every_transport;
use crate::process::has_ended;

fn status_shows_workers_and_waiting_demands(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let watch = fleet.start("fleet status --watch");
    until("an empty status", || watch.stdout().contains("No live workers."));
    let worker = fleet.worker_with("--jobs 1 --tag gpu", &[]);
    let (run, _) = fleet.stuck_run("--require gpu");

    let shown = &fleet.shows("worker", |workers| workers.len() == 1)[0];
    let version = env!("CARGO_PKG_VERSION");
    let fields = ["pid", "slots", "busy", "tags", "version"].map(|field| &shown[field]);
    assert_eq!(json!(fields), json!([worker.pid(), 1, 1, ["gpu"], version]));
    // Over a slow broker a worker may be granted the next demand too, which then counts as started.
    let waiting = fleet.shows("run", |runs| runs.len() == 1)[0]["waiting"].as_u64().unwrap();
    assert!((3..=4).contains(&waiting), "{waiting}");
    let (id, host) = (shown["id"].as_str().unwrap(), shown["host"].as_str().unwrap());
    for row in [
        format!(r"(?i){id} +{host} +{} +1 +1 +0 +\S*python\S* +gpu +{version}", worker.pid()),
        format!(r"{host} +{} +\S+\.ipl +[34] +5 +0 +gpu", run.pid()),
    ] {
        until(&row, || Regex::new(&row).unwrap().is_match(&watch.stdout()));
    }
    watch.signal(Signal::INT);
    watch.finish().ends(0, &[]);
}

fn resize_adds_slots_to_a_busy_worker_and_takes_them_away(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let worker = fleet.worker();
    (0..3).for_each(|number| fleet.hold(number));
    let run = fleet.jobs(0..20, "");
    fleet.await_calls(1);
    let resize = |jobs| fleet.start(&format!("fleet resize -j {jobs} {}", worker.pid())).finish();
    resize(3).ends(0, &["has 3 slots"]);
    fleet.await_calls(3);
    resize(1).ends(0, &["has 1 slot"]);
    (0..3).for_each(|number| fleet.release(number));
    run.finish().prints(&squares(0..20));
    fleet.ran(0..20, &[]);
    fleet.shows("worker", |workers| workers.len() == 1 && workers[0]["slots"] == 1);
}

fn stop_ends_only_the_chosen_workers(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let (old, other) = (fleet.worker_with("--tag old", &[]), fleet.worker());
    fleet.start("fleet stop nobody").finish().ends(3, &["no live worker is `nobody`"]);
    fleet.start("fleet stop --tag old").finish().ends(0, &["is stopping"]);
    old.finish().ends(0, &[]);
    fleet.shows("worker", |workers| workers.len() == 1 && workers[0]["pid"] == other.pid());
}

fn start_replaces_a_killed_worker_and_ends_with_its_fleet(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let supervisor = fleet.start("fleet start --workers 2 --jobs 3 --tag gpu");
    let workers = fleet.shows("worker", |workers| workers.len() == 2);
    assert_eq!((&workers[0]["slots"], &workers[0]["tags"]), (&json!(3), &json!(["gpu"])));
    let victim = &workers[0]["pid"];
    kill_process(Pid::from_raw(victim.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    fleet.shows("worker", |now| now.len() == 2 && now.iter().all(|one| one["pid"] != *victim));
    fleet.start("fleet stop").finish().ends(0, &[]);
    supervisor.finish().ends(0, &["starting another"]);
}

#[test]
fn workers_do_not_outlive_a_killed_supervisor() {
    let (_server, fleet) = fleet_on("zmq");
    let supervisor = fleet.start("fleet start --workers 1");
    let pid = fleet.shows("worker", |workers| workers.len() == 1)[0]["pid"].as_u64().unwrap();
    drop(supervisor);
    until("the end of the worker", || has_ended(pid as u32));
}

on_every_transport!(
    status_shows_workers_and_waiting_demands,
    resize_adds_slots_to_a_busy_worker_and_takes_them_away,
    stop_ends_only_the_chosen_workers,
    start_replaces_a_killed_worker_and_ends_with_its_fleet,
);
