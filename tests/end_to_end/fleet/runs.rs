//! Runs that are interrupted, killed or stopped, and runs that share a fleet.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::rig::{fleet_on, squares};
use crate::brokers::on_every_transport;

fn ctrl_c_cancels_demands_ends_hosts_and_empties_the_broker(transport: &str) {
    let (server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    let (run, call) = fleet.stuck_run("");
    let id = fleet.id_of(&run);
    assert!(server.holds(id));
    run.signal(Signal::INT);
    run.finish().ends(130, &[]);
    call.is_cancelled();
    assert!(!server.holds(id));
    fleet.jobs(200..202, "").finish().prints(&squares(200..202));
    fleet.ran([call.number, 200, 201], &[]);
}

fn the_demands_and_hosts_of_a_killed_run_end(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    let (run, call) = fleet.stuck_run("");
    run.signal(Signal::KILL);
    call.is_cancelled();
    fleet.jobs(200..202, "").finish().prints(&squares(200..202));
    fleet.ran([call.number, 200, 201], &[]);
}

fn stop_a_run(transport: &str, seconds: u64) {
    let (_server, fleet) = fleet_on(transport);
    let _workers = [fleet.worker(), fleet.worker()];
    fleet.hold(0);
    fleet.hold(1);
    let run = fleet.jobs(0..50, "");
    fleet.await_calls(2);
    run.signal(Signal::STOP);
    fleet.release(1);
    sleep(Duration::from_secs(seconds));
    run.signal(Signal::CONT);
    fleet.call(49, 1);
    fleet.release(0);
    run.finish().prints(&squares(0..50));
    fleet.ran(0..50, &[]);
}

fn a_run_that_is_stopped_and_continued_repeats_nothing(transport: &str) {
    stop_a_run(transport, 7);
}

fn a_run_that_is_stopped_past_the_expiry_repeats_nothing(transport: &str) {
    stop_a_run(transport, 45);
}

fn a_large_run_neither_starves_a_small_one_nor_mixes_with_it(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    let large = fleet.run("nap(#.i)", "--over i=0..");
    fleet.await_calls(20);
    let small = fleet.run("nap(#.i + 1000000) - 2000000 * #.i - 1000000000000", "--over i=0..29");
    small.finish().prints(&squares(0..30));
    large.signal(Signal::INT);
    let printed = large.finish().stdout;
    assert_eq!(printed, squares(0..printed.lines().count() as u32));
    let calls = fleet.calls();
    let first = calls.iter().position(|call| call.number >= 1_000_000).unwrap();
    let last = calls.iter().rposition(|call| call.number >= 1_000_000).unwrap();
    // An equal share of the slot would make this 60.
    assert!(last - first < 300, "the small run's 30 calls were spread over {}", last - first);
}

fn a_run_that_nobody_serves_stops_at_its_window(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let run = fleet.run("echo(#.i)", "--over i=0..");
    run.says("waiting for a worker");
    let waiting = fleet.shows("run", |runs| runs.len() == 1)[0]["waiting"].as_u64().unwrap();
    assert!((1..=2048).contains(&waiting), "{waiting}");
}

on_every_transport!(
    ctrl_c_cancels_demands_ends_hosts_and_empties_the_broker,
    the_demands_and_hosts_of_a_killed_run_end,
    a_run_that_is_stopped_and_continued_repeats_nothing,
    #[ignore = "slow"]
    a_run_that_is_stopped_past_the_expiry_repeats_nothing,
    a_large_run_neither_starves_a_small_one_nor_mixes_with_it,
    a_run_that_nobody_serves_stops_at_its_window,
);
