//! The task that takes frames from queues, on a channel for each, so that a missing queue closes
//! only its own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use dmf_core::agent::{Incoming, QueueId, Receipt};
use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use lapin::Connection;
use tokio::sync::oneshot;
use tokio::time::{MissedTickBehavior, interval};

use super::names::Generations;
use super::subscription::Subscription;
use super::topology::{ControlChannel, unless_missing};
use crate::network::agent::{ConsumerCommand, ConsumerCommands};
use crate::network::receipts::Receipts;
use crate::network::{ClientResult, Inbox};

pub(super) struct ConsumerTask {
    connection: Arc<Connection>,
    generations: Generations,
    inbox: Inbox,
    subscriptions: BTreeMap<QueueId, Subscription>,
    /// One that consumes nothing. Its open channel saves the next subscription a round trip.
    unused: Option<Subscription>,
    /// The delivery tag of each receipt.
    receipts: Receipts<u64>,
}

impl ConsumerTask {
    pub async fn new(
        connection: Arc<Connection>,
        generations: Generations,
        inbox: Inbox,
    ) -> lapin::Result<Self> {
        let unused = Some(Subscription::new(connection.create_channel().await?));
        let (subscriptions, receipts) = Default::default();
        Ok(Self { connection, generations, inbox, subscriptions, unused, receipts })
    }

    pub async fn run(mut self, mut commands: ConsumerCommands, expiry: Duration) -> ClientResult {
        let mut lease_times = interval((expiry / 4).max(Duration::from_millis(100)));
        lease_times.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let control = &ControlChannel::new(self.connection.clone());
        let mut lease_check = FuturesUnordered::new();
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                count = commands.recv_many(&mut batch, usize::MAX) => match count {
                    0 => return Ok(()),
                    _ => self.execute(batch.drain(..)).await?,
                },
                (queue, outcome) = poll_fn(|context| self.deliver(context)) => {
                    let ended = self.subscriptions.remove(&queue);
                    match unless_missing(outcome)? {
                        Some(()) => self.unused = ended,
                        None => self.receipts.void(queue),
                    }
                }
                _ = lease_times.tick(), if lease_check.is_empty() => {
                    let names: Vec<_> = self.subscriptions.values().flat_map(|it| it.name).collect();
                    lease_check.push(async move {
                        for name in names {
                            control.delete_if_expired(name).await?;
                        }
                        lapin::Result::Ok(())
                    });
                }
                Some(checked) = lease_check.next() => checked?,
            }
        }
    }

    /// Passes deliveries on, until the subscription of some queue is done or has failed.
    fn deliver(&mut self, context: &mut Context<'_>) -> Poll<(QueueId, lapin::Result<()>)> {
        for (&queue, subscription) in &mut self.subscriptions {
            let ended = subscription.poll(context);
            while let Some((tag, frame)) = subscription.next() {
                let receipt = self.receipts.issue(queue, tag);
                self.inbox.push(Incoming::Delivery { queue, receipt, frame });
            }
            if let Poll::Ready(outcome) = ended {
                return Poll::Ready((queue, outcome));
            }
        }
        Poll::Pending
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
                    self.acknowledge(&mut receipts);
                    self.consume(queue, credit, done).await?;
                }
                ConsumerCommand::Finish(done) => {
                    self.acknowledge(&mut receipts);
                    let subscriptions = std::mem::take(&mut self.subscriptions).into_values();
                    try_join_all(subscriptions.map(Subscription::close)).await?;
                    let _ = done.send(());
                }
            }
        }
        self.acknowledge(&mut receipts);
        Ok(())
    }

    async fn consume(
        &mut self,
        queue: QueueId,
        credit: u16,
        done: oneshot::Sender<()>,
    ) -> lapin::Result<()> {
        let subscription = match self.subscriptions.entry(queue) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(_) if credit == 0 => {
                let _ = done.send(());
                return Ok(());
            }
            Entry::Vacant(entry) => entry.insert(match self.unused.take() {
                Some(unused) => unused,
                None => Subscription::new(self.connection.create_channel().await?),
            }),
        };
        subscription.consume(self.generations.name(queue), credit, done);
        Ok(())
    }

    fn acknowledge(&mut self, receipts: &mut Vec<Receipt>) {
        for (queue, tags) in self.receipts.redeem(receipts.drain(..)) {
            if let Some(subscription) = self.subscriptions.get_mut(&queue) {
                subscription.acknowledge(tags);
            }
        }
    }
}
