//! Looks at a fleet and steers its workers, by system demands.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use super::generator::Generator;
use super::settings::Fleet;
use super::start::{ConnectError, Running, identity};
use super::status::{FleetStatus, RunStatus, WorkerStatus};
use super::timing::{BEAT, seconds};
use super::worker::Worker;
use crate::agent::{Address, NodeId};
use crate::wire::{Message, SystemDemand};

/// A member of a fleet that neither writes nor computes demands.
pub struct Observer(Running);

/// A worker did not confirm what it was told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("worker {0} does not answer")]
pub struct NoAnswer(pub NodeId);

/// The answers to the system demands that are open, by serial.
#[derive(Default)]
pub(super) struct Answers {
    serial: u64,
    open: BTreeMap<u64, Answered>,
}

#[derive(Default)]
struct Answered {
    workers: BTreeMap<NodeId, WorkerStatus>,
    runs: BTreeMap<NodeId, RunStatus>,
}

impl Answers {
    pub fn add_worker(&mut self, serial: u64, status: WorkerStatus) {
        if let Some(answered) = self.open.get_mut(&serial) {
            answered.workers.insert(status.id, status);
        }
    }

    pub fn add_run(&mut self, serial: u64, status: RunStatus) {
        if let Some(answered) = self.open.get_mut(&serial) {
            answered.runs.insert(status.id, status);
        }
    }
}

impl Observer {
    /// Joins a fleet.
    pub async fn connect(fleet: &Fleet) -> Result<Self, ConnectError> {
        let id = identity(None);
        Running::start(fleet, id, Generator::unused(), Worker::unused(id)).await.map(Self)
    }

    /// Asks everyone, and returns those who answer within `patience`. Nobody knows how many there
    /// are, so it always takes that long; 300 ms is ample on one network.
    pub async fn status(&self, patience: Duration) -> FleetStatus {
        let answered = self.ask(Address::Everyone, SystemDemand::Report, 3, patience / 3).await;
        FleetStatus {
            workers: answered.workers.into_values().collect(),
            runs: answered.runs.into_values().collect(),
        }
    }

    /// Changes a worker's number of slots. A slot that must go finishes its assignment first.
    pub async fn resize(
        &self,
        worker: NodeId,
        slots: NonZeroUsize,
    ) -> Result<WorkerStatus, NoAnswer> {
        self.order(worker, SystemDemand::Resize(slots.get())).await
    }

    /// Tells a worker to drain and end. Returns when it has heard, not when it has ended.
    pub async fn stop(&self, worker: NodeId) -> Result<WorkerStatus, NoAnswer> {
        self.order(worker, SystemDemand::Drain).await
    }

    /// Leaves the fleet.
    pub async fn close(&self) {
        self.0.close().await;
    }

    async fn order(&self, worker: NodeId, demand: SystemDemand) -> Result<WorkerStatus, NoAnswer> {
        let mut answered = self.ask(Address::Node(worker), demand, seconds(5), BEAT).await;
        answered.workers.remove(&worker).ok_or(NoAnswer(worker))
    }

    /// Sends a demand several times, or until the one node that it is for has answered.
    async fn ask(
        &self,
        to: Address,
        demand: SystemDemand,
        times: u32,
        pause: Duration,
    ) -> Answered {
        let serial = self.0.update(|node| {
            node.answers.serial += 1;
            node.answers.open.insert(node.answers.serial, Answered::default());
            node.answers.serial
        });
        for _ in 0..times {
            self.0
                .update(|node| node.links.send_everywhere(to, &Message::System { serial, demand }));
            let confirmed = self.0.watch(pause, |node| {
                let answered = !node.answers.open[&serial].workers.is_empty();
                (answered && to != Address::Everyone).then_some(())
            });
            if confirmed.await.is_some() {
                break;
            }
        }
        self.0.update(|node| node.answers.open.remove(&serial)).unwrap_or_default()
    }
}
