//! The trials behind the manual's figures, which `scripts/chaos` runs on a release binary.

use std::collections::VecDeque;
use std::fs;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::rig::{Fleet, fleet_on, squares, until, with_fleet};
use super::server::Server;
use crate::brokers::on_every_transport;
use crate::process::{Process, has_ended};

const WORKERS: usize = 4;

/// Kills the oldest worker each second until a run ends, and returns how many it has killed.
fn kill_workers(fleet: &Fleet, run: u32) -> usize {
    let (mut workers, mut killed) = (VecDeque::<Process>::new(), 0);
    while !has_ended(run) {
        // One that starts while the broker is down gives up.
        workers.retain(|worker| !has_ended(worker.pid()));
        workers.resize_with(WORKERS, || fleet.start("worker --jobs 1"));
        sleep(Duration::from_secs(1));
        killed += usize::from(workers.pop_front().is_some_and(|it| !has_ended(it.pid())));
    }
    killed
}

fn a_run_is_right_while_workers_are_killed_and_the_broker_restarts(transport: &str) {
    let (mut server, fleet) = with_fleet(Server::own(transport));
    let (count, started) = (100_000, Instant::now());
    let run = fleet.run("tick(#.i)", &format!("--over i=1..{count} --stats stats.json"));
    let pid = run.pid();
    let (finished, killed) = scope(|scope| {
        let killer = scope.spawn(|| kill_workers(&fleet, pid));
        let run = run;
        for fifths in 1..=3 {
            until("a further fifth of the calls", || {
                sleep(Duration::from_millis(200));
                fleet.folder.read("calls").lines().count() >= (count * fifths / 5) as usize
            });
            server.restart();
        }
        (run.finish(), killer.join().unwrap())
    });
    assert!(finished.ends(0, &[]).stdout == squares(1..=count), "the output is wrong");
    assert!(
        fleet.folder.json("stats.json")["transports"][0]["connections_lost"].as_u64() >= Some(3)
    );
    let (seconds, repeated) = (started.elapsed().as_secs(), fleet.calls().len() - count as usize);
    println!(
        "{transport}: {count} demands in {seconds} s, {killed} workers killed, {repeated} calls repeated"
    );
}

fn resident_kib(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
}

/// The most resident MiB of generator, worker and broker.
fn peaks(transport: &str, count: u32) -> [f64; 3] {
    let (server, fleet) = fleet_on(transport);
    let worker = fleet.worker_with("--jobs 2", &[]);
    let (run, started) = (fleet.run("echo(#.i)", &format!("--over i=1..{count}")), Instant::now());
    let mut peaks = [0.0; 3];
    while !has_ended(run.pid()) && !has_ended(worker.pid()) {
        for (peak, pid) in peaks.iter_mut().zip([run.pid(), worker.pid(), server.pid()]) {
            *peak = f64::max(*peak, resident_kib(pid).unwrap_or(0) as f64 / 1024.0);
        }
        sleep(Duration::from_millis(10));
    }
    let seconds = started.elapsed().as_secs_f64();
    let finished = run.finish();
    assert!(finished.ends(0, &[]).stdout.ends_with(&format!("\n{count}\t{count}\n")));
    assert_eq!(finished.stdout.lines().count(), count as usize);
    println!(
        "{transport}: {count} demands in {seconds:.1} s; generator, worker, broker: {peaks:.0?} MiB"
    );
    peaks
}

fn memory_is_the_same_for_ten_times_the_demands(transport: &str) {
    let [few, many] = [1_000_000, 10_000_000].map(|count| peaks(transport, count));
    for (few, many) in few.into_iter().zip(many) {
        assert!(many < 1.2 * few + 8.0, "{few} MiB became {many} MiB");
    }
}

fn the_broker_forgets_a_killed_run(transport: &str) {
    let (server, fleet) = fleet_on(transport);
    let _worker = fleet.worker();
    let (run, call) = fleet.stuck_run("");
    let id = fleet.id_of(&run);
    assert!(server.holds(id));
    run.signal(Signal::KILL);
    let killed = Instant::now();
    call.is_cancelled();
    let host = killed.elapsed();
    until("the expiry", || !server.holds(id));
    println!(
        "{transport}: a killed run's host ends in {host:.1?}, its queues in {:.1?}",
        killed.elapsed()
    );
}

fn one_call_survives_each_fault_in_turn(transport: &str) {
    let timed = |what: &str, wait: &dyn Fn()| {
        let started = Instant::now();
        wait();
        println!("{transport}: {what} after {:.2} s", started.elapsed().as_secs_f64());
    };
    let (_server, fleet) = fleet_on(transport);
    fleet.hold(0);
    let run = fleet.jobs(0..1, "");
    timed("the lack of workers is reported", &|| run.says("no worker is alive"));
    let workers = [(); 3].map(|()| fleet.worker());
    for (nth, signal, fate) in [(1, Signal::KILL, "killed"), (2, Signal::STOP, "frozen")] {
        let holder = fleet.call(0, nth).worker;
        workers.iter().find(|worker| worker.pid() == holder).unwrap().signal(signal);
        timed(&format!("a {fate} worker's call starts again"), &|| _ = fleet.call(0, nth + 1));
    }
    run.signal(Signal::INT);
    timed("an interrupted run's host ends", &|| fleet.call(0, 3).is_cancelled());
    run.finish().ends(130, &[]);
    fleet.ran([], &[(0, 3)]);
}

on_every_transport!(
    #[ignore = "for scripts/chaos"]
    one_call_survives_each_fault_in_turn,
    #[ignore = "for scripts/chaos"]
    a_run_is_right_while_workers_are_killed_and_the_broker_restarts,
    #[ignore = "for scripts/chaos"]
    memory_is_the_same_for_ten_times_the_demands,
    #[ignore = "for scripts/chaos"]
    the_broker_forgets_a_killed_run,
);
