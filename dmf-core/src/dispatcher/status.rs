//! What workers and runs say about themselves.

use serde::{Deserialize, Serialize};

use crate::agent::NodeId;
use crate::{Language, Need};

/// A worker, as it last described itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerStatus {
    /// Its identity.
    pub id: NodeId,
    /// Its machine.
    pub host: String,
    /// Its process on that machine.
    pub pid: u32,
    /// The version of its software.
    pub version: String,
    /// How many assignments it can compute at once.
    pub slots: usize,
    /// How many it is computing.
    pub busy: usize,
    /// How many demands it has computed.
    pub computed: u64,
    /// The languages that it has hosts for.
    pub languages: Vec<Language>,
    /// Its Rust procedures, each as `name@version`.
    pub procedures: Vec<String>,
    /// What runs can require of it.
    pub tags: Vec<String>,
    /// Whether it takes no more work, and will end.
    pub draining: bool,
}

impl WorkerStatus {
    /// Whether it takes demands with this need from a run that requires these tags.
    pub fn serves(&self, need: Option<&Need>, require: &[String]) -> bool {
        !self.draining
            && need.is_none_or(|need| self.meets(need))
            && require.iter().all(|tag| self.tags.contains(tag))
    }

    /// What messages call it.
    pub(super) fn name(&self) -> String {
        format!("worker {} (process {} on {})", self.id, self.pid, self.host)
    }

    pub(super) fn meets(&self, need: &Need) -> bool {
        match need {
            Need::Host(language) => self.languages.contains(language),
            Need::Rust(procedure) => self.procedures.contains(procedure),
            Need::Machine(name) => self.host == *name,
        }
    }
}

/// A run, as its generator describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStatus {
    /// Its identity.
    pub id: NodeId,
    /// Its name for people.
    pub title: String,
    /// Its machine.
    pub host: String,
    /// Its process on that machine.
    pub pid: u32,
    /// The tags that it requires.
    pub require: Vec<String>,
    /// How many of its outstanding demands no worker has started.
    pub waiting: usize,
    /// How far it has come.
    pub progress: Progress,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Demands that have their result.
    pub done: u64,
    /// Demands that are written and have none yet.
    pub outstanding: usize,
    /// Live workers that have the run's tags.
    pub workers: usize,
    /// Their slots.
    pub slots: usize,
}

/// Everyone who answered an observer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FleetStatus {
    /// In order of identity.
    pub workers: Vec<WorkerStatus>,
    /// In order of identity.
    pub runs: Vec<RunStatus>,
}
