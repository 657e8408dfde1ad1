//! The queues and bindings that gipsy keeps in RabbitMQ.
//!
//! `x-expires` removes only a queue that has no consumers. So each queue of demands has a *lease*
//! beside it, an empty queue that nobody consumes, and a consumer that finds the lease expired
//! deletes the queue.

use std::time::Duration;

use dmf_core::agent::{Address, NodeId, QueueId};
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Connection, Consumer, ErrorKind, Result};

use crate::network::milliseconds;

/// Starts every name, and holds the version of this layout.
const PREFIX: &str = "gipsy.v1";

/// Every virtual host has this exchange, so gipsy leaves none of its own behind.
const INBOXES: &str = "amq.direct";

pub(super) fn queue_name(queue: QueueId) -> ShortString {
    format!("{PREFIX}.queue.{}.{}", queue.owner, queue.lane).into()
}

fn lease_name(queue: QueueId) -> ShortString {
    format!("{PREFIX}.lease.{}.{}", queue.owner, queue.lane).into()
}

/// The exchange and routing key of an address.
pub(super) fn route(address: Address) -> (ShortString, ShortString) {
    match address {
        Address::Queue(queue) => ("".into(), queue_name(queue)),
        Address::Node(node) => (INBOXES.into(), format!("{PREFIX}.node.{node}").into()),
        Address::Everyone => (INBOXES.into(), format!("{PREFIX}.everyone").into()),
    }
}

/// Makes an inbox that goes with its connection. The broker names it, since the node's previous
/// connection may not have timed out yet, and would still hold a fixed name.
pub(super) async fn open_inbox(channel: &Channel, node: NodeId) -> Result<Consumer> {
    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let inbox = channel.queue_declare("".into(), exclusive, FieldTable::default()).await?;
    let name = || inbox.name().clone();
    for (exchange, key) in [Address::Node(node), Address::Everyone].map(route) {
        channel
            .queue_bind(name(), exchange, key, Default::default(), FieldTable::default())
            .await?;
    }
    let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
    channel.basic_consume(name(), "".into(), no_ack, FieldTable::default()).await
}

/// Makes or renews a queue and its lease, and returns how many frames wait.
pub(super) async fn declare(channel: &Channel, queue: QueueId, expiry: Duration) -> Result<u64> {
    let mut arguments = FieldTable::default();
    arguments.insert("x-expires".into(), AMQPValue::LongLongInt(milliseconds(expiry).into()));
    // A virtual host may default to quorum queues, which write every frame to disk.
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("classic".into()));
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(lease_name(queue), durable, arguments.clone()).await?;
    Ok(channel.queue_declare(queue_name(queue), durable, arguments).await?.message_count().into())
}

pub(super) async fn delete(channel: &Channel, queue: QueueId) -> Result<()> {
    channel.queue_delete(queue_name(queue), Default::default()).await?;
    channel.queue_delete(lease_name(queue), Default::default()).await.map(drop)
}

/// Deletes a queue whose lease has expired.
pub(super) async fn delete_if_expired(connection: &Connection, queue: QueueId) -> Result<()> {
    // Purging asks whether the lease exists. A passive declaration would renew it.
    let probe = connection.create_channel().await?;
    match probe.queue_purge(lease_name(queue), Default::default()).await {
        Err(error) if is_missing(&error) => {
            let channel = connection.create_channel().await?;
            channel.queue_delete(queue_name(queue), Default::default()).await.map(drop)
        }
        outcome => outcome.map(drop),
    }
}

/// Whether the broker closed a channel because a queue does not exist.
pub(super) fn is_missing(error: &lapin::Error) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(error)
        if *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::NOTFOUND))
}
