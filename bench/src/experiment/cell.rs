//! One combination of settings, and the ways in which two can differ.

use std::num::NonZeroUsize;
use std::str::FromStr;

use dmf_core::dispatcher::Batch;
use serde::{Deserialize, Serialize};

use super::Workload;
use crate::units;

/// One combination of settings. It has a trial for each repeat, and one row of results.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cell {
    /// The transport's name in the results.
    pub transport: String,
    /// Whether the transport's client crate makes the round trips alone, without gipsy.
    pub raw: bool,
    /// What the workers compute.
    pub workload: Workload,
    /// How many there are.
    pub workers: u32,
    /// The size of each demand of the workload `payload`.
    pub payload_bytes: Option<u64>,
    /// Demands per message, unless the dispatcher decides.
    pub batch: Option<NonZeroUsize>,
    /// Whether the broker keeps waiting demands on disk.
    pub durable: bool,
    /// What its trials find out.
    pub measure: Measure,
}

/// What a trial finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// How long some demands take, sent as fast as the dispatcher likes.
    Throughput {
        /// How many, unless the warm-up decides.
        demands: Option<u64>,
    },
    /// How long each demand takes, at a fixed rate.
    Latency {
        /// Demands offered in a second.
        rate: u32,
    },
    /// How many demands a broker holds while no worker runs.
    Capacity {
        /// The memory that it may use.
        cap_bytes: u64,
    },
    /// How long a fault holds demands up.
    Recovery {
        /// What happens.
        fault: Fault,
    },
}

impl Measure {
    /// Its name in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Throughput { .. } => "throughput",
            Self::Latency { .. } => "latency",
            Self::Capacity { .. } => "capacity",
            Self::Recovery { .. } => "recovery",
        }
    }
}

/// What is killed in the middle of a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// One of the workers.
    Worker,
    /// The broker, which is then started again.
    Broker,
}

impl Fault {
    /// Its name in flags and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Worker => "worker",
            Self::Broker => "broker",
        }
    }
}

impl FromStr for Fault {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = [Self::Worker, Self::Broker].into_iter().find(|fault| fault.name() == text);
        named.ok_or("the faults are worker and broker")
    }
}

/// A way in which the cells of one transport can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The kind of workload.
    Workload,
    /// The seconds that a demand spins or sleeps.
    Task,
    /// The bytes in a demand.
    Payload,
    /// The number of workers.
    Workers,
    /// Demands per message.
    Batch,
    /// Durability.
    Durable,
    /// The number of demands.
    Demands,
    /// The offered rate.
    Rate,
    /// What is killed.
    Fault,
    /// The broker's memory.
    Cap,
}

impl Axis {
    /// In the order in which a description lists them.
    pub const ALL: [Self; 10] = [
        Self::Workload,
        Self::Task,
        Self::Payload,
        Self::Workers,
        Self::Batch,
        Self::Durable,
        Self::Demands,
        Self::Rate,
        Self::Fault,
        Self::Cap,
    ];

    /// Where a cell lies, if this is a scale that applies to it.
    pub fn position(self, cell: &Cell) -> Option<f64> {
        match (self, cell.measure) {
            (Self::Task, _) => cell.workload.task().map(|time| time.as_secs_f64()),
            (Self::Payload, _) => cell.payload_bytes.map(|size| size as f64),
            (Self::Workers, _) => (cell.workers > 0).then_some(cell.workers.into()),
            (Self::Demands, Measure::Throughput { demands }) => demands.map(|count| count as f64),
            (Self::Rate, Measure::Latency { rate }) => Some(rate.into()),
            (Self::Cap, Measure::Capacity { cap_bytes }) => Some(cap_bytes as f64),
            _ => None,
        }
    }

    /// A position, with its unit.
    pub fn show(self, position: f64) -> String {
        match self {
            Self::Task => units::seconds(position),
            Self::Payload | Self::Cap => units::bytes(position),
            Self::Rate => format!("{}/s", units::count(position as u64)),
            _ => units::count(position as u64),
        }
    }

    /// What a cell is along this axis, in words, unless that goes without saying.
    pub fn phrase(self, cell: &Cell) -> Option<String> {
        let position = self.position(cell);
        match (self, cell.measure) {
            (Self::Workload, _) if matches!(cell.workload, Workload::Sleep(_)) => {
                Some("sleep (stands for remote CPUs)".into())
            }
            (Self::Workload, _) => Some(cell.workload.name().into()),
            (Self::Workers, _) => position.map(|count| units::several(count as u64, "worker")),
            (Self::Demands, _) => position.map(|count| units::several(count as u64, "demand")),
            (Self::Batch, Measure::Capacity { .. }) => None,
            (Self::Batch, _) => Some(format!("batch {}", cell.batch())),
            (Self::Durable, _) => cell.durable.then(|| "durable".into()),
            (Self::Fault, Measure::Recovery { fault }) => Some(format!("{} killed", fault.name())),
            (Self::Cap, _) => position.map(|size| format!("cap {}", self.show(size))),
            _ => position.map(|position| self.show(position)),
        }
    }
}

impl Cell {
    /// Its setting for the dispatcher.
    pub fn batch(&self) -> Batch {
        self.batch.map_or(Batch::Auto, Batch::Fixed)
    }

    /// Its transport, marked if it is used raw.
    pub fn contestant(&self) -> String {
        format!("{}{}", self.transport, if self.raw { " (raw)" } else { "" })
    }

    /// Its contestant, and what it is along some axes.
    pub fn name(&self, axes: &[Axis]) -> String {
        let phrases = axes.iter().filter_map(|axis| axis.phrase(self));
        [self.contestant()].into_iter().chain(phrases).collect::<Vec<_>>().join(", ")
    }

    /// What it is along some axes, in words.
    pub fn describe(&self, axes: impl IntoIterator<Item = Axis>) -> String {
        axes.into_iter().filter_map(|axis| axis.phrase(self)).collect::<Vec<_>>().join(", ")
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", self.contestant(), self.describe(Axis::ALL))
    }
}
