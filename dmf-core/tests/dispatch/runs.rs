//! What a generator can rely on: joining, cancelling, ending, and being told what happened.

use std::sync::Arc;

use dmf_core::agent::{Address, Incoming, NodeId, QueueId};
use dmf_core::dispatch::DispatchError;
use dmf_core::dispatcher::{EXPIRY, Fleet, GeneratorSettings, Progress};
use dmf_core::memory::MemoryTransport;
use dmf_core::{DemandSource, Dispatcher, IDemandDispatcher};
use tokio::join;
use tokio::time::{Instant, sleep, timeout};

use crate::world::{World, call, calls, ms, offer, secs};

#[tokio::test(start_paused = true)]
async fn a_demand_that_is_written_again_before_its_result_is_read_has_one_result() {
    let world = World::new();
    let (_worker, run) = (world.worker(2).await, world.generator().await);
    for _ in 0..3 {
        run.write_demands(calls(0..1, 100));
        sleep(ms(80)).await;
    }
    assert_eq!(run.read_results().await.unwrap().len(), 1);
    assert!(timeout(secs(60), run.read_results()).await.is_err());
    assert_eq!(world.starts.lock().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_demand_stops_or_never_starts_and_has_no_result() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    let demands = [calls(0..1, 100), calls(1..6, 60_000)].concat();
    run.write_demands(demands.clone());
    sleep(secs(1)).await;
    demands.iter().for_each(|demand| run.cancel_demand(demand.signature));
    assert_eq!(run.complete(calls(6..7, 0)).await, ms(0));
    assert!(world.starts_of(1)[0].cancelled.is_cancelled());
    assert_eq!(world.starts.lock().iter().map(|start| start.key).collect::<Vec<_>>(), [0, 1, 6]);
    assert!(timeout(secs(600), run.read_results()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_run_that_closes_ends_its_work_and_leaves_nothing_in_the_broker() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    run.write_demands(calls(0..5, 60_000));
    sleep(secs(1)).await;
    run.close().await;
    sleep(ms(1)).await;
    let start = &world.starts_of(0)[0];
    assert!(start.cancelled.is_cancelled() && start.run_ended.is_cancelled());
    assert!(matches!(run.read_results().await, Err(DispatchError::Closed)));
    assert_eq!(world.starts.lock().len(), 1);
    assert!(!queue_exists(&world, run.id()).await);
}

async fn queue_exists(world: &World, owner: NodeId) -> bool {
    let (agent, queue) =
        (world.broker().connect_directly(NodeId(1)).await, QueueId { owner, lane: 0 });
    agent.consume(queue, 100).await.unwrap();
    agent.send(vec![(Address::Queue(queue), "probe".into())]).await.unwrap();
    let incoming = timeout(ms(1), agent.receive()).await.map_or(Vec::new(), Result::unwrap);
    incoming.iter().any(|item| matches!(item, Incoming::Delivery { .. }))
}

#[tokio::test(start_paused = true)]
async fn the_work_and_queues_of_a_killed_run_expire() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    run.write_demands(calls(0..5, 600_000));
    sleep(secs(1)).await;
    run.kill();
    assert!(queue_exists(&world, run.id()).await);
    sleep(EXPIRY + secs(2)).await;
    let start = &world.starts_of(0)[0];
    assert!(start.cancelled.is_cancelled() && start.run_ended.is_cancelled());
    assert!(!queue_exists(&world, run.id()).await);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_run_repeats_nothing_and_uses_no_retries() {
    for (stopped, warned, repeats) in [(25, false, 0), (3600, true, 0), (90, false, 2)] {
        let world = World::new();
        let _workers = world.workers(2, 1).await;
        let run =
            world.generator_with(GeneratorSettings { retries: 0, ..Default::default() }).await;
        let stop = async {
            sleep(secs(1)).await;
            if warned {
                run.suspend().await;
            }
            run.cable.freeze(true);
            sleep(secs(stopped)).await;
            run.cable.freeze(false);
            run.resume();
        };
        join!(run.complete(calls(0..6, 10_000)), stop);
        // Past the expiry, workers that had no warning and cannot see its process have given it up.
        assert_eq!((world.repeats().len(), run.stats().retries), (repeats, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_does_not_read_its_results_repeats_nothing() {
    let world = World::new();
    let (_worker, run) = (world.worker(2).await, world.generator().await);
    run.write_demands(calls(0..20, 1000));
    sleep(secs(600)).await;
    assert_eq!(run.read_results().await.unwrap().len(), 20);
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn a_local_run_needs_no_key_and_no_timer_and_passes_on_its_timeout() {
    let _world = World::new();
    let since = Instant::now();
    let fleet = Fleet::new(vec![Arc::new(MemoryTransport::default())]);
    let settings = GeneratorSettings { timeout: Some(secs(7)), ..Default::default() };
    let run = Dispatcher::connect(&fleet, settings).await.unwrap();
    let worker = dmf_core::WorkerDispatcher::connect(&fleet, offer(1)).await.unwrap();
    run.write_demands(calls(0..1, 0));
    let assignment = worker.read_demands().await.unwrap();
    assert_eq!((assignment.demands, assignment.timeout), (calls(0..1, 0), Some(secs(7))));
    join!(run.close(), worker.close());
    assert!(worker.read_demands().await.is_none());
    assert_eq!(since.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn stats_and_progress_account_for_every_demand() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    run.evaluate([calls(0..3, 1000), vec![call(3, 1000, "raise")]].concat()).await;
    assert_eq!(
        run.progress(),
        Progress { done: 4, outstanding: 0, is_window_full: false, workers: 2, slots: 2 }
    );
    let stats = serde_json::to_value(run.stats()).unwrap();
    assert_eq!((&stats["computed"], &stats["failed"]), (&4.into(), &1.into()));
    assert_eq!(
        (&stats["computing_seconds"], &stats["waiting_seconds"]),
        (&4.0.into(), &2.0.into())
    );
    assert_eq!(stats["procedures"][0]["name"], "work");
    assert_eq!(stats["workers"][1]["id"], workers[1].id().to_string());
    assert_eq!(stats["workers"][1]["computed"], 2);
}

#[tokio::test(start_paused = true)]
async fn timelines_are_on_the_generators_clock_and_never_overlap_in_a_slot() {
    let world = World::new();
    world.broker().state.lock().faults.latency = ms(1);
    let _worker = world.worker(2).await;
    sleep(secs(100)).await;
    let born = Instant::now();
    let run = world.generator_with(GeneratorSettings { trace: true, ..Default::default() }).await;
    let demands = calls(0..200, 2);
    run.complete(demands.clone()).await;
    run.close().await;
    let mut timelines = run.read_timelines().await.unwrap();
    assert_eq!((timelines.len(), run.read_timelines().await), (200, None));
    for line in &timelines {
        let key = demands.iter().position(|demand| demand.signature == line.signature).unwrap();
        assert!(
            line.started.abs_diff(world.starts_of(key as i64)[0].at - born) <= ms(2),
            "{line:?}"
        );
        assert!(line.written <= line.started && line.finished <= line.received && line.slot < 2);
    }
    timelines.sort_by_key(|line| (line.slot, line.started));
    assert!(
        timelines.is_sorted_by(|one, next| one.slot < next.slot || one.finished <= next.started)
    );
}
