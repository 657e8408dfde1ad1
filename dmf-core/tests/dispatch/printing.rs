//! What running calls show of themselves.

use dmf_core::IDemandDispatcher;
use dmf_core::dispatcher::{FleetObserver, GeneratorSettings, WorkerSettings};
use futures::FutureExt;
use tokio::time::{Instant, sleep};

use crate::network::Cable;
use crate::world::{World, call, calls, ms, offer, secs};

#[tokio::test(start_paused = true)]
async fn what_a_lone_call_prints_comes_at_once_and_without_a_label() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    let since = Instant::now();
    run.write_demands(vec![call(0, 60_000, "print")]);
    assert_eq!((run.read_printed().await, since.elapsed()), ("one\ntw".into(), ms(20)));
    run.read_results().await.unwrap();
    assert_eq!(run.read_printed().now_or_never().unwrap(), "o");
}

#[tokio::test(start_paused = true)]
async fn each_line_names_its_call_when_several_print() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    run.complete(vec![call(0, 100, "print"), call(1, 100, "print")]).await;
    let lines =
        |key| format!("[work({key}, 100, \"print\")] one\n[work({key}, 100, \"print\")] two\n");
    assert_eq!(run.read_printed().await, lines(0) + &lines(1));
}

#[tokio::test(start_paused = true)]
async fn an_observer_sees_each_running_call_with_its_age() {
    let world = World::new();
    let worker = world.worker_with(WorkerSettings { is_private: true, ..offer(2) }).await;
    let settings = GeneratorSettings { private_worker: Some(worker.id()), ..Default::default() };
    let run = world.generator_with(settings).await;
    // The slow calls then share one batch, which the worker spreads over its slots.
    run.complete(calls(0..5000, 0)).await;
    run.write_demands([calls(-9..-4, 0), calls(-4..0, 60_000)].concat());
    sleep(secs(10)).await;
    let observer = FleetObserver::connect(&world.fleet(&Cable::default())).await.unwrap();
    let seen = observer.status(ms(300)).await.calls;
    let mut seen: Vec<_> =
        seen.iter().map(|it| (it.call.clone(), it.age_milliseconds / 1000, it.run)).collect();
    seen.sort();
    let starts = world.starts.lock();
    let running = starts.iter().filter(|start| (-4..0).contains(&start.key));
    let mut running: Vec<_> =
        running.map(|it| (format!("work({}, 60000, \"\")", it.key), 10, run.id())).collect();
    running.sort();
    assert_eq!((seen.len(), &seen), (2, &running));
}
