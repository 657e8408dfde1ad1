//! Other keys, versions and fleets, garbage, and replayed frames.

use bytes::Bytes;
use dmf_core::agent::{Address, NodeId, QueueId};
use dmf_core::dispatcher::FleetObserver;
use dmf_core::{FleetKey, IDemandDispatcher, PROTOCOL_VERSION};
use tokio::time::sleep;

use crate::network::Cable;
use crate::world::{World, call, calls, secs};

fn record(world: &World) {
    world.broker().state.lock().recording = Some(Vec::new());
}

fn recorded(world: &World) -> Vec<(Address, Bytes)> {
    world.broker().state.lock().recording.take().unwrap()
}

async fn inject(world: &World, frames: Vec<(Address, Bytes)>) {
    world.broker().connect_directly(NodeId(1)).await.send(frames).await.unwrap();
    sleep(secs(3)).await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_with_another_key_runs_nothing_and_both_sides_say_so() {
    let mut world = World::new();
    let ours = world.key.clone();
    let theirs = FleetKey::from_text("somebody else's key").unwrap();
    world.key = theirs.clone();
    let stranger = world.worker(1).await;
    world.key = ours.clone();
    let run = world.generator().await;
    run.write_demands(calls(0..10, 0));
    sleep(secs(60)).await;
    world.assert_told(&format!("another fleet key (fingerprint {}", ours.fingerprint()), 1);
    world.assert_told(&format!("another fleet key (fingerprint {}", theirs.fingerprint()), 1);
    let _worker = world.worker(1).await;
    run.complete(calls(0..10, 0)).await;
    assert_eq!(run.stats().resent, 0);
    assert!(world.starts.lock().iter().all(|start| start.worker != stranger.id()));
}

#[tokio::test(start_paused = true)]
async fn another_fleet_on_the_broker_goes_unnoticed() {
    let mut world = World::new();
    let run = world.generator().await;
    world.name = "other".into();
    world.key = FleetKey::from_text("somebody else's key").unwrap();
    let _stranger = world.worker(1).await;
    assert!(!run.wait_for_worker(None, secs(10)).await);
    assert_eq!(world.log(), "");
}

#[tokio::test(start_paused = true)]
async fn another_version_is_named_and_its_sender_is_told() {
    let world = World::new();
    record(&world);
    let _worker = world.worker(1).await;
    sleep(secs(1)).await;
    let mut frame = recorded(&world).remove(0).1.to_vec();
    frame[4..6].copy_from_slice(&9_u16.to_be_bytes());
    frame[22..30].copy_from_slice(&1_u64.to_be_bytes());
    record(&world);
    inject(&world, vec![(Address::Everyone, frame.into())]).await;
    world.assert_told(&format!("speaks protocol version 9 (ours is {PROTOCOL_VERSION})"), 1);
    let notices = recorded(&world).into_iter().filter(|(to, _)| *to == Address::Node(NodeId(1)));
    assert_eq!(notices.map(|(_, frame)| frame.len()).collect::<Vec<_>>(), [30]);
}

#[tokio::test(start_paused = true)]
async fn garbage_and_altered_frames_run_nothing_and_swallow_nothing() {
    let world = World::new();
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    record(&world);
    run.complete(calls(0..5, 0)).await;
    let queue = Address::Queue(QueueId { owner: run.id(), lane: 0 });
    let mut frames = vec![(queue, Bytes::new()), (queue, "not a frame".into())];
    for (to, frame) in recorded(&world) {
        let mut altered = frame.to_vec();
        altered[frame.len() - 17] ^= 1;
        frames.push((to, altered.into()));
    }
    inject(&world, frames).await;
    run.complete(calls(5..10, 0)).await;
    assert_eq!(world.starts.lock().len(), 10);
    world.assert_told("ignoring garbage", 2);
}

#[tokio::test(start_paused = true)]
async fn frames_show_nothing_of_what_they_carry_and_share_no_nonce() {
    let world = World::new();
    record(&world);
    let (_worker, run) = (world.worker(1).await, world.generator().await);
    run.complete((0..50).map(|key| call(key, 0, "a secret")).collect()).await;
    let frames = recorded(&world);
    assert!(frames.iter().all(|(_, frame)| !frame.windows(8).any(|part| part == b"a secret")));
    let nonces: std::collections::HashSet<_> =
        frames.iter().map(|(_, frame)| &frame[30..42]).collect();
    assert_eq!(nonces.len(), frames.len());
}

#[tokio::test(start_paused = true)]
async fn replayed_frames_do_not_run_finished_work_again() {
    let world = World::new();
    record(&world);
    let (_workers, run) = (world.workers(2, 1).await, world.generator().await);
    run.complete(calls(0..2000, 0)).await;
    sleep(secs(1)).await;
    let mut frames = recorded(&world);
    let _newcomer = world.worker(1).await;
    inject(&world, frames.clone()).await;
    frames.reverse();
    inject(&world, frames.clone()).await;
    run.complete(calls(2000..2100, 0)).await;

    // With the run gone, someone makes its queue again, and sends everything to everyone.
    run.close().await;
    let _later = world.worker(1).await;
    let impostor = world.broker().connect_directly(run.id()).await;
    impostor.declare(QueueId { owner: run.id(), lane: 0 }).await.unwrap();
    frames.reverse();
    inject(&world, frames.iter().map(|(_, frame)| (Address::Everyone, frame.clone())).collect())
        .await;
    inject(&world, frames).await;
    assert_eq!(world.repeats(), []);
}

#[tokio::test(start_paused = true)]
async fn a_replayed_system_demand_is_not_obeyed() {
    let world = World::new();
    let workers = world.workers(2, 1).await;
    let observer = FleetObserver::connect(&world.fleet(&Cable::default())).await.unwrap();
    record(&world);
    observer.resize(workers[0].id(), 8.try_into().unwrap()).await.unwrap();
    let frames = recorded(&world);
    observer.resize(workers[0].id(), 2.try_into().unwrap()).await.unwrap();
    inject(&world, frames.into_iter().map(|(_, frame)| (Address::Everyone, frame)).collect()).await;
    let status = observer.status(secs(1)).await;
    assert_eq!(status.workers.iter().map(|worker| worker.slots).collect::<Vec<_>>(), [2, 1]);
}
