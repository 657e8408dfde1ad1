//! Counts and timings of a run.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::agent::NodeId;
use crate::{Language, Procedure, Signature};

/// What a run has done so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats {
    /// Demands written, not counting those that joined another.
    pub written: u64,
    /// Demands withdrawn before they had a result.
    pub cancelled: u64,
    /// The demands that have their result.
    #[serde(flatten)]
    pub total: Work,
    /// Times that a demand was sent again because its host or worker died under it.
    pub retries: u64,
    /// Times that a demand was sent again because it was lost before it was known to have started.
    pub resent: u64,
    /// Times that a worker handed a demand back.
    pub handed_back: u64,
    /// Messages that carried demands.
    pub batches: u64,
    /// One for each procedure, in order of first use.
    pub procedures: Vec<ProcedureStats>,
    /// One for each worker that returned a result, in order of identity.
    pub workers: Vec<WorkerStats>,
    /// One for each transport.
    pub transports: Vec<TransportStats>,
}

/// Some finished demands. The times are sums over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Work {
    /// How many.
    pub computed: u64,
    /// How many of them gave an error.
    pub failed: u64,
    /// Written, and neither travelling nor computing.
    pub waiting_seconds: f64,
    /// On the way to a worker and back. The way there is taken to be the broker's best time.
    pub travelling_seconds: f64,
    /// In the procedure.
    pub computing_seconds: f64,
}

impl Work {
    pub(super) fn add(&mut self, other: &Self) {
        self.computed += other.computed;
        self.failed += other.failed;
        self.waiting_seconds += other.waiting_seconds;
        self.travelling_seconds += other.travelling_seconds;
        self.computing_seconds += other.computing_seconds;
    }
}

/// The demands of one procedure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ProcedureStats {
    /// Its name.
    pub name: String,
    /// `None` if it is built in.
    pub language: Option<Language>,
    /// Its finished demands.
    #[serde(flatten)]
    pub work: Work,
    /// Its share of [`Stats::retries`].
    pub retries: u64,
}

/// The demands that one worker computed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkerStats {
    /// Its identity.
    pub id: NodeId,
    /// Its machine.
    pub host: String,
    /// Its process on that machine.
    pub pid: u32,
    /// Its finished demands.
    #[serde(flatten)]
    pub work: Work,
}

/// The traffic on one transport, heartbeats included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TransportStats {
    /// Its label, which holds no password.
    pub transport: String,
    /// Frames sent.
    pub messages_sent: u64,
    /// Frames received.
    pub messages_received: u64,
    /// The size of the frames sent.
    pub bytes_sent: u64,
    /// The size of the frames received.
    pub bytes_received: u64,
    /// Times that a working connection broke.
    pub connections_lost: u64,
}

/// The life of one demand. Times count from when the dispatcher connected, on its own clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// Which demand.
    pub signature: Signature,
    /// What it called.
    pub procedure: Arc<Procedure>,
    /// Who computed it.
    pub worker: NodeId,
    /// In which slot, from 0.
    pub slot: u32,
    /// When the generator wrote it.
    pub written: Duration,
    /// When the procedure began.
    pub started: Duration,
    /// When the procedure ended.
    pub finished: Duration,
    /// When the result reached the generator.
    pub received: Duration,
}
