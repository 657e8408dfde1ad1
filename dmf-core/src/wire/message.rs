//! The messages of the protocol. Bulk data is not part of a message: it follows it as its body.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::agent::NodeId;
use crate::dispatcher::{Process, RunStatus, WorkerStatus};
use crate::{Need, Procedure, ResourceId, Signature};

/// One sending of some demands. A generator counts up from 1, and never uses a number again.
pub type BatchId = u64;

/// What a frame holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Packet {
    pub message: Message,
    pub body: Bytes,
}

impl From<Message> for Packet {
    fn from(message: Message) -> Self {
        Self { message, body: Bytes::new() }
    }
}

/// Any of these may be lost, repeated or overtaken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// From a node to itself, to learn that the broker works and how fast.
    Echo {
        sent: Duration,
    },
    /// A worker has connected, and asks runs to announce themselves.
    Hello,
    Announcement(Announcement),
    /// In a queue. The body is a list of signatures with their arguments, and then any holes in
    /// those. It is empty if that is too large and comes with the grant.
    Demands(Label),
    RunPulse(Tally, RunPulse),
    WorkerPulse(Tally, Box<WorkerPulse>),
    /// The body is part of a worker's stream of [`Report`]s.
    Reports(Segment),
    /// The body is part of a generator's stream of [`Order`]s.
    Orders(Segment),
    /// The generator has forgotten this session, and the worker must begin another.
    Dismissed {
        session: u64,
    },
    /// The sender leaves for good.
    Goodbye,
    System {
        serial: u64,
        demand: SystemDemand,
    },
    WorkerStatus {
        serial: u64,
        status: Box<WorkerStatus>,
    },
    RunStatus {
        serial: u64,
        status: Box<RunStatus>,
    },
}

/// A run tells workers what it needs, and which queues it has made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    /// For each lane, what a worker needs.
    pub lanes: Vec<Option<Need>>,
    pub tags: Vec<String>,
    pub timeout: Option<Duration>,
    pub observed: bool,
    pub private_worker: Option<NodeId>,
    pub process: Option<Process>,
}

/// Describes a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub batch: BatchId,
    /// Which of the run's queues, counted over all its transports.
    pub line: usize,
    pub procedure: Arc<Procedure>,
    pub care: Care,
    /// How long a slot is likely to need for all of it.
    pub expected: Duration,
}

/// What a worker must do before it starts a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Care {
    /// Nothing.
    None,
    /// Ask the generator, which grants each batch once and then knows where it runs.
    Ask,
    /// Ask, and run nothing beside it, so that the worker's death can have no other cause.
    Isolate,
}

/// Where a body belongs in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub session: u64,
    pub offset: u64,
}

/// How far a session's two streams have come, in bytes, as one end sees it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub session: u64,
    /// Counts this end's pulses.
    pub serial: u64,
    pub written: u64,
    /// Only on the transport that the segments take, where it cannot overtake them.
    pub sent: Option<u64>,
    pub received: u64,
    /// The serial of a pulse that arrived without all that was sent before it.
    pub gap: Option<u64>,
}

/// A generator's sign of life to one worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunPulse {
    pub round: u64,
    /// For each line, the last batch known to have left the queue. One that is not later than
    /// that may be a copy.
    pub horizons: Vec<BatchId>,
    /// The lanes that another worker has room for.
    pub wanted: Vec<u16>,
    /// Whether it is about to be stopped, so that its silence will not mean that it has died.
    pub suspended: bool,
}

/// A worker's sign of life to one generator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerPulse {
    /// The latest round it has heard of in this session.
    pub round: Option<u64>,
    pub status: WorkerStatus,
    pub process: Option<Process>,
    pub appetite: Appetite,
    /// Whether it only waits to hear that its reports have arrived, and wants a pulse at once.
    pub awaits_receipt: bool,
}

/// Whether a worker has too little of a run's work, or too much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Appetite {
    Hungry,
    Fed,
    /// It holds demands that have waited too long for a slot.
    Stuck,
}

/// From a worker to a generator: in order, and exactly once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// It took the batch from the queue.
    Claim(BatchId),
    /// It has a slot for the batch, and waits for [`Order::Grant`].
    Ask(BatchId),
    /// It started the batch without asking.
    Start(BatchId),
    /// The body is a list of results, computed between these times on the worker's clock.
    Results {
        batch: BatchId,
        slot: u32,
        began: Duration,
        ended: Duration,
    },
    /// It will not run these demands, or with `None` any of the batch.
    HandBack {
        batch: BatchId,
        only: Option<Vec<Signature>>,
    },
    /// The batch cannot be decoded.
    Unreadable {
        batch: BatchId,
        cause: String,
    },
    Fetch(ResourceId),
    /// It lacks a large part of an argument.
    FetchPart(ResourceId),
}

/// From a generator to a worker: in order, and exactly once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// The body is the batch's demands, if its frame came without them.
    Grant(BatchId),
    Cancel(BatchId),
    /// The body is the resource, or is empty if the generator has none such.
    Resource(ResourceId),
    /// The same for a part of an argument.
    Part(ResourceId),
}

/// From an observer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SystemDemand {
    Report,
    Resize(usize),
    Drain,
}

/// A packet that has been opened.
#[derive(Debug, PartialEq)]
pub struct Received {
    pub from: NodeId,
    pub packet: Packet,
}
