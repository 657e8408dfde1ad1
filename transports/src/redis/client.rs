//! Joins a node to Redis, and carries out what it asks apart from reading.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{Address, ITransportAgent, Membership, NodeId, QueueId};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, RedisError};

use super::consumer::ConsumerTask;
use super::inbox::{self, InboxReader};
use super::layout;
use super::writer::Writer;
use crate::network::agent::{BrokerAgent, BrokerClient};
use crate::network::{AgentTasks, ClientResult, milliseconds, repeat};

/// A Redis with a `timeout` closes idle connections, so each says this often that it is in use.
const PING_INTERVAL: Duration = Duration::from_secs(1);

struct RedisClient {
    writer: Writer,
    /// Renewals take this connection, since no frames are written to it.
    for_inbox: MultiplexedConnection,
    leaving: Leaving,
    node: NodeId,
    expiry: Duration,
}

/// Whether the node has begun to remove its own keys.
#[derive(Clone, Default)]
struct Leaving(Arc<AtomicBool>);

impl Leaving {
    /// Fails, unless the keys went as they should.
    async fn on_keys_gone(&self) -> ClientResult {
        if self.0.load(SeqCst) { pending().await } else { Err(inbox::GONE.into()) }
    }
}

/// Makes the node's keys, and starts its tasks.
pub(super) async fn join(
    tasks: AgentTasks,
    &Membership { node, expiry, .. }: &Membership,
    mut for_writes: MultiplexedConnection,
    for_inbox: MultiplexedConnection,
    for_queues: MultiplexedConnection,
) -> Result<Box<dyn ITransportAgent>, RedisError> {
    let reader = InboxReader::new(node, expiry, for_inbox.clone(), for_writes.clone());
    layout::join(node, milliseconds(expiry), reader.group()).exec_async(&mut for_writes).await?;
    let leaving = Leaving::default();
    let (inbox, on_end) = (tasks.inbox(), leaving.clone());
    tasks.spawn(async move {
        reader.run(inbox).await?;
        on_end.on_keys_gone().await
    });
    for connection in [for_writes.clone(), for_inbox.clone(), for_queues.clone()] {
        tasks.spawn(repeat(PING_INTERVAL, move || post(connection.clone(), redis::cmd("PING"))));
    }
    let consumer = ConsumerTask::new(node, for_queues, for_writes.clone(), tasks.inbox());
    let client =
        RedisClient { writer: Writer::start(&tasks, for_writes), for_inbox, leaving, node, expiry };
    let agent = BrokerAgent::start(tasks, client, expiry / 4, |commands| consumer.run(commands));
    Ok(Box::new(agent))
}

/// Sends a command without waiting for its reply.
pub(super) async fn post(mut connection: MultiplexedConnection, mut command: Cmd) -> ClientResult {
    connection.send_packed_command(command.set_no_response(true)).await?;
    Ok(())
}

impl BrokerClient for RedisClient {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> ClientResult {
        self.writer.send(frames).await
    }

    async fn declare(&self, queue: QueueId) -> ClientResult<u64> {
        let reply = self.writer.query(layout::declare(queue, milliseconds(self.expiry))).await?;
        Ok(redis::from_redis_value(reply)?)
    }

    async fn renew(&self, queues: BTreeSet<QueueId>) -> ClientResult {
        let renew = layout::renew(self.node, queues.into_iter(), milliseconds(self.expiry));
        let exists = renew.query_async(&mut self.for_inbox.clone()).await?;
        if exists { Ok(()) } else { self.leaving.on_keys_gone().await }
    }

    async fn leave(&self, queues: BTreeSet<QueueId>) -> ClientResult {
        self.leaving.0.store(true, SeqCst);
        self.writer.query(layout::leave(self.node, queues.into_iter())).await.map(drop)
    }
}
