//! Workers whose machines are broken, and programs that are.

use dmf_core::{IDemandDispatcher, Outcome, Value};
use tokio::join;
use tokio::time::sleep;

use crate::world::{World, call, calls, ms, secs};

fn faults() -> [Outcome; 3] {
    [
        Outcome::Unusable("this worker cannot start a language host".into()),
        Outcome::Returned(Value::error("OSError: [Errno 28] No space left on device")),
        Outcome::Crashed("its host ended with signal 4".into()),
    ]
}

#[tokio::test(start_paused = true)]
async fn broken_workers_are_named_once_and_the_others_finish_the_run() {
    for fault in faults() {
        for (count, millis) in [(1, 200), (30, 200), (20_000, 0), (30, 20_000)] {
            let world = World::new();
            let (workers, run) = (world.workers(2, 2).await, world.generator().await);
            *workers[0].fault.lock() = Some(fault.clone());
            let took = run.complete(calls(0..count, millis)).await;
            assert!(took <= ms((millis * (count + 1) / 2) as u64 + 100), "{took:?} {fault:?}");
            let told =
                world.log().matches(&format!("setting aside worker {}", workers[0].id())).count();
            assert!(told == 1 || count == 1 && told == 0, "{fault:?} {count}: {}", world.log());
            assert_eq!(world.log().lines().count(), told);
            let starts = world.starts.lock();
            let healthy = starts.iter().filter(|start| start.worker == workers[1].id());
            assert_eq!(healthy.count(), count as usize);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn one_healthy_worker_among_many_broken_ones_is_enough() {
    let world = World::new();
    let (workers, run) = (world.workers(30, 1).await, world.generator().await);
    workers[1..].iter().for_each(|worker| *worker.fault.lock() = Some(faults()[0].clone()));
    run.complete(calls(0..100, 100)).await;
    world.assert_told("setting aside", 29);
}

#[tokio::test(start_paused = true)]
async fn code_that_loads_nowhere_is_the_programs_error() {
    for count in [1, 2, 30] {
        let world = World::new();
        let (workers, run) = (world.workers(count, 1).await, world.generator().await);
        workers.iter().for_each(|worker| *worker.fault.lock() = Some(faults()[0].clone()));
        run.write_demands(calls(0..100, 0));
        let results = tokio::time::timeout(secs(2), run.read_results()).await.unwrap().unwrap();
        assert_eq!(results[0].outcome, faults()[0]);
        assert_eq!(world.log(), "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_package_that_no_worker_has_fails_only_its_own_calls_and_is_sought_only_once() {
    for count in [2, 10] {
        let world = World::new();
        let (_workers, run) = (world.workers(count, 1).await, world.generator().await);
        let act = |key| if key % 50 == 20 { "import" } else { "" };
        let values = run.evaluate((0..500).map(|key| call(key, 100, act(key))).collect()).await;
        for (key, value) in (0..).zip(values) {
            assert_eq!(matches!(value, Value::Error(_)), act(key) == "import");
        }
        assert_eq!((world.repeats(), world.log()), (vec![(20, count.min(3))], String::new()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_repaired_worker_is_taken_back() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    *workers[0].fault.lock() = Some(faults()[1].clone());
    let repair = async {
        sleep(secs(10)).await;
        *workers[0].fault.lock() = None;
    };
    let (took, ()) = join!(run.complete(calls(0..130, 1000)), repair);
    assert!(took < secs(83), "{took:?}");
}

#[tokio::test(start_paused = true)]
async fn code_that_has_loaded_waits_for_a_healthy_worker() {
    let world = World::new();
    let (workers, run) = (world.workers(2, 1).await, world.generator().await);
    *workers[0].fault.lock() = Some(faults()[0].clone());
    let replace = async {
        sleep(ms(2500)).await;
        workers[1].close().await;
        sleep(secs(100)).await;
        world.worker(1).await
    };
    join!(run.complete(calls(0..10, 1000)), replace);
    assert!(world.log().contains("every worker that could has been set aside"), "{}", world.log());
}
