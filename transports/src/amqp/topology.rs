//! The queues and bindings that gipsy keeps in RabbitMQ.
//!
//! `x-expires` removes only a queue that has no consumers. So each queue of demands has a *lease*
//! beside it, an empty queue that nobody consumes, and a consumer that finds the lease expired
//! deletes the queue.
//!
//! RabbitMQ carries out a channel's requests in order. Those that belong together are therefore
//! written together, and take one round trip.

use std::sync::Arc;
use std::time::Duration;

use dmf_core::agent::{Address, NodeId};
use futures::try_join;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Connection, Consumer, ErrorKind, Result};
use tokio::sync::Mutex;

use super::names::{Generations, PREFIX, QueueName};
use crate::network::milliseconds;

/// Every virtual host has this exchange, so gipsy leaves none of its own behind.
const INBOXES: &str = "amq.direct";

/// The exchange and routing key of an address.
pub(super) fn route(address: Address, generations: &Generations) -> (ShortString, ShortString) {
    match address {
        Address::Queue(queue) => ("".into(), generations.name(queue).queue()),
        Address::Node(node) => (INBOXES.into(), format!("{PREFIX}.node.{node}").into()),
        Address::Everyone => (INBOXES.into(), format!("{PREFIX}.everyone").into()),
    }
}

/// Makes an inbox that goes with its connection. The broker names it, since the node's previous
/// connection may not have timed out yet, and would still hold a fixed name.
pub(super) async fn open_inbox(
    channel: &Channel,
    node: NodeId,
    generations: &Generations,
) -> Result<Consumer> {
    // After the declaration, an empty name stands for the queue that the channel declared last.
    let name = ShortString::default;
    let bind = |address| {
        let (exchange, key) = route(address, generations);
        channel.queue_bind(name(), exchange, key, Default::default(), FieldTable::default())
    };
    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
    let (.., consumer) = try_join!(
        channel.queue_declare(name(), exclusive, FieldTable::default()),
        bind(Address::Node(node)),
        bind(Address::Everyone),
        channel.basic_consume(name(), "".into(), no_ack, FieldTable::default()),
    )?;
    Ok(consumer)
}

/// A channel for requests about queues. A request about a missing queue closes the channel, so the
/// next request opens another.
pub(super) struct ControlChannel {
    connection: Arc<Connection>,
    channel: Mutex<Option<Channel>>,
}

impl ControlChannel {
    pub fn new(connection: Arc<Connection>) -> Self {
        Self { connection, channel: Mutex::default() }
    }

    pub async fn open(&self) -> Result<Channel> {
        let mut channel = self.channel.lock().await;
        match &*channel {
            Some(open) if open.status().connected() => Ok(open.clone()),
            _ => Ok(channel.insert(self.connection.create_channel().await?).clone()),
        }
    }

    /// Makes or renews a queue and its lease, and returns how many frames wait. Returns `None` if
    /// either lives on a server that is down.
    pub async fn declare(&self, name: QueueName, expiry: Duration) -> Result<Option<u64>> {
        let mut arguments = FieldTable::default();
        arguments.insert("x-expires".into(), AMQPValue::LongLongInt(milliseconds(expiry).into()));
        // A virtual host may default to quorum queues, which write every frame to disk.
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        let channel = self.open().await?;
        let declared = try_join!(
            channel.queue_declare(name.lease(), durable, arguments.clone()),
            channel.queue_declare(name.queue(), durable, arguments),
        );
        Ok(unless_missing(declared)?.map(|(_, queue)| queue.message_count().into()))
    }

    /// Deletes a queue and its lease. On a server that is down, they expire after its return.
    pub async fn delete(&self, name: QueueName) -> Result<()> {
        let channel = self.open().await?;
        let delete = |name| channel.queue_delete(name, Default::default());
        unless_missing(try_join!(delete(name.queue()), delete(name.lease()))).map(drop)
    }

    /// Deletes a queue whose lease has expired.
    pub async fn delete_if_expired(&self, name: QueueName) -> Result<()> {
        // Purging asks whether the lease exists. A passive declaration would renew it.
        let purged = self.open().await?.queue_purge(name.lease(), Default::default()).await;
        if unless_missing(purged)?.is_none() {
            let channel = self.open().await?;
            unless_missing(channel.queue_delete(name.queue(), Default::default()).await)?;
        }
        Ok(())
    }
}

/// Gives `None` if the broker closed the channel because a queue does not exist or is out of reach.
pub(super) fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    let is_missing = |error: &lapin::Error| {
        matches!(error.kind(), ErrorKind::ProtocolError(error)
            if *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND))
    };
    match outcome {
        Err(error) if is_missing(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}
