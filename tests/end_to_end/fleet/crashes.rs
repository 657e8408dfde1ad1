//! Workers and procedures that die, freeze, fail or take long.

use std::thread::{available_parallelism, sleep};
use std::time::Duration;

use rustix::process::Signal;

use super::rig::{fleet_on, squares};
use crate::brokers::on_every_transport;

fn another_worker_finishes_the_demand_of_a_killed_one(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let victim = fleet.worker();
    fleet.hold(0);
    let run = fleet.jobs(0..6, "--stats stats.json");
    let first = fleet.call(0, 1);
    let heir = fleet.worker();
    victim.signal(Signal::KILL);
    first.is_cancelled();
    assert_eq!(fleet.call(0, 2).worker, heir.pid());
    fleet.release(0);
    run.finish().prints(&squares(0..6)).ends(0, &["stopped answering"]);
    fleet.ran(0..6, &[(0, 2)]);
    assert_ne!(fleet.folder.json("stats.json")["retries"], 0);
}

fn a_frozen_worker_loses_its_demand_and_serves_again_when_it_thaws(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let frozen = fleet.worker();
    fleet.hold(0);
    let run = fleet.jobs(0..6, "");
    let first = fleet.call(0, 1);
    frozen.signal(Signal::STOP);
    let heir = fleet.worker();
    assert_eq!(fleet.call(0, 2).worker, heir.pid());
    fleet.release(0);
    run.finish().prints(&squares(0..6));
    fleet.ran(0..6, &[(0, 2)]);
    drop(heir);
    frozen.signal(Signal::CONT);
    fleet.jobs(6..9, "").finish().prints(&squares(6..9));
    first.is_cancelled();
}

fn sigterm_finishes_what_has_started_and_hands_back_the_rest(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let leaver = fleet.worker();
    fleet.hold(50);
    let run = fleet.jobs(0..200, "--batch 20 --stats stats.json");
    fleet.call(50, 1);
    leaver.signal(Signal::TERM);
    leaver.says("is finishing");
    let heir = fleet.worker();
    assert_eq!(fleet.call(199, 1).worker, heir.pid());
    fleet.release(50);
    leaver.finish().ends(0, &[]);
    run.finish().prints(&squares(0..200));
    fleet.ran(0..200, &[]);
    assert_eq!(fleet.folder.json("stats.json")["retries"], 0);
}

fn long_demands_run_once(transport: &str, procedure: &str, count: u32, seconds: u64) {
    let (_server, fleet) = fleet_on(transport);
    let _workers = [(); 2].map(|()| fleet.worker_with(&format!("--jobs {count}"), &[]));
    (0..count).for_each(|number| fleet.hold(number));
    let run = fleet.run(&format!("{procedure}(#.i)"), &format!("--over i=0..{}", count - 1));
    fleet.await_calls(count as usize);
    sleep(Duration::from_secs(seconds));
    (0..count).for_each(|number| fleet.release(number));
    assert_eq!(run.finish().prints(&squares(0..count)).stderr, "");
    fleet.ran(0..count, &[]);
}

fn a_demand_that_outlasts_the_wait_for_a_silent_worker_runs_once(transport: &str) {
    long_demands_run_once(transport, "job", 1, 7);
}

fn demands_that_use_every_core_past_every_expiry_run_once(transport: &str) {
    long_demands_run_once(transport, "burn", available_parallelism().unwrap().get() as u32, 40);
}

fn a_demand_that_kills_its_host_fails_by_name_and_spares_its_batch(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    let run = |flags: &str| fleet.run("kill_host(#.i, #.i / 100 * 100 + 7)", flags).finish();
    let usual = run("--over i=0..19 --batch 20");
    usual.ends(1, &["kill_host crashed on each of 4 tries"]);
    assert_eq!(usual.stdout, squares((0..20).filter(|tag| *tag != 7)));
    run("--at i=107 --retries 0").ends(1, &["kill_host crashed on its only try"]);
    fleet.ran((0..20).chain([107]), &[(7, 4)]);
}

fn a_demand_that_kills_its_worker_fails_by_name_and_spares_its_batch(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let supervisor = fleet.start("fleet start --workers 2");
    let run = fleet.run("kill_worker(#.i, 7)", "--over i=0..19 --batch 10 --retries 1").finish();
    run.ends(1, &["kill_worker crashed on each of"]);
    assert_eq!(run.stdout, squares((0..20).filter(|tag| *tag != 7)));
    // A worker may die before it has said what it started, which uses up no try. That death can
    // also look unexplained, which gives up to 12 more tries.
    let tries = fleet.calls().iter().filter(|call| call.number == 7).count();
    assert!((2..=15).contains(&tries), "{tries}");
    supervisor.signal(Signal::TERM);
    supervisor.finish().ends(0, &["starting another"]);
}

fn a_call_that_raises_or_times_out_is_one_error_and_no_retry(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    fleet.hold(2);
    let run = fleet.run("if #.i == 1 then fail(1) else job(#.i) fi", "--over i=0..3 --timeout 2s");
    fleet.call(2, 1).is_cancelled();
    let run = run.finish();
    assert_eq!(run.ends(1, &["no luck with 1", "timed out"]).stdout, squares([0, 3]));
    fleet.ran(0..4, &[]);
}

on_every_transport!(
    another_worker_finishes_the_demand_of_a_killed_one,
    a_frozen_worker_loses_its_demand_and_serves_again_when_it_thaws,
    sigterm_finishes_what_has_started_and_hands_back_the_rest,
    a_demand_that_outlasts_the_wait_for_a_silent_worker_runs_once,
    #[ignore = "slow"]
    demands_that_use_every_core_past_every_expiry_run_once,
    a_demand_that_kills_its_host_fails_by_name_and_spares_its_batch,
    a_demand_that_kills_its_worker_fails_by_name_and_spares_its_batch,
    a_call_that_raises_or_times_out_is_one_error_and_no_retry,
);
