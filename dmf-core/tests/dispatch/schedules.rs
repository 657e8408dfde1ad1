//! Thousands of seeded schedules of faults, each of which must give the results of a clean run.

use std::panic;

use dmf_core::dispatcher::{Batch, GeneratorSettings};
use dmf_core::{Demand, IDemandDispatcher, Value};
use fastrand::Rng;
use tokio::time::sleep;

use crate::large::{hosted, python};
use crate::line::Line;
use crate::network::Faults;
use crate::world::{Member, World, call, ms, secs};

/// Some demands, with the values that they must have.
fn workload(run: &Member<dmf_core::Dispatcher>, random: &mut Rng) -> (Vec<Demand>, Vec<Value>) {
    let resource = run.write_resource("code".into());
    let demand = |key| match random.u32(0..40) {
        0 => (call(key, 0, "raise"), Value::error("it raised")),
        1 => (call(key, random.i64(0..3000), ""), Value::Int(key)),
        12 => {
            let payload = Value::Bytes(vec![key as u8; 1 << random.u32(10..18)].into());
            (call(key, random.i64(0..100), payload.clone()), payload)
        }
        2..6 => (hosted(resource, key), Value::Int(key + 4)),
        6..12 => (call(key, random.i64(0..30), ""), Value::Int(key)),
        _ => (call(key, 0, ""), Value::Int(key)),
    };
    (0..40).map(demand).unzip()
}

/// Gives the next node a line of its own, or leaves it to share the last. Half of the lines are
/// perfect, and the others have up to 256 ms of delay and as little as 256 kbit/s.
fn choose_line(world: &World, random: &mut Rng) {
    let (delay, rate) = (ms(1 << random.u32(0..9)), f64::from(32_000 << random.u32(0..10)));
    match random.u32(0..3) {
        0 => *world.line.lock() = Line::default(),
        1 => *world.line.lock() = Line::new(delay, rate),
        _ => {}
    }
}

async fn misfortune(
    world: &World,
    workers: &mut [Member],
    run: &Member<dmf_core::Dispatcher>,
    random: &mut Rng,
) {
    let broker = &world.brokers[random.usize(..world.brokers.len())];
    let index = random.usize(..workers.len());
    let lasting = sleep(ms(1 << random.u32(0..14)));
    match random.u32(0..7) {
        0 => {
            broker.stop();
            lasting.await;
            broker.start();
        }
        fault @ (1 | 2) => {
            if fault == 1 {
                broker.pause()
            } else {
                broker.block()
            }
            lasting.await;
            broker.resume();
        }
        fault @ (3 | 4) => {
            let cable = if fault == 3 { &run.cable } else { &workers[index].cable };
            cable.freeze(true);
            lasting.await;
            cable.freeze(false);
        }
        fault => {
            if fault == 5 {
                workers[index].drain().await;
                workers[index].close().await;
            }
            workers[index].kill();
            workers[index] = world.worker_with(python(random.usize(1..4))).await;
        }
    }
}

async fn schedule(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let world = World::with(seed, 1 + u64::from(seed.is_multiple_of(4)));
    for broker in &world.brokers {
        let mut chance = |most: f64| if random.bool() { most * random.f64() } else { 0.0 };
        broker.state.lock().faults = Faults {
            drop: chance(0.2),
            duplicate: chance(0.3),
            delay: chance(0.3),
            disconnect: chance(0.02),
            latency: ms(random.u64(0..3)),
        };
    }
    let mut workers = Vec::new();
    for _ in 0..random.usize(1..4) {
        choose_line(&world, &mut random);
        workers.push(world.worker_with(python(random.usize(1..4))).await);
    }
    let batch = random.usize(0..4).try_into().map_or(Batch::Auto, Batch::Fixed);
    // There are at most five misfortunes, so no demand has reason to fail.
    let settings = GeneratorSettings { batch, retries: 6, ..Default::default() };
    choose_line(&world, &mut random);
    let run = world.generator_with(settings).await;
    let (demands, expected) = workload(&run, &mut random);
    let misfortunes = async {
        for _ in 0..random.u32(0..6) {
            sleep(ms(1 << random.u32(0..11))).await;
            misfortune(&world, &mut workers, &run, &mut random).await;
        }
        sleep(secs(300)).await;
    };
    tokio::select! {
        biased;
        values = run.evaluate(demands) => assert_eq!(values, expected),
        () = misfortunes => panic!("the run is stuck at {:?}:\n{}", run.progress(), world.log()),
    }
    assert_eq!((run.progress().done, run.progress().outstanding), (40, 0));
}

/// `SCHEDULES=100000` tries more of them, and `FIRST_SCHEDULE=500` begins with that seed.
#[test]
fn every_schedule_of_faults_gives_the_results_of_a_clean_run() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("FIRST_SCHEDULE", 0);
    for seed in first..first + setting("SCHEDULES", 1000) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        let outcome =
            panic::catch_unwind(panic::AssertUnwindSafe(|| runtime.block_on(schedule(seed))));
        assert!(outcome.is_ok(), "the schedule with seed {seed} fails");
    }
}
