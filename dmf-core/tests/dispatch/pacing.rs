//! Batching, the window, and the sharing of work.

use dmf_core::dispatcher::{Batch, GeneratorSettings};
use dmf_core::{IDemandDispatcher, Value};
use tokio::time::{Instant, sleep};

use crate::world::{World, call, calls, ms, secs};

fn batch(text: &str) -> GeneratorSettings {
    GeneratorSettings { batch: text.parse().unwrap(), ..GeneratorSettings::default() }
}

#[tokio::test(start_paused = true)]
async fn tiny_demands_travel_many_to_a_message_and_run_once() {
    let world = World::new();
    let (_workers, run) = (world.workers(2, 2).await, world.generator().await);
    run.complete(calls(0..50_000, 0)).await;
    assert!(run.stats().batches < 150, "{} batches", run.stats().batches);
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn a_batch_of_one_is_pipelined_and_costs_no_further_messages() {
    let world = World::new();
    world.broker().state.lock().faults.latency = ms(1);
    let (_worker, run) = (world.worker(2).await, world.generator_with(batch("1")).await);
    let took = run.complete(calls(0..20_000, 0)).await;
    let stats = run.stats();
    assert_eq!(stats.batches, 20_000);
    assert!(stats.transports[0].messages_sent < 20_200, "{stats:?}");
    assert!(took < ms(500), "{took:?}");
    assert!(world.broker().state.lock().consumes < 10);
}

#[tokio::test(start_paused = true)]
async fn quick_batches_are_acknowledged_together_and_within_a_tick() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator_with(batch("1")).await);
    // The worker's credit grows once it has seen that the demands are quick.
    run.complete(calls(0..100, 0)).await;
    tokio::time::sleep(ms(300)).await;
    let before = world.broker().state.lock().acknowledgements;
    for number in 100..200 {
        run.complete(calls(number..number + 1, 0)).await;
    }
    tokio::time::sleep(ms(25)).await;
    let broker = world.broker();
    let state = broker.state.lock();
    let messages = state.acknowledgements - before;
    assert!((1..5).contains(&messages), "{messages}");
    assert!(state.longest_unacknowledged <= ms(21), "{:?}", state.longest_unacknowledged);
}

#[tokio::test(start_paused = true)]
async fn a_fixed_batch_has_that_size() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator_with(batch("8")).await);
    run.complete(calls(0..16, 0)).await;
    assert_eq!(run.stats().batches, 2);
    assert!("0".parse::<Batch>().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_chain_waits_for_nothing_but_its_round_trips() {
    let world = World::new();
    let (_worker, run) = (world.worker(2).await, world.generator().await);
    for key in 0..500 {
        assert_eq!(run.complete(calls(key..key + 1, 0)).await, ms(0));
    }
    let sent = run.stats().transports[0].messages_sent;
    assert!(sent < 520, "{sent} messages");
}

#[tokio::test(start_paused = true)]
async fn four_slow_calls_start_at_once_on_four_slots() {
    for (count, slots) in [(1, 4), (2, 2), (4, 1)] {
        let world = World::new();
        let (_workers, run) = (world.workers(count, slots).await, world.generator().await);
        assert_eq!(run.complete(calls(0..4, 1000)).await, secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_turn_slow_spread_over_the_fleet() {
    let world = World::new();
    let (_workers, run) = (world.workers(4, 2).await, world.generator().await);
    run.complete(calls(0..5000, 0)).await;
    let took = run.complete(calls(5000..5008, 10_000)).await;
    assert!(took < ms(10_500), "{took:?}");
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn quick_demands_do_not_wait_behind_a_slow_one() {
    for (count, slots) in [(1, 2), (2, 1)] {
        let world = World::new();
        let (_workers, run) = (world.workers(count, slots).await, world.generator().await);
        let mut demands = calls(0..10_000, 0);
        demands[5000] = call(5000, 60_000, "");
        let since = Instant::now();
        run.complete(demands).await;
        let last = world.starts.lock().last().unwrap().at - since;
        assert!(last < ms(250), "the last began after {last:?}");
        assert_eq!(world.repeats(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn slots_stay_busy_whatever_the_size_of_demands() {
    for (millis, count) in [(1, 20_000), (10, 4000), (40, 1000), (200, 400), (3000, 80)] {
        let world = World::new();
        world.broker().state.lock().faults.latency = ms(1);
        let (_workers, run) = (world.workers(4, 2).await, world.generator().await);
        let took = run.complete(calls(0..count, millis)).await;
        let efficiency = (millis * count / 8) as f64 / took.as_millis() as f64;
        assert!(efficiency > 0.95, "{efficiency} with demands of {millis} ms");
        assert!(run.stats().handed_back < 40, "{:?}", run.stats());
    }
}

#[tokio::test(start_paused = true)]
async fn workers_that_join_late_get_work_at_once() {
    let world = World::new();
    let (_first, run) = (world.worker(1).await, world.generator().await);
    run.write_demands(calls(0..33, 60_000));
    sleep(secs(5)).await;
    let _late = world.workers(4, 8).await;
    sleep(ms(100)).await;
    assert_eq!(world.starts.lock().len(), 33);
}

#[tokio::test(start_paused = true)]
async fn the_window_is_bounded_in_demands_and_in_bytes() {
    let world = World::new();
    let (_worker, run) = (world.worker(2).await, world.generator().await);
    run.complete(calls(0..20_000, 0)).await;
    assert!((4096..20_000).contains(&run.window()), "{}", run.window());
    let payload = |key| Value::Bytes(vec![key as u8; 8 << 20].into());
    run.write_demands((0..4).map(|key| call(key, 0, payload(key))).collect());
    assert!((3..=8).contains(&run.window()), "{}", run.window());
}

#[tokio::test(start_paused = true)]
async fn a_queue_without_workers_does_not_fill_the_broker() {
    let world = World::new();
    let run = world.generator().await;
    run.write_demands(calls(0..10_000, 0));
    sleep(secs(600)).await;
    let stats = run.stats();
    assert_eq!((stats.batches, stats.resent), (2, 0));
}
