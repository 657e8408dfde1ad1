//! A worker's connection to a fleet.

use async_trait::async_trait;
use bytes::Bytes;

use super::generator::Generator;
use super::large;
use super::settings::{Fleet, WorkerSettings};
use super::shared::Shared;
use super::start::{ConnectError, Running, identity};
use super::worker::{Turn, Worker};
use crate::agent::NodeId;
use crate::dispatch::{Assignment, DemandSource, DispatchError, Ticket};
use crate::value::{LimitError, MAX_SIZE};
use crate::{Computed, Outcome, ResourceId, Signature, Value, codec};

/// A worker's connection to a fleet. Its tasks run as those of a [`Dispatcher`](super::Dispatcher) do.
pub struct WorkerDispatcher(Running);

impl WorkerDispatcher {
    /// Joins a fleet to compute demands. Fails only if no transport answers, and none
    /// [comes and goes](crate::agent::Transport::comes_and_goes).
    pub async fn connect(fleet: &Fleet, settings: WorkerSettings) -> Result<Self, ConnectError> {
        let id = identity(settings.id);
        Running::start(fleet, id, Generator::unused(), Worker::new(id, settings)).await.map(Self)
    }

    /// Its identity in the fleet.
    pub fn id(&self) -> NodeId {
        self.0.read(|node| node.links.node)
    }

    /// Waits until this worker should have another number of slots than `known`, and returns it.
    /// The caller starts the slots that are missing; those too many get `None` from
    /// [`read_demands`](DemandSource::read_demands). Returns `None` once the worker is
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

    /// Leaves the fleet, within seconds even if a broker hangs. Its demands go to other workers,
    /// and that does not count as a try.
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
impl DemandSource for WorkerDispatcher {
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
