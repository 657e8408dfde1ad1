//! Consumes one queue with a credit that changes, although an AMQP consumer's prefetch cannot.
//!
//! A subscription adds and cancels consumers, each with a fixed prefetch. Their prefetches, plus
//! the unacknowledged deliveries of cancelled consumers, add up to the credit.

use std::collections::BTreeMap;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::types::ShortString;
use lapin::{Channel, Consumer, Result};

pub(super) struct Subscription {
    pub credit: u16,
    channel: Channel,
    queue: ShortString,
    consumers: BTreeMap<u64, FixedConsumer>,
    last_consumer: u64,
    held: Unacknowledged,
}

struct FixedConsumer {
    consumer: Consumer,
    prefetch: usize,
    held: usize,
}

/// Deliveries that are not acknowledged.
#[derive(Default)]
struct Unacknowledged {
    /// The number of the consumer for each delivery tag.
    consumers: BTreeMap<u64, u64>,
    /// The frames that have not yet been passed to the dispatcher, by tag.
    arrived: BTreeMap<u64, Bytes>,
    /// The last tag passed on. A channel numbers its deliveries from 1.
    passed: u64,
}

impl Unacknowledged {
    fn add(&mut self, consumer: u64, delivery: Delivery) {
        self.consumers.insert(delivery.delivery_tag, consumer);
        self.arrived.insert(delivery.delivery_tag, delivery.data.into());
    }
}

impl Subscription {
    pub fn new(channel: Channel, queue: ShortString, credit: u16) -> Self {
        let (consumers, last_consumer, held) = Default::default();
        Self { credit, channel, queue, consumers, last_consumer, held }
    }

    pub fn is_done(&self) -> bool {
        self.credit == 0 && self.held.consumers.is_empty()
    }

    /// Collects deliveries. It is ready when the broker cancels a consumer, as when the queue goes.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        for (&number, fixed) in &mut self.consumers {
            while let Poll::Ready(next) = fixed.consumer.poll_next_unpin(context) {
                let Some(delivery) = next.transpose()? else {
                    self.consumers.remove(&number);
                    return Poll::Ready(Ok(()));
                };
                fixed.held += 1;
                self.held.add(number, delivery);
            }
        }
        Poll::Pending
    }

    /// The tag and frame of the next delivery, in the broker's order over all the consumers.
    pub fn next(&mut self) -> Option<(u64, Bytes)> {
        let delivery = self.held.arrived.remove_entry(&(self.held.passed + 1))?;
        self.held.passed += 1;
        Some(delivery)
    }

    pub async fn acknowledge(&mut self, mut tags: Vec<u64>) -> Result<()> {
        tags.sort_unstable();
        // One acknowledgement covers the oldest deliveries, up to the first that is not in `tags`.
        let oldest = self.held.consumers.keys();
        let covered = tags.iter().zip(oldest).take_while(|(a, b)| a == b).count();
        for number in tags.iter().filter_map(|tag| self.held.consumers.remove(tag)) {
            self.consumers.entry(number).and_modify(|fixed| fixed.held -= 1);
        }
        let first = covered.saturating_sub(1);
        let writes = tags.iter().enumerate().skip(first).map(|(index, &tag)| {
            self.channel.basic_ack(tag, BasicAckOptions { multiple: index < covered })
        });
        try_join_all(writes).await.map(drop)
    }

    /// Cancels and adds consumers to match the credit.
    pub async fn adjust(&mut self) -> Result<()> {
        let credit = usize::from(self.credit);
        while self.total_prefetch() + self.orphaned() > credit
            && let Some(&newest) = self.consumers.keys().next_back()
        {
            self.cancel(newest).await?;
        }
        if self.spare() == 0 {
            return Ok(());
        }
        // Idle consumers merge into the new one, since the broker gives each consumer a turn.
        let merged = self.consumers.iter().filter(|(_, fixed)| fixed.held == 0);
        for number in merged.map(|(&number, _)| number).collect::<Vec<_>>() {
            self.cancel(number).await?;
        }
        // A prefetch of 0 would mean no limit.
        let prefetch @ 1.. = self.spare() else { return Ok(()) };
        self.channel.basic_qos(prefetch as u16, Default::default()).await?;
        let (queue, tag) = (self.queue.clone(), "".into());
        let consumer =
            self.channel.basic_consume(queue, tag, Default::default(), Default::default()).await?;
        self.last_consumer += 1;
        self.consumers.insert(self.last_consumer, FixedConsumer { consumer, prefetch, held: 0 });
        Ok(())
    }

    /// Hands what is not acknowledged back to the queue.
    pub async fn close(self) -> Result<()> {
        self.channel.close(200, "OK".into()).await
    }

    async fn cancel(&mut self, number: u64) -> Result<()> {
        let Some(mut fixed) = self.consumers.remove(&number) else { return Ok(()) };
        self.channel.basic_cancel(fixed.consumer.tag(), Default::default()).await?;
        while let Some(delivery) = fixed.consumer.try_next().await? {
            self.held.add(number, delivery);
        }
        Ok(())
    }

    fn total_prefetch(&self) -> usize {
        self.consumers.values().map(|fixed| fixed.prefetch).sum()
    }

    /// The unacknowledged deliveries of cancelled consumers.
    fn orphaned(&self) -> usize {
        self.held.consumers.len() - self.consumers.values().map(|fixed| fixed.held).sum::<usize>()
    }

    fn spare(&self) -> usize {
        usize::from(self.credit).saturating_sub(self.total_prefetch() + self.orphaned())
    }
}
