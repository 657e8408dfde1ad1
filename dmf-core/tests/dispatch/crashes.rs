//! Workers and hosts that die, freeze or leave.

use dmf_core::dispatcher::GeneratorSettings;
use dmf_core::{IDemandDispatcher, Value};
use parking_lot::Mutex;
use tokio::join;
use tokio::time::sleep;

use crate::world::{HOUR, Member, World, call, calls, ms, secs};

fn holder<'a>(world: &World, workers: &'a [Member], key: i64) -> &'a Member {
    let id = world.starts_of(key)[0].worker;
    workers.iter().find(|worker| worker.id() == id).unwrap()
}

/// The keys whose values are errors, with the causes. All other values must be their keys.
fn failures(values: &[Value]) -> Vec<(i64, String)> {
    let failure = |(key, value): (i64, &Value)| match value {
        Value::Error(failure) => Some((key, failure.cause.clone())),
        _ => {
            assert_eq!(*value, Value::Int(key));
            None
        }
    };
    (0..).zip(values).filter_map(failure).collect()
}

#[tokio::test(start_paused = true)]
async fn another_worker_takes_over_from_a_killed_one_within_seconds() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    let kill = async {
        sleep(secs(1)).await;
        holder(&world, &workers, 0).kill();
    };
    let (took, ()) = join!(run.complete(calls(0..1, 2000)), kill);
    assert!(took < secs(9), "{took:?}");
    assert_eq!((world.repeats(), run.stats().retries), (vec![(0, 2)], 1));
    world.assert_told("stopped answering", 1);
}

#[tokio::test(start_paused = true)]
async fn demands_that_run_for_hours_run_once_and_are_acknowledged_early() {
    let world = World::new();
    let (_workers, run) = (world.workers(2, 1).await, world.generator().await);
    assert_eq!(run.complete(calls(0..6, 3_600_000)).await, 3 * HOUR);
    assert_eq!((world.repeats(), run.stats().batches), (vec![], 6));
    assert!(world.broker().state.lock().longest_unacknowledged < secs(1));
    assert_eq!(world.log(), "");
}

#[tokio::test(start_paused = true)]
async fn a_demand_that_crashes_its_host_fails_by_name_and_its_batch_mates_succeed() {
    let world = World::new();
    let (_worker, run) = (world.worker(2).await, world.generator().await);
    let mut demands = calls(0..3000, 0);
    demands[2000] = call(2000, 0, "crash the host");
    let cause = "work crashed on each of 4 tries: its host ended with signal 11";
    assert_eq!(failures(&run.evaluate(demands).await), [(2000, cause.into())]);
    assert_eq!(world.repeats(), [(2000, 4)]);
}

#[tokio::test(start_paused = true)]
async fn a_demand_that_raises_is_not_tried_again() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    assert_eq!(failures(&run.evaluate(vec![call(0, 0, "raise")]).await), [(0, "it raised".into())]);
    assert_eq!((world.repeats(), run.stats().total.failed), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn a_demand_that_kills_its_worker_fails_and_its_batch_mates_succeed() {
    for (retries, delay) in [(3, 0), (3, 5), (1, 5), (0, 5)] {
        let world = World::new();
        let workers = Mutex::new(world.workers(2, 1).await);
        let run = world.generator_with(GeneratorSettings { retries, ..Default::default() }).await;
        let mut demands = calls(0..3000, 0);
        demands[2000] = call(2000, delay, "kill the worker");
        let failed = failures(&world.supervise(&workers, 1, run.evaluate(demands)).await);
        let [(2000, cause)] = &failed[..] else { panic!("{failed:?}") };
        assert!(
            cause.starts_with("work crashed on each of") && cause.contains("on lab) died"),
            "{cause}"
        );
        let tries = world.starts_of(2000).len() as u32;
        assert!(
            (retries + 1..=retries + 4).contains(&tries),
            "{tries} tries for {retries} retries"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn slow_demands_beside_one_that_kills_their_worker_succeed() {
    let world = World::new();
    let workers = Mutex::new(world.workers(1, 4).await);
    let run = world.generator().await;
    let mut demands = calls(0..4, 2000);
    demands[2] = call(2, 100, "kill the worker");
    let failed = failures(&world.supervise(&workers, 4, run.evaluate(demands)).await);
    assert_eq!(failed.iter().map(|(key, _)| *key).collect::<Vec<_>>(), [2]);
    assert_eq!(world.starts_of(2).len(), 4);
}

#[tokio::test(start_paused = true)]
async fn innocent_demands_survive_a_worker_being_killed_every_second() {
    for (count, millis) in [(100_000, 1), (3000, 400)] {
        let world = World::new();
        world.broker().state.lock().faults.latency = ms(1);
        let workers = Mutex::new(world.workers(3, 2).await);
        let run = world.generator().await;
        let mut random = fastrand::Rng::with_seed(1);
        let killer = async {
            loop {
                sleep(secs(1)).await;
                workers.lock()[random.usize(..3)].kill();
            }
        };
        let took = tokio::select! {
            took = world.supervise(&workers, 2, run.complete(calls(0..count, millis))) => took,
            never = killer => never,
        };
        assert!(run.stats().retries > 10);
        assert!(took < ms((millis * count / 6) as u64) * 2 + secs(20), "{took:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_frozen_worker_loses_its_demand_and_is_stopped_when_it_thaws() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    run.complete(calls(0..2, 1)).await;
    run.write_demands(calls(2..3, 60_000));
    sleep(secs(1)).await;
    let frozen = holder(&world, &workers, 2);
    frozen.cable.freeze(true);
    sleep(secs(7)).await;
    assert_eq!(world.repeats(), [(2, 2)]);
    frozen.cable.freeze(false);
    // It had a head start, so its result is the first.
    assert_eq!(run.read_results().await.unwrap().len(), 1);
    sleep(ms(1)).await;
    assert!(world.starts_of(2)[1].cancelled.is_cancelled());
    assert_eq!(run.complete(calls(3..5, 1000)).await, secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_gone_for_long_starts_a_new_session() {
    let world = World::new();
    let (worker, run) = (world.worker(1).await, world.generator().await);
    run.complete(calls(0..2, 1)).await;
    worker.cable.freeze(true);
    sleep(secs(400)).await;
    worker.cable.freeze(false);
    assert!(run.complete(calls(2..9, 1)).await < secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_draining_worker_finishes_what_it_started_and_hands_back_the_rest() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 2).await, world.generator().await);
    let drain = async {
        sleep(ms(505)).await;
        workers[0].drain().await;
        workers[0].close().await;
    };
    let (took, ()) = join!(run.complete(calls(0..1000, 10)), drain);
    assert!(took < ms(4700), "{took:?}");
    assert_eq!((world.repeats(), run.stats().retries, run.stats().resent), (vec![], 0, 0));
    assert_eq!(workers[0].slots.load(std::sync::atomic::Ordering::Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_closes_gives_up_its_demands_at_once_and_without_blame() {
    let world = World::new();
    let workers = world.workers(2, 1).await;
    let run = world.generator_with(GeneratorSettings { retries: 0, ..Default::default() }).await;
    let close = async {
        sleep(secs(1)).await;
        holder(&world, &workers, 0).close().await;
    };
    let (took, ()) = join!(run.complete(calls(0..1, 5000)), close);
    assert_eq!(took, secs(6));
    assert!(world.starts_of(0)[0].cancelled.is_cancelled());
}
