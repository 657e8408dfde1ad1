//! Which worker gets a demand.

use super::rig::{Fleet, fleet_on, squares};
use super::server::Server;
use crate::brokers::on_every_transport;

fn a_run_says_what_is_missing_and_a_late_worker_rescues_it(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let run = fleet.jobs(0..20, "--require gpu");
    run.says("waiting for a worker that can run job: no worker is alive");
    let _untagged = fleet.worker();
    run.says("no live worker has the tag gpu");
    let _no_python = fleet.worker_with("--tag gpu", &[("GIPSY_PYTHON", "/no/python")]);
    run.says("together with the tag gpu");
    let able = fleet.worker_with("--tag fast --tag gpu", &[]);
    run.finish().prints(&squares(0..20));
    fleet.ran(0..20, &[]);
    assert!(fleet.calls().iter().all(|call| call.worker == able.pid()));
}

fn quick_demands_do_not_wait_behind_a_slow_one(transport: &str) {
    let (_server, fleet) = fleet_on(transport);
    let _workers = [fleet.worker(), fleet.worker()];
    fleet.hold(400);
    let run = fleet.jobs(0..1000, "");
    fleet.await_calls(1000);
    fleet.release(400);
    run.finish().prints(&squares(0..1000));
    fleet.ran(0..1000, &[]);
}

/// One worker is on each broker, and the one on the broker that dies has a demand.
fn a_run_on_two_transports_outlives_one(transport: &str) {
    let (mut doomed, other) = (Server::own(transport), Server::plain("redis"));
    let fleet = Fleet::at(&[doomed.url(), other.url()]);
    let only_on = |server: &Server| {
        let flags = format!("--transport '{}' --fleet {}", server.url(), fleet.name);
        fleet.folder.start(&format!("worker --jobs 1 {flags}")).vital()
    };
    fleet.hold(0);
    let _cut_off = only_on(&doomed);
    let run = fleet.jobs(0..50, "");
    fleet.call(0, 1);
    let survivor = only_on(&other);
    // What waits on the first broker does not wait for its busy worker.
    fleet.await_calls(50);
    doomed.kill();
    assert_eq!(fleet.call(0, 2).worker, survivor.pid());
    fleet.release(0);
    run.finish().prints(&squares(0..50)).ends(0, &["lost the connection"]);
    fleet.ran(0..50, &[(0, 2)]);
}

#[test]
fn a_worker_on_every_transport_repeats_nothing_when_two_die() {
    let mut servers = ["amqp", "redis", "zmq"].map(Server::plain);
    let fleet = Fleet::at(&servers.each_ref().map(Server::url));
    let _worker = fleet.worker_with("--jobs 4", &[]);
    (20..24).for_each(|number| fleet.hold(number));
    let run = fleet.run("nap(#.i)", "--over i=0..99");
    (20..24).for_each(|number| _ = fleet.call(number, 1));
    servers[1..].iter_mut().for_each(Server::kill);
    (20..24).for_each(|number| fleet.release(number));
    run.finish().prints(&squares(0..100));
    let repeats = |number| fleet.calls().iter().filter(|call| call.number == number).count();
    assert_eq!([20, 21, 22, 23].map(repeats), [1; 4]);
}

#[test]
fn a_worker_of_another_fleet_on_the_broker_takes_nothing() {
    let (server, fleet) = fleet_on("redis");
    let other = Fleet::at(&[server.url()]);
    let _stranger = other.worker();
    fleet.jobs(0..1, "").says("no worker is alive");
    other.ran([], &[]);
}

on_every_transport!(
    a_run_says_what_is_missing_and_a_late_worker_rescues_it,
    quick_demands_do_not_wait_behind_a_slow_one,
    a_run_on_two_transports_outlives_one,
);
