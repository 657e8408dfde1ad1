//! Links that are slow or long.

use dmf_core::Value;
use tokio::join;
use tokio::time::sleep;

use crate::line::Line;
use crate::world::{World, call, calls, ms, secs};

const FAST: f64 = 1e9;

/// Who is behind the slow line.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Behind {
    Run,
    Workers,
}

/// Moves forty seconds' worth of results or arguments, which must take little longer than that.
async fn fill_a_slow_line(behind: Behind, workers: usize, rate: f64, argument: Option<usize>) {
    let world = World::new();
    let line = |side| if behind == side { Line::new(ms(20), rate) } else { Line::default() };
    *world.line.lock() = line(Behind::Workers);
    let _workers = world.workers(workers, 4).await;
    *world.line.lock() = line(Behind::Run);
    let run = world.generator().await;
    let size = argument.unwrap_or(1_000_000);
    let count = (40.0 * rate / size as f64).ceil() as usize;
    // The text that stands in the place of an act is not returned, and differs for each call.
    let act =
        |key| argument.map_or("return 1 MB".into(), |size| "x".repeat(size) + &format!("{key}"));
    let demands = (0..count as i64).map(|key| call(key, 0, act(key).as_str())).collect();
    let since = tokio::time::Instant::now();
    let values = run.evaluate(demands).await;
    let (took, ideal) = (since.elapsed().as_secs_f64(), (count * size) as f64 / rate);
    let case =
        format!("{behind:?}, {workers} workers, {rate} B/s, {argument:?}: {took} s for {ideal}");
    assert!(!values.iter().any(|value| matches!(value, Value::Error(_))), "{case}");
    assert_eq!((world.repeats(), world.log()), (vec![], String::new()), "{case}");
    // Heartbeats take a few kilobytes a second for each worker.
    assert!(took < ideal * rate / (rate - 1500.0 * workers as f64) * 1.15, "{case}");
}

#[tokio::test(start_paused = true)]
async fn results_and_arguments_go_at_the_speed_of_a_slow_link_and_nothing_is_repeated() {
    for behind in [Behind::Run, Behind::Workers] {
        for (workers, rate) in [(1, 25e3), (4, 250e3), (16, 500e3)] {
            for argument in [None, Some(50_000), Some(900_000), Some(2_000_000)] {
                fill_a_slow_line(behind, workers, rate, argument).await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_worker_on_a_slow_link_does_not_hold_back_the_others() {
    let world = World::new();
    let _near = world.worker(2).await;
    let run = world.generator().await;
    *world.line.lock() = Line::new(ms(20), 100e3);
    let _far = world.worker(1).await;
    let payloads: Vec<_> =
        (0..300).map(|key| Value::Bytes(vec![1; 200_000 + key].into())).collect();
    let demands = (0..).zip(&payloads).map(|(key, payload)| call(key, 100, payload.clone()));
    let since = tokio::time::Instant::now();
    assert!(run.evaluate(demands.collect()).await == payloads);
    // The near worker alone needs 15 s, and the far one 4 s for each of the last three that it took.
    assert!(since.elapsed() < secs(27), "{:?}", since.elapsed());
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn slots_stay_busy_far_from_the_broker_and_each_demand_runs_once() {
    for (run_delay, worker_delay) in [(10, 10), (50, 50), (100, 0)] {
        for millis in [25, 55, 100, 1000, 20_000] {
            let world = World::new();
            *world.line.lock() = Line::new(ms(worker_delay), FAST);
            let _workers = world.workers(2, 2).await;
            *world.line.lock() = Line::new(ms(run_delay), FAST);
            let run = world.generator().await;
            let count = 4 * (30_000 / millis).max(20);
            let took = run.complete(calls(0..count, millis)).await;
            let efficiency = (millis * count / 4) as f64 / took.as_millis() as f64;
            let case = format!("{run_delay} and {worker_delay} ms away, demands of {millis} ms");
            assert!(efficiency > 0.9, "{efficiency} {case}");
            assert_eq!(world.repeats(), [], "{case}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn demands_that_were_fetched_ahead_leave_a_worker_that_turns_slow() {
    let world = World::new();
    *world.line.lock() = Line::new(ms(50), FAST);
    let (_workers, run) = (world.workers(2, 1).await, world.generator().await);
    let mut demands = calls(0..200, 100);
    demands[100] = call(100, 60_000, "");
    let since = tokio::time::Instant::now();
    run.complete(demands).await;
    let last = world.starts.lock().last().unwrap().at - since;
    assert!(last < secs(20), "the last began after {last:?}");
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn a_killed_worker_costs_no_try_of_the_demands_that_it_had_only_fetched() {
    let world = World::new();
    *world.line.lock() = Line::new(ms(50), FAST);
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    let kill = async {
        sleep(ms(5050)).await;
        workers[0].kill();
    };
    join!(run.complete(calls(0..200, 100)), kill);
    assert!(run.stats().retries <= 1 && run.stats().resent >= 2, "{:?}", run.stats());
}
