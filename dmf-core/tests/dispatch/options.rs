//! The options of a prototype.

use std::ops::Range;

use dmf_core::dispatcher::WorkerSettings;
use dmf_core::{CallOptions, Code, Demand, IDemandDispatcher, Procedure, Value};
use itertools::Itertools;
use tokio::join;
use tokio::time::{Instant, sleep};

use crate::world::{World, call_of, calls, ms, offer, secs};

/// Calls of a procedure with these options, which each take `millis` and do `act`.
fn calls_with(settings: &[(&str, Value)], keys: Range<i64>, millis: i64, act: &str) -> Vec<Demand> {
    let mut options = CallOptions::default();
    settings.iter().for_each(|(name, value)| options.set(name, value).unwrap());
    let procedure = Procedure { options, ..Procedure::new("special", Code::BuiltIn) };
    let arguments = |key| vec![Value::Int(key), Value::Int(millis), act.into()];
    keys.map(|key| call_of(procedure.clone(), arguments(key))).collect()
}

#[tokio::test(start_paused = true)]
async fn a_call_that_raises_is_tried_again_after_longer_and_longer_waits() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    let retries = [("retries", Value::Int(3))];
    run.complete(calls_with(&retries, 0..1, 0, "raise twice")).await;
    assert_eq!((world.repeats(), run.stats().retries), (vec![(0, 3)], 2));

    let values = run.evaluate(calls_with(&retries, 1..2, 0, "raise")).await;
    assert_eq!(values, [Value::error("it raised (on the last of 4 tries)")]);
    let waits = world.starts_of(1).into_iter().tuple_windows().map(|(a, b)| b.at - a.at);
    for (wait, least) in waits.zip_eq([100, 200, 400]) {
        assert!((ms(least)..ms(least * 3 / 2)).contains(&wait), "{wait:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_cancelled_while_it_waits_is_not_tried_again() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    let demands = calls_with(&[("retries", Value::Int(9))], 0..1, 0, "raise");
    run.write_demands(demands.clone());
    sleep(ms(50)).await;
    run.cancel_demand(demands[0].signature);
    sleep(secs(60)).await;
    assert_eq!((world.repeats(), run.progress().outstanding), (vec![], 0));
}

#[tokio::test(start_paused = true)]
async fn a_limit_holds_over_the_fleet_and_holds_back_no_other_procedure() {
    for millis in [2, 1000] {
        let world = World::new();
        let (_workers, run) = (world.workers(3, 2).await, world.generator().await);
        let limited = calls_with(&[("limit", Value::Int(2))], 0..40, millis, "");
        let took = run.complete([limited, calls(100..140, millis)].concat()).await;
        let starts: Vec<_> = (0..40).map(|key| world.starts_of(key)[0].at).sorted().collect();
        assert!(starts.windows(3).all(|three| three[2] - three[0] >= ms(millis as u64)));
        assert!(took <= ms(millis as u64 * 25 + 50), "{took:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_runs_only_as_many_calls_as_its_slots_and_memory_hold() {
    for (option, seconds) in [(("cores", Value::Int(3)), 6), (("memory", "2GB".into()), 4)] {
        let world = World::new();
        let _worker = world.worker_with(WorkerSettings { memory: 7_000_000_000, ..offer(8) }).await;
        let run = world.generator().await;
        assert_eq!(run.complete(calls_with(&[option], 0..12, 1000, "")).await, secs(seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn small_calls_do_not_starve_one_that_needs_every_slot() {
    let world = World::new();
    let _worker = world.worker(4).await;
    let (small, large) = (world.generator().await, world.generator().await);
    let late = async {
        sleep(secs(1)).await;
        large.complete(calls_with(&[("cores", Value::Int(4))], -1..0, 500, "")).await
    };
    let uneven = (0..400).flat_map(|key| calls(key..key + 1, 100 + key % 7 * 30)).collect();
    let (_, took) = join!(small.complete(uneven), late);
    assert!(took < ms(900), "{took:?}");
    let began = world.starts_of(-1)[0].at;
    let is_beside = |at: Instant| at > began && at < began + ms(500);
    assert!(!world.starts.lock().iter().any(|start| is_beside(start.at)));
}

#[tokio::test(start_paused = true)]
async fn each_call_has_its_gpu_to_itself_while_other_calls_use_the_other_slots() {
    let world = World::new();
    let gpus = vec!["3".to_string(), "5".to_string()];
    let _workers = [world.worker_with(WorkerSettings { gpus, ..offer(4) }).await];
    let run = world.generator().await;
    let training = calls_with(&[("gpus", Value::Int(1))], 0..10, 1000, "");
    let took = run.complete([training, calls(100..110, 1000)].concat()).await;
    assert!(took <= secs(7), "{took:?}");
    for gpu in ["3", "5"] {
        let starts = world.starts.lock();
        let times: Vec<_> = starts.iter().filter(|it| it.gpus == [gpu]).map(|it| it.at).collect();
        assert!(times.len() >= 4 && times.windows(2).all(|two| two[1] - two[0] >= secs(1)));
    }
    assert!(
        world.starts.lock().iter().all(|start| start.gpus.len() == usize::from(start.key < 100))
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_says_what_its_calls_require_and_a_worker_with_that_serves_only_them() {
    let world = World::new();
    let (plain, run) = (world.worker(1).await, world.generator().await);
    let options = [("gpus", Value::Int(2)), ("cores", Value::Int(2)), ("tags", "lab".into())];
    let demands = [calls_with(&options, 0..3, 100, ""), calls(10..13, 100)].concat();
    let late = async {
        sleep(secs(10)).await;
        let told = "no live worker has 2 slots or 2 GPUs or the tag lab; \
                    start one with `gipsy worker --jobs 2 --gpus 0,1 --tag lab`";
        world.assert_told(told, 1);
        let (gpus, tags) = (vec!["0".into(), "1".into()], vec!["lab".into()]);
        world.worker_with(WorkerSettings { gpus, tags, ..offer(2) }).await
    };
    let (_, suited) = join!(run.complete(demands), late);
    for start in world.starts.lock().iter() {
        assert_eq!(start.worker, if start.key < 10 { suited.id() } else { plain.id() });
    }
}
