//! The public interface of a node with the worker's role.

use async_trait::async_trait;
use bytes::Bytes;

use super::label::call_label;
use super::large;
use super::settings::{Fleet, WorkerSettings};
use super::start::{ConnectError, RunningNode};
use super::worker::WorkerRole;
use crate::agent::NodeId;
use crate::dispatch::{Assignment, DemandSource, DispatchError, Ticket};
use crate::value::{LimitError, MAX_SIZE};
use crate::wire::WorkerReport;
use crate::{Computed, Demand, Outcome, ResourceId, Signature, Value};

/// A worker's connection to a fleet. Its tasks run as those of a [`Dispatcher`](super::Dispatcher) do.
pub struct WorkerDispatcher(RunningNode<WorkerRole>);

impl WorkerDispatcher {
    /// Joins a fleet to compute demands. Fails only if no transport answers, and none
    /// [comes and goes](crate::agent::Transport::comes_and_goes).
    pub async fn connect(fleet: &Fleet, settings: WorkerSettings) -> Result<Self, ConnectError> {
        let id = settings.id.unwrap_or_else(NodeId::random);
        RunningNode::start(fleet, id, WorkerRole::new(id, settings)).await.map(Self)
    }

    /// Its identity in the fleet.
    pub fn id(&self) -> NodeId {
        self.0.read(|node| node.links.node)
    }

    /// Waits until this worker should have another number of slots than `known`, and returns it.
    /// The caller starts the slots that are missing, and surplus slots get `None` from
    /// [`read_demands`](DemandSource::read_demands). Returns `None` once the worker is
    /// draining or closed, as after `fleet stop`.
    pub async fn resized(&self, known: usize) -> Option<usize> {
        let change = self.0.wait(&self.0.watchers, |node| match node.role.wanted_slots() {
            Some(slots) if slots == known => None,
            change => Some(change),
        });
        change.await
    }

    /// Makes this worker take no more demands and hand back those not started. Returns when the
    /// rest are computed and their results have arrived, or their generators are out of reach.
    pub async fn drain(&self) {
        self.0.update(|node| node.role.drain(&mut node.links));
        self.0.wait(&self.0.watchers, |node| node.role.is_drained().then_some(())).await;
    }

    /// Leaves the fleet, within seconds even if a broker hangs. Its demands go to other workers,
    /// and that does not count as a try.
    pub async fn close(&self) {
        self.0.close().await;
    }
}

#[async_trait]
impl DemandSource for WorkerDispatcher {
    async fn read_demands(&self) -> Option<Assignment> {
        loop {
            // The slot counts as idle only for as long as it waits, even if it is cancelled.
            let mut idle = scopeguard::guard(false, |is_idle| {
                if is_idle {
                    self.0.update(|node| node.role.stop_waiting(&mut node.links));
                }
            });
            let action = self.0.wait(&self.0.slots, |node| {
                let action = node.role.next_action(*idle, &mut node.links);
                *idle = action.is_none();
                action
            });
            let encoded = action.await?;
            // Decoding happens here, in the slot and outside the lock.
            match encoded.decode() {
                Ok((assignment, holes)) if holes.is_empty() => return Some(assignment),
                Ok((assignment, holes)) => {
                    if let Some(whole) = large::restore(&self.0, assignment, holes).await {
                        return Some(whole);
                    }
                }
                Err((ticket, error)) => {
                    self.0.update(|node| node.role.reject(ticket, &error, &mut node.links));
                }
            }
        }
    }

    async fn read_resource(&self, from: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        let cached = self.0.update(|node| {
            let cached = node.role.resource_cache.get(id);
            cached.ok_or_else(|| node.role.fetch(from, id, WorkerReport::Fetch, &mut node.links))
        });
        match cached {
            Ok(bytes) => Ok(bytes),
            Err(fetching) => fetching.await.map_err(|_| DispatchError::NoResource(id)),
        }
    }

    fn write_results(&self, ticket: Ticket, mut results: Vec<Computed>) {
        for result in &mut results {
            if result.outcome.value().is_some_and(|value| value.size() > MAX_SIZE) {
                result.outcome = Outcome::Returned(Value::error(LimitError::TooLarge.to_string()));
            }
        }
        large::report(&self.0, ticket, &results);
    }

    fn write_printed(&self, ticket: Ticket, call: Signature, text: &str) -> bool {
        let report = WorkerReport::Printed { demand: call, fused_call: None };
        self.0.update(|node| node.role.report_printed(ticket, &report, text, &mut node.links))
    }

    fn write_printed_in_fused(
        &self,
        ticket: Ticket,
        demand: Signature,
        call: &Demand,
        text: &str,
    ) -> bool {
        let fused_call = Some((call.signature, call_label(&call.procedure, &call.arguments)));
        let report = WorkerReport::Printed { demand, fused_call };
        self.0.update(|node| node.role.report_printed(ticket, &report, text, &mut node.links))
    }

    fn hand_back(&self, ticket: Ticket, demands: Vec<Signature>) {
        self.0.update(|node| node.role.hand_back(ticket, demands, &mut node.links));
    }
}
