//! Resources, and values that do not fit a frame.

use dmf_core::dispatcher::WorkerSettings;
use dmf_core::value::MAX_SIZE;
use dmf_core::{
    Code, Demand, IDemandDispatcher, Language, Procedure, ResourceId, Signature, Value,
};

use crate::network::Faults;
use crate::world::{World, call, call_of, ms, offer};

pub fn python(slots: usize) -> WorkerSettings {
    WorkerSettings { languages: vec![Language::Python], ..offer(slots) }
}

/// A call that returns its key plus the size of its resource.
pub fn hosted(resource: ResourceId, key: i64) -> Demand {
    let code = Code::Hosted { language: Language::Python, resource, digest: Default::default() };
    call_of(Procedure { name: "fit".into(), code }, vec![Value::Int(key), Value::Int(1), "".into()])
}

pub fn noise(size: usize) -> Value {
    let mut pattern = vec![0; 65_521];
    fastrand::Rng::with_seed(size as u64).fill(&mut pattern);
    Value::Bytes(pattern.repeat(size / pattern.len() + 1)[..size].into())
}

#[tokio::test(start_paused = true)]
async fn a_resource_reaches_each_worker_once() {
    const SIZE: usize = 20 << 20;
    let world = World::new();
    let _workers = [world.worker_with(python(4)).await, world.worker_with(python(4)).await];
    for _ in 0..2 {
        let run = world.generator().await;
        let resource = run.write_resource(vec![1; SIZE].into());
        let values = run.evaluate((0..500).map(|key| hosted(resource, key)).collect()).await;
        assert_eq!(values[499], Value::Int(499 + SIZE as i64));
    }
    assert_eq!(world.broker().state.lock().bytes / SIZE, 2);
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_was_never_offered_is_an_error() {
    let world = World::new();
    let (_worker, run) = (world.worker_with(python(1)).await, world.generator().await);
    let values = run.evaluate(vec![hosted(ResourceId::of(b"missing"), 0)]).await;
    assert!(values[0].to_string().contains("is not available"), "{values:?}");
}

#[tokio::test(start_paused = true)]
async fn the_largest_value_goes_there_and_back_without_a_wait() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    let (payload, since) = (noise(MAX_SIZE), tokio::time::Instant::now());
    assert!(run.evaluate(vec![call(0, 0, payload.clone())]).await == [payload]);
    assert_eq!(since.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn large_values_survive_a_faulty_network() {
    let world = World::new();
    let faults = Faults { drop: 0.1, duplicate: 0.1, delay: 0.1, ..Faults::default() };
    world.broker().state.lock().faults = faults;
    let (_workers, run) = (world.workers(2, 1).await, world.generator().await);
    let payloads = [300 << 10, (1 << 20) - 40, 1 << 20, 5 << 20, 12 << 20].map(noise);
    let demands = (0..).zip(&payloads).map(|(key, payload)| call(key, 0, payload.clone()));
    assert!(run.evaluate(demands.collect()).await == payloads);
}

#[tokio::test(start_paused = true)]
async fn an_argument_past_the_limit_is_refused_without_being_sent() {
    let world = World::new();
    let run = world.generator().await;
    let arguments = vec![Value::Bytes(vec![0; MAX_SIZE + 1].into())];
    let demand = Demand { signature: Signature([0; 16]), arguments, ..call(0, 0, "") };
    let refusal = Value::error("the value is larger than the limit of 256 MiB");
    assert_eq!((run.evaluate(vec![demand]).await, run.stats().batches), (vec![refusal], 0));
}
