//! The one implementation of [`IDemandDispatcher`], and all the policy of demand migration.
//!
//! `generator` and `worker` are the two sides, as state machines without I/O. They talk through
//! `session`s and `links`; a `connection` task for each transport does what they leave there.

mod connection;
mod generator;
mod large;
mod links;
mod node;
mod observer;
mod parts;
mod process;
mod reception;
mod session;
mod settings;
mod shared;
mod start;
mod stats;
mod status;
mod stream;
mod timing;
mod worker;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

pub use observer::{NoAnswer, Observer};
pub(crate) use process::Process;
pub use settings::{Batch, BatchError, Fleet, GeneratorSettings, WorkerSettings, host_name};
pub use start::ConnectError;
pub use stats::{ProcedureStats, Stats, Timeline, TransportStats, Work, WorkerStats};
pub use status::{FleetStatus, Progress, RunStatus, WorkerStatus};
pub use timing::EXPIRY;
pub use worker::MAX_SLOTS;

use self::generator::Generator;
use self::shared::Shared;
use self::start::{Running, identity};
use self::worker::{Turn, Worker};
use crate::agent::NodeId;
use crate::dispatch::{Assignment, DispatchError, Ticket};
use crate::value::{LimitError, MAX_SIZE};
use crate::{
    Computed, Demand, IDemandDispatcher, Need, Outcome, ResourceId, Signature, Value, codec,
};

/// A generator's or a worker's place in a fleet.
///
/// Its tasks run on the tokio runtime that it was connected on, whose threads must not be blocked:
/// they give the signs of life. What users should hear is logged through `tracing`.
pub struct Dispatcher(Running);

impl Dispatcher {
    /// Joins a fleet to write demands. Fails only if no transport answers.
    pub async fn generator(
        fleet: &Fleet,
        settings: GeneratorSettings,
    ) -> Result<Self, ConnectError> {
        let id = identity(settings.id);
        Running::start(fleet, id, Generator::new(settings), Worker::unused(id)).await.map(Self)
    }

    /// Joins a fleet to compute demands. Fails only if no transport answers, and none
    /// [comes and goes](crate::agent::Transport::comes_and_goes).
    pub async fn worker(fleet: &Fleet, settings: WorkerSettings) -> Result<Self, ConnectError> {
        let id = identity(settings.id);
        Running::start(fleet, id, Generator::unused(), Worker::new(id, settings)).await.map(Self)
    }

    /// Its identity in the fleet.
    pub fn id(&self) -> NodeId {
        self.0.read(|node| node.links.node)
    }

    /// The live workers that this generator knows, whatever they can serve.
    pub fn workers(&self) -> Vec<WorkerStatus> {
        self.0.read(|node| node.generator.workers().cloned().collect())
    }

    /// Whether a live worker can serve this run's demands that have this need.
    /// Returns as soon as one is known, or else after `patience`.
    pub async fn wait_for_worker(&self, need: Option<&Need>, patience: Duration) -> bool {
        let found = self.0.watch(patience, |node| node.generator.is_served(need).then_some(()));
        found.await.is_some()
    }

    /// How far this generator's run has come. It is cheap to ask.
    pub fn progress(&self) -> Progress {
        self.0.read(|node| node.generator.progress())
    }

    /// This generator's counts and timings. They outlast [`close`](Self::close).
    pub fn stats(&self) -> Stats {
        self.0.read(|node| node.generator.stats(&node.links))
    }

    /// Waits for the timelines of finished demands, if [`GeneratorSettings::trace`] is on. Returns
    /// `None` when the dispatcher is closed and all have been read.
    pub async fn read_timelines(&self) -> Option<Vec<Timeline>> {
        let timelines = self.0.wait(&self.0.watchers, |node| {
            let timelines = node.generator.take_timelines(&mut node.links);
            (node.closed || !timelines.is_empty()).then_some(timelines)
        });
        Some(timelines.await).filter(|timelines| !timelines.is_empty())
    }

    /// Warns the workers that this generator's process is about to be stopped, as by Ctrl-Z, and
    /// returns when they have heard, or after a second. They then keep its work for a day. Without
    /// the warning, workers on other machines take it for dead after [`EXPIRY`].
    pub async fn suspend(&self) {
        let round = self.0.update(|node| node.generator.set_suspended(true, &mut node.links));
        self.0
            .watch(2 * timing::BEAT, |node| (node.generator.synced() >= round).then_some(()))
            .await;
    }

    /// Undoes [`suspend`](Self::suspend), once the process runs again.
    pub fn resume(&self) {
        self.0.update(|node| node.generator.set_suspended(false, &mut node.links));
    }

    /// Waits until this worker should have another number of slots than `known`, and returns it.
    /// The caller starts the slots that are missing; those too many get `None` from
    /// [`read_demands`](IDemandDispatcher::read_demands). Returns `None` once the worker is
    /// draining or closed, as after `fleet stop`.
    pub async fn resized(&self, known: usize) -> Option<usize> {
        let change = self.0.wait(&self.0.watchers, |node| match node.worker.wanted_slots() {
            Some(slots) if slots == known => None,
            change => Some(change),
        });
        change.await
    }

    /// Makes this worker take no more demands and hand back those not started. Returns when the
    /// rest are computed and their results have arrived, or their generators are out of reach.
    pub async fn drain(&self) {
        self.0.update(|node| node.worker.drain(&mut node.links));
        self.0.wait(&self.0.watchers, |node| node.worker.is_drained().then_some(())).await;
    }

    /// Leaves the fleet, within seconds even if a broker hangs. A generator's demands are
    /// cancelled; a worker's go to other workers, and that does not count as a try.
    pub async fn close(&self) {
        self.0.close().await;
    }
}

/// Counts a slot as idle for as long as it waits.
struct Idle<'a>(Option<&'a Shared>);

impl Drop for Idle<'_> {
    fn drop(&mut self) {
        if let Some(shared) = self.0 {
            shared.update(|node| node.worker.stop_waiting(&mut node.links));
        }
    }
}

#[async_trait]
impl IDemandDispatcher for Dispatcher {
    fn window(&self) -> usize {
        self.0.read(|node| node.generator.window(&node.links))
    }

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        let id = ResourceId::of(&bytes);
        self.0.update(|node| node.generator.offer(id, bytes));
        id
    }

    fn write_demands(&self, mut demands: Vec<Demand>) {
        let taken = demands.iter_mut().map(|demand| large::take_out(&self.0, demand)).collect();
        self.0.update(|node| node.generator.write(demands, taken, &mut node.links));
    }

    fn cancel_demand(&self, signature: Signature) {
        self.0.update(|node| node.generator.cancel(signature, &mut node.links));
    }

    async fn read_results(&self) -> Result<Vec<Computed>, DispatchError> {
        let results = self.0.wait(&self.0.results, |node| {
            let results = node.generator.take_results(&mut node.links);
            if results.is_empty() {
                node.closed.then_some(Err(DispatchError::Closed))
            } else {
                Some(Ok(results))
            }
        });
        results.await
    }

    async fn read_demands(&self) -> Option<Assignment> {
        loop {
            let mut idle = Idle(None);
            let turn = self.0.wait(&self.0.slots, |node| {
                let turn = node.worker.take_turn(idle.0.is_some(), &mut node.links);
                idle.0 = turn.is_none().then_some(&*self.0);
                turn
            });
            let Turn::Work(packed) = turn.await else { return None };
            // Decoding happens here, in the slot and outside the lock.
            match packed.unpack() {
                Ok((assignment, holes)) if holes.is_empty() => return Some(assignment),
                Ok((assignment, holes)) => {
                    if let Some(whole) = large::put_back(&self.0, assignment, holes).await {
                        return Some(whole);
                    }
                }
                Err((ticket, error)) => {
                    self.0.update(|node| node.worker.reject(ticket, &error, &mut node.links));
                }
            }
        }
    }

    async fn read_resource(&self, from: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        let fetched = self.0.update(|node| node.worker.fetch(from, id, &mut node.links));
        fetched.await.map_err(|_| DispatchError::NoResource(id))
    }

    fn write_results(&self, ticket: Ticket, mut results: Vec<Computed>) {
        for result in &mut results {
            if result.outcome.value().is_some_and(|value| value.size() > MAX_SIZE) {
                result.outcome = Outcome::Returned(Value::error(LimitError::TooLarge.to_string()));
            }
        }
        let body = codec::encode(&results).into();
        self.0.update(|node| node.worker.report(ticket, results.len(), body, &mut node.links));
    }

    fn hand_back(&self, ticket: Ticket, demands: Vec<Signature>) {
        self.0.update(|node| node.worker.hand_back(ticket, demands, &mut node.links));
    }
}
