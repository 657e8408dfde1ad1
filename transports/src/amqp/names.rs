//! What queues are called in RabbitMQ.
//!
//! In a cluster a classic queue lives on one server. While that server is down, the queue can be
//! neither used nor deleted, so its name stays taken. Its owner then moves on to the next
//! *generation* of names. Each frame that an owner sends to an inbox says which generation it uses,
//! so a worker knows the names by the time that it hears of the queues.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dmf_core::agent::{NodeId, QueueId};
use lapin::types::ShortString;
use parking_lot::Mutex;

/// Starts every name, and holds the version of this layout.
pub(super) const PREFIX: &str = "gipsy.v1";

/// The generation of an owner that has been silent for this long may be forgotten.
const FORGET_AFTER: Duration = Duration::from_secs(600);

/// One generation of a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct QueueName {
    pub id: QueueId,
    pub generation: u32,
}

impl QueueName {
    pub fn queue(self) -> ShortString {
        self.of_kind("queue")
    }

    pub fn lease(self) -> ShortString {
        self.of_kind("lease")
    }

    fn of_kind(self, kind: &str) -> ShortString {
        let Self { id: QueueId { owner, lane }, generation } = self;
        format!("{PREFIX}.{kind}.{owner}.{lane}.{generation}").into()
    }
}

/// The generations that one agent knows of. Clones share them.
#[derive(Clone)]
pub(super) struct Generations {
    node: NodeId,
    known: Arc<Mutex<KnownGenerations>>,
}

#[derive(Default)]
struct KnownGenerations {
    /// This is `None` until the node has declared a queue.
    own: Option<u32>,
    /// The other owners that are past generation 0, and when each last said so.
    others: HashMap<NodeId, (u32, Instant)>,
}

impl Generations {
    pub fn new(node: NodeId) -> Self {
        Self { node, known: Arc::default() }
    }

    /// The name that a queue has now.
    pub fn name(&self, id: QueueId) -> QueueName {
        let known = self.known.lock();
        let generation = match id.owner == self.node {
            true => known.own,
            false => known.others.get(&id.owner).map(|&(generation, _)| generation),
        };
        QueueName { id, generation: generation.unwrap_or(0) }
    }

    /// Notes that this node has declared a queue under this name.
    pub fn on_declared(&self, name: QueueName) {
        let mut known = self.known.lock();
        known.own = known.own.max(Some(name.generation));
    }

    /// The text that tells other nodes this node's generation, if it has queues.
    pub fn notice(&self) -> Option<ShortString> {
        let generation = self.known.lock().own?;
        Some(format!("{}.{generation}", self.node).into())
    }

    /// Takes in another node's [`notice`](Self::notice). Any other text is ignored.
    pub fn on_notice(&self, notice: &str) {
        let Some((owner, generation)) = notice.split_once('.') else { return };
        let (Ok(owner), Ok(generation)) = (owner.parse(), generation.parse()) else { return };
        let others = &mut self.known.lock().others;
        if generation == 0 {
            others.remove(&owner);
        } else if others.insert(owner, (generation, Instant::now())).is_none() {
            others.retain(|_, (_, heard)| heard.elapsed() < FORGET_AFTER);
        }
    }
}
