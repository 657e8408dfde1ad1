//! The task that takes frames from queues, on a channel for each, so that a missing queue closes
//! only its own.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use dmf_core::agent::{Incoming, QueueId, Receipt};
use lapin::Connection;
use tokio::time::{MissedTickBehavior, interval};

use super::subscription::Subscription;
use super::topology;
use crate::network::intake::{Order, Orders};
use crate::network::{Fault, Inbox};

struct Consumer {
    connection: Arc<Connection>,
    inbox: Inbox,
    subscriptions: BTreeMap<QueueId, Subscription>,
    /// The queue and delivery tag of each unacknowledged delivery.
    receipts: HashMap<Receipt, (QueueId, u64)>,
    last_receipt: u64,
}

pub(super) async fn run(
    connection: Arc<Connection>,
    mut orders: Orders,
    inbox: Inbox,
    expiry: Duration,
) -> Result<(), Fault> {
    let (subscriptions, receipts) = Default::default();
    let mut consumer = Consumer { connection, inbox, subscriptions, receipts, last_receipt: 0 };
    let mut lease_checks = interval((expiry / 4).max(Duration::from_millis(100)));
    lease_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut batch = Vec::new();
    loop {
        tokio::select! {
            count = orders.recv_many(&mut batch, usize::MAX) => match count {
                0 => return Ok(()),
                _ => consumer.obey(batch.drain(..)).await?,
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

impl Consumer {
    /// Passes deliveries on, until the broker cancels a consumer of some queue.
    fn deliver(&mut self, context: &mut Context<'_>) -> Poll<lapin::Result<QueueId>> {
        let mut outcome = Poll::Pending;
        for (&queue, subscription) in &mut self.subscriptions {
            if let Poll::Ready(cancelled) = subscription.poll(context) {
                outcome = Poll::Ready(cancelled.map(|()| queue));
            }
            while let Some((tag, frame)) = subscription.next() {
                self.last_receipt += 1;
                let receipt = Receipt(self.last_receipt);
                self.receipts.insert(receipt, (queue, tag));
                self.inbox.push(Incoming::Delivery { queue, receipt, frame });
            }
            if outcome.is_ready() {
                break;
            }
        }
        outcome
    }

    async fn obey(&mut self, orders: impl Iterator<Item = Order>) -> lapin::Result<()> {
        let mut receipts = Vec::new();
        for order in orders {
            match order {
                Order::Acknowledge(more) => receipts.extend(more),
                Order::Consume(queue, credit, done) => {
                    self.acknowledge(&mut receipts).await?;
                    self.consume(queue, credit).await?;
                    let _ = done.send(());
                }
                Order::Finish(done) => {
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
        let mut tags = BTreeMap::<_, Vec<_>>::new();
        for (queue, tag) in receipts.drain(..).filter_map(|it| self.receipts.remove(&it)) {
            tags.entry(queue).or_default().push(tag);
        }
        for (queue, tags) in tags {
            if let Some(subscription) = self.subscriptions.get_mut(&queue) {
                subscription.acknowledge(tags).await?;
                self.adjust(queue).await?;
            }
        }
        Ok(())
    }

    /// Brings a subscription in line with its credit, and forgets it if it is done or has no queue.
    async fn adjust(&mut self, queue: QueueId) -> lapin::Result<()> {
        let Some(subscription) = self.subscriptions.get_mut(&queue) else { return Ok(()) };
        match subscription.adjust().await {
            Ok(()) if subscription.is_done() => {}
            Err(error) if topology::is_missing(&error) => {
                self.receipts.retain(|_, (from, _)| *from != queue);
            }
            outcome => return outcome,
        }
        self.subscriptions.remove(&queue);
        Ok(())
    }
}
