//! The task that takes frames from queues, on a channel for each, so that a missing queue closes
//! only its own.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use dmf_core::agent::{Incoming, QueueId, Receipt};
use lapin::Connection;
use tokio::time::{MissedTickBehavior, interval};

use super::subscription::Subscription;
use super::topology;
use crate::network::agent::{ConsumerCommand, ConsumerCommands};
use crate::network::receipts::Receipts;
use crate::network::{ClientResult, Inbox};

struct ConsumerTask {
    connection: Arc<Connection>,
    inbox: Inbox,
    subscriptions: BTreeMap<QueueId, Subscription>,
    /// The delivery tag of each receipt.
    receipts: Receipts<u64>,
}

pub(super) async fn run(
    connection: Arc<Connection>,
    mut commands: ConsumerCommands,
    inbox: Inbox,
    expiry: Duration,
) -> ClientResult {
    let (subscriptions, receipts) = Default::default();
    let mut consumer = ConsumerTask { connection, inbox, subscriptions, receipts };
    let mut lease_checks = interval((expiry / 4).max(Duration::from_millis(100)));
    lease_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            count = commands.recv_many(&mut batch, usize::MAX) => match count {
                0 => return Ok(()),
                _ => consumer.execute(batch.drain(..)).await?,
            },
            cancelled = poll_fn(|context| consumer.deliver(context)) => {
                consumer.adjust(cancelled?).await?;
            }
            _ = lease_checks.tick() => {
                for &queue in consumer.subscriptions.keys() {
                    topology::delete_if_expired(&consumer.connection, queue).await?;
                }
            }
        }
    }
}

impl ConsumerTask {
    /// Passes deliveries on, until the broker cancels a consumer of some queue.
    fn deliver(&mut self, context: &mut Context<'_>) -> Poll<lapin::Result<QueueId>> {
        let mut outcome = Poll::Pending;
        for (&queue, subscription) in &mut self.subscriptions {
            if let Poll::Ready(cancelled) = subscription.poll(context) {
                outcome = Poll::Ready(cancelled.map(|()| queue));
            }
            while let Some((tag, frame)) = subscription.next() {
                let receipt = self.receipts.issue(queue, tag);
                self.inbox.push(Incoming::Delivery { queue, receipt, frame });
            }
            if outcome.is_ready() {
                break;
            }
        }
        outcome
    }

    async fn execute(
        &mut self,
        commands: impl Iterator<Item = ConsumerCommand>,
    ) -> lapin::Result<()> {
        let mut receipts = Vec::new();
        for command in commands {
            match command {
                ConsumerCommand::Acknowledge(more) => receipts.extend(more),
                ConsumerCommand::Consume(queue, credit, done) => {
                    self.acknowledge(&mut receipts).await?;
                    self.consume(queue, credit).await?;
                    let _ = done.send(());
                }
                ConsumerCommand::Finish(done) => {
                    self.acknowledge(&mut receipts).await?;
                    for subscription in std::mem::take(&mut self.subscriptions).into_values() {
                        subscription.close().await?;
                    }
                    let _ = done.send(());
                }
            }
        }
        self.acknowledge(&mut receipts).await
    }

    async fn consume(&mut self, queue: QueueId, credit: u16) -> lapin::Result<()> {
        if let Some(subscription) = self.subscriptions.get_mut(&queue) {
            subscription.credit = credit;
        } else if credit > 0 {
            let channel = self.connection.create_channel().await?;
            let subscription = Subscription::new(channel, topology::queue_name(queue), credit);
            self.subscriptions.insert(queue, subscription);
        }
        self.adjust(queue).await
    }

    async fn acknowledge(&mut self, receipts: &mut Vec<Receipt>) -> lapin::Result<()> {
        for (queue, tags) in self.receipts.redeem(receipts.drain(..)) {
            if let Some(subscription) = self.subscriptions.get_mut(&queue) {
                subscription.acknowledge(tags).await?;
                self.adjust(queue).await?;
            }
        }
        Ok(())
    }

    /// Makes a subscription match its credit, and forgets it if it is done or its queue is gone.
    async fn adjust(&mut self, queue: QueueId) -> lapin::Result<()> {
        let Some(subscription) = self.subscriptions.get_mut(&queue) else { return Ok(()) };
        match subscription.adjust().await {
            Ok(()) if subscription.is_done() => {}
            Err(error) if topology::is_missing(&error) => self.receipts.void(queue),
            outcome => return outcome,
        }
        self.subscriptions.remove(&queue);
        Ok(())
    }
}
