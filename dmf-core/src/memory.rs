//! A broker inside the process: the `local` transport.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::agent::{
    Address, ITransportAgent, Incoming, Membership, NodeId, QueueId, Receipt, Transport,
    TransportError,
};

const LABEL: &str = "local";

/// A broker in memory. Clones share it, and `default` makes a new one.
#[derive(Clone, Default)]
pub struct MemoryTransport(Arc<Mutex<MemoryBroker>>);

#[derive(Default)]
struct MemoryBroker {
    nodes: BTreeMap<NodeId, MemoryConnection>,
    queues: BTreeMap<QueueId, Queue>,
    receipts: u64,
}

#[derive(Default)]
struct MemoryConnection {
    inbox: Vec<Incoming>,
    unacknowledged: BTreeMap<u64, (QueueId, Bytes)>,
    /// Wakes the agent, and tells it from a later agent of the same node.
    arrived: Arc<Notify>,
}

struct Queue {
    frames: VecDeque<Bytes>,
    /// The next to be served comes first.
    consumers: VecDeque<MemoryConsumer>,
    expires: Instant,
}

struct MemoryConsumer {
    node: NodeId,
    credit: u16,
    used: u16,
}

impl MemoryConnection {
    fn push(&mut self, incoming: Incoming) {
        self.inbox.push(incoming);
        self.arrived.notify_one();
    }
}

impl MemoryBroker {
    /// Gives a queue's frames to its consumers in turn, as far as their credit goes.
    fn deliver(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        while let Some(next) = queue.consumers.iter().position(|one| one.used < one.credit)
            && let Some(connection) = self.nodes.get_mut(&queue.consumers[next].node)
            && let Some(frame) = queue.frames.pop_front()
        {
            queue.consumers[next].used += 1;
            queue.consumers.rotate_left(next + 1);
            self.receipts += 1;
            connection.unacknowledged.insert(self.receipts, (id, frame.clone()));
            let receipt = Receipt(self.receipts);
            connection.push(Incoming::Delivery { queue: id, receipt, frame });
        }
    }

    /// Ends a node's connection, and puts back what it has not acknowledged.
    fn disconnect(&mut self, node: NodeId) {
        let Some(connection) = self.nodes.remove(&node) else { return };
        connection.arrived.notify_one();
        for queue in self.queues.values_mut() {
            queue.consumers.retain(|consumer| consumer.node != node);
        }
        for (id, frame) in connection.unacknowledged.into_values().rev() {
            if let Some(queue) = self.queues.get_mut(&id) {
                queue.frames.push_front(frame);
            }
        }
        for id in self.queues.keys().copied().collect::<Vec<_>>() {
            self.deliver(id);
        }
    }

    fn expire(&mut self) {
        let now = Instant::now();
        self.queues.retain(|_, queue| queue.expires > now);
    }
}

impl MemoryTransport {
    /// Removes the queues that have expired. Connecting, declaring and consuming do so too.
    pub fn remove_expired_queues(&self) {
        self.0.lock().expire();
    }
}

#[async_trait]
impl Transport for MemoryTransport {
    fn label(&self) -> String {
        LABEL.into()
    }

    fn is_remote(&self) -> bool {
        false
    }

    async fn connect(
        &self,
        member: &Membership,
    ) -> Result<Box<dyn ITransportAgent>, TransportError> {
        let &Membership { node, expiry, .. } = member;
        let connection = MemoryConnection::default();
        let arrived = connection.arrived.clone();
        let mut broker = self.0.lock();
        broker.expire();
        broker.disconnect(node);
        broker.nodes.insert(node, connection);
        Ok(Box::new(MemoryAgent { broker: self.0.clone(), node, expiry, arrived }))
    }
}

struct MemoryAgent {
    broker: Arc<Mutex<MemoryBroker>>,
    node: NodeId,
    expiry: Duration,
    arrived: Arc<Notify>,
}

impl MemoryAgent {
    /// Locks the broker, or fails if this agent was closed or a newer one has its node's identity.
    fn broker(&self) -> Result<MutexGuard<'_, MemoryBroker>, TransportError> {
        let broker = self.broker.lock();
        match broker.nodes.get(&self.node) {
            Some(connection) if Arc::ptr_eq(&connection.arrived, &self.arrived) => Ok(broker),
            _ => Err(TransportError::Lost { label: LABEL.into(), cause: "it was closed".into() }),
        }
    }
}

#[async_trait]
impl ITransportAgent for MemoryAgent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        let mut broker = self.broker()?;
        for (address, frame) in frames {
            match address {
                Address::Queue(id) => {
                    if let Some(queue) = broker.queues.get_mut(&id) {
                        queue.frames.push_back(frame);
                        broker.deliver(id);
                    }
                }
                Address::Node(node) => {
                    if let Some(connection) = broker.nodes.get_mut(&node) {
                        connection.push(Incoming::Message(frame));
                    }
                }
                Address::Everyone => {
                    for connection in broker.nodes.values_mut() {
                        connection.push(Incoming::Message(frame.clone()));
                    }
                }
            }
        }
        Ok(())
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        loop {
            if let Some(connection) = self.broker()?.nodes.get_mut(&self.node)
                && !connection.inbox.is_empty()
            {
                return Ok(mem::take(&mut connection.inbox));
            }
            self.arrived.notified().await;
        }
    }

    async fn declare(&self, id: QueueId) -> Result<u64, TransportError> {
        let mut broker = self.broker()?;
        broker.expire();
        let expires = Instant::now() + self.expiry;
        let queue = broker.queues.entry(id).or_insert_with(|| Queue {
            frames: VecDeque::new(),
            consumers: VecDeque::new(),
            expires,
        });
        queue.expires = expires;
        Ok(queue.frames.len() as u64)
    }

    async fn consume(&self, id: QueueId, credit: u16) -> Result<(), TransportError> {
        let mut broker = self.broker()?;
        broker.expire();
        let Some(queue) = broker.queues.get_mut(&id) else { return Ok(()) };
        match queue.consumers.iter_mut().find(|consumer| consumer.node == self.node) {
            Some(consumer) => consumer.credit = credit,
            None => queue.consumers.push_back(MemoryConsumer { node: self.node, credit, used: 0 }),
        }
        broker.deliver(id);
        Ok(())
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        let mut guard = self.broker()?;
        let broker = &mut *guard;
        for Receipt(receipt) in receipts {
            if let Some(connection) = broker.nodes.get_mut(&self.node)
                && let Some((id, _)) = connection.unacknowledged.remove(&receipt)
                && let Some(queue) = broker.queues.get_mut(&id)
                && let Some(consumer) = queue.consumers.iter_mut().find(|one| one.node == self.node)
            {
                // The delivery may come from an earlier queue of this name.
                consumer.used = consumer.used.saturating_sub(1);
                broker.deliver(id);
            }
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), TransportError> {
        let mut broker = self.broker()?;
        broker.queues.retain(|id, _| id.owner != self.node);
        broker.disconnect(self.node);
        Ok(())
    }
}

impl Drop for MemoryAgent {
    fn drop(&mut self) {
        if let Ok(mut broker) = self.broker() {
            broker.disconnect(self.node);
        }
    }
}
