//! One node's two connections to RabbitMQ.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{Address, ITransportAgent, Incoming, Membership, QueueId};
use futures::TryStreamExt;
use lapin::{Channel, Connection};

use super::publisher::Publisher;
use super::{consumer, topology};
use crate::network::agent::{BrokerAgent, BrokerClient};
use crate::network::{AgentTasks, ClientResult};

struct AmqpClient {
    publisher: Publisher,
    publishing: Connection,
    consuming: Arc<Connection>,
    /// Declares and deletes queues, on the consuming connection.
    control: Channel,
    expiry: Duration,
}

/// Opens the node's channels and inbox, and starts its tasks.
pub(super) async fn join(
    tasks: AgentTasks,
    &Membership { node, durable, expiry }: &Membership,
    publishing: Connection,
    consuming: Connection,
) -> lapin::Result<Box<dyn ITransportAgent>> {
    let (publisher, control, mut messages) = tokio::try_join!(
        Publisher::start(&tasks, &publishing, durable),
        consuming.create_channel(),
        async { topology::open_inbox(&consuming.create_channel().await?, node).await },
    )?;
    let inbox = tasks.inbox();
    tasks.spawn(async move {
        while let Some(message) = messages.try_next().await? {
            inbox.push(Incoming::Message(message.data.into()));
        }
        Ok(())
    });
    let (consuming, inbox) = (Arc::new(consuming), tasks.inbox());
    let client =
        AmqpClient { publisher, publishing, consuming: consuming.clone(), control, expiry };
    let consume = |commands| consumer::run(consuming, commands, inbox, expiry);
    Ok(Box::new(BrokerAgent::start(tasks, client, consume)))
}

impl BrokerClient for AmqpClient {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> ClientResult {
        self.publisher.send(frames).await
    }

    async fn declare(&self, queue: QueueId) -> ClientResult<u64> {
        // Frames on their way through the other connection must be counted too.
        self.publisher.await_confirms().await?;
        Ok(topology::declare(&self.control, queue, self.expiry).await?)
    }

    async fn leave(&self, queues: &BTreeSet<QueueId>) -> ClientResult {
        self.publisher.finish().await?;
        for &queue in queues {
            topology::delete(&self.control, queue).await?;
        }
        Ok(())
    }

    /// This has a time limit, since no heartbeat notices a broker that hangs while it closes.
    async fn disconnect(&self) {
        let close = futures::future::join(
            self.publisher.unless_blocked(self.publishing.close(200, "OK".into())),
            self.consuming.close(200, "OK".into()),
        );
        let _ = tokio::time::timeout(Duration::from_secs(2), close).await;
    }
}
