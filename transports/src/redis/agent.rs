//! One node's connections to Redis.

use std::collections::BTreeSet;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::agent::{
    Address, ITransportAgent, Incoming, Membership, NodeId, QueueId, Receipt, TransportError,
};
use redis::RedisResult;
use redis::aio::MultiplexedConnection;
use tokio::sync::Mutex;

use super::reader::Reader;
use super::sender::Sender;
use super::{inbox, layout};
use crate::network::intake::Intake;
use crate::network::{Link, milliseconds};

pub(super) struct Agent {
    link: Link,
    sender: Sender,
    intake: Intake,
    commands: MultiplexedConnection,
    node: NodeId,
    expiry: u32,
    declared: Mutex<BTreeSet<QueueId>>,
}

impl Agent {
    pub async fn join(
        link: Link,
        &Membership { node, expiry, .. }: &Membership,
        mut commands: MultiplexedConnection,
        for_inbox: MultiplexedConnection,
        for_queues: MultiplexedConnection,
    ) -> RedisResult<Self> {
        layout::join(node, milliseconds(expiry)).exec_async(&mut commands).await?;
        let (intake, orders) = Intake::new();
        link.spawn(inbox::read(for_inbox, node, link.inbox()));
        link.spawn(inbox::keep(commands.clone(), node, expiry));
        link.spawn(Reader::new(node, commands.clone(), link.inbox()).run(for_queues, orders));
        let sender = Sender::new(commands.clone(), link.inbox());
        let (expiry, declared) = (milliseconds(expiry), Mutex::default());
        Ok(Self { link, sender, intake, commands, node, expiry, declared })
    }
}

#[async_trait]
impl ITransportAgent for Agent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        self.link.run(self.sender.send(&frames)).await
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        self.link.receive().await
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        let declare = async {
            self.declared.lock().await.insert(queue);
            Ok(layout::declare(queue, self.expiry).query_async(&mut self.commands.clone()).await?)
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
            let leave = layout::leave(self.node, self.declared.lock().await.iter().copied());
            Ok(leave.exec_async(&mut self.commands.clone()).await?)
        };
        self.link.run(leave).await?;
        self.link.end();
        Ok(())
    }
}
