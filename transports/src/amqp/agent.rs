//! One node's two connections to RabbitMQ.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::agent::{
    Address, ITransportAgent, Incoming, Membership, QueueId, Receipt, TransportError,
};
use futures::TryStreamExt;
use lapin::{Channel, Connection};
use tokio::sync::Mutex;

use super::publisher::Publisher;
use super::{consumer, topology};
use crate::network::Link;
use crate::network::intake::Intake;

pub(super) struct Agent {
    link: Link,
    publisher: Publisher,
    intake: Intake,
    publishing: Connection,
    consuming: Arc<Connection>,
    /// Declares and deletes, on the consuming connection.
    control: Channel,
    expiry: Duration,
    declared: Mutex<BTreeSet<QueueId>>,
}

impl Agent {
    pub async fn join(
        link: Link,
        member: &Membership,
        publishing: Connection,
        consuming: Connection,
    ) -> lapin::Result<Self> {
        let (publisher, control, mut messages) = tokio::try_join!(
            Publisher::start(&link, &publishing, member.durable),
            consuming.create_channel(),
            async { topology::open_inbox(&consuming.create_channel().await?, member.node).await },
        )?;
        let inbox = link.inbox();
        link.spawn(async move {
            while let Some(message) = messages.try_next().await? {
                inbox.push(Incoming::Message(message.data.into()));
            }
            Ok(())
        });
        let (consuming, expiry) = (Arc::new(consuming), member.expiry);
        let (intake, orders) = Intake::new();
        link.spawn(consumer::run(consuming.clone(), orders, link.inbox(), expiry));
        let declared = Mutex::default();
        Ok(Self { link, publisher, intake, publishing, consuming, control, expiry, declared })
    }
}

#[async_trait]
impl ITransportAgent for Agent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        self.link.run(self.publisher.send(frames)).await
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        self.link.receive().await
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        let declare = async {
            self.declared.lock().await.insert(queue);
            // Frames on their way through the other connection must be counted too.
            self.publisher.settle().await?;
            Ok(topology::declare(&self.control, queue, self.expiry).await?)
        };
        self.link.run(declare).await
    }

    async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), TransportError> {
        self.link.run(self.intake.consume(queue, credit)).await
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        self.link.run(self.intake.acknowledge(receipts)).await
    }

    async fn close(&self) -> Result<(), TransportError> {
        let leave = async {
            self.intake.finish().await?;
            self.publisher.finish().await?;
            for &queue in self.declared.lock().await.iter() {
                topology::delete(&self.control, queue).await?;
            }
            Ok(())
        };
        self.link.run(leave).await?;
        // Nothing is left to lose, and no heartbeat watches over a connection that is closing.
        let goodbye = futures::future::join(
            self.publisher.unless_blocked(self.publishing.close(200, "OK".into())),
            self.consuming.close(200, "OK".into()),
        );
        self.link.end();
        let _ = tokio::time::timeout(Duration::from_secs(2), goodbye).await;
        Ok(())
    }
}
