//! Turns a credit that changes into AMQP consumers, whose prefetch cannot.
//!
//! A subscription has one or more *taps*, each a consumer with a fixed prefetch. Their prefetches,
//! plus the deliveries still held from cancelled taps, add up to the credit.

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
    taps: BTreeMap<u64, Tap>,
    last_tap: u64,
    held: Held,
}

struct Tap {
    consumer: Consumer,
    prefetch: usize,
    held: usize,
}

/// Deliveries that are not acknowledged.
#[derive(Default)]
struct Held {
    /// The tap of each delivery tag.
    taps: BTreeMap<u64, u64>,
    /// Those not yet passed on.
    arrived: BTreeMap<u64, Bytes>,
    /// The last tag passed on. A channel numbers its deliveries from 1.
    passed: u64,
}

impl Held {
    fn add(&mut self, tap: u64, delivery: Delivery) {
        self.taps.insert(delivery.delivery_tag, tap);
        self.arrived.insert(delivery.delivery_tag, delivery.data.into());
    }
}

impl Subscription {
    pub fn new(channel: Channel, queue: ShortString, credit: u16) -> Self {
        Self { credit, channel, queue, taps: BTreeMap::new(), last_tap: 0, held: Held::default() }
    }

    pub fn is_done(&self) -> bool {
        self.credit == 0 && self.held.taps.is_empty()
    }

    /// Collects deliveries. It is ready when the broker cancels a tap, as it does with the queue.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        for (&number, tap) in &mut self.taps {
            while let Poll::Ready(next) = tap.consumer.poll_next_unpin(context) {
                let Some(delivery) = next.transpose()? else {
                    self.taps.remove(&number);
                    return Poll::Ready(Ok(()));
                };
                tap.held += 1;
                self.held.add(number, delivery);
            }
        }
        Poll::Pending
    }

    /// The tag and frame of the next delivery, in the broker's order whichever tap it came by.
    pub fn next(&mut self) -> Option<(u64, Bytes)> {
        let delivery = self.held.arrived.remove_entry(&(self.held.passed + 1))?;
        self.held.passed += 1;
        Some(delivery)
    }

    pub async fn acknowledge(&mut self, mut tags: Vec<u64>) -> Result<()> {
        tags.sort_unstable();
        // One acknowledgement covers the oldest deliveries, up to the first that stays.
        let covered = tags.iter().zip(self.held.taps.keys()).take_while(|(a, b)| a == b).count();
        for tag in &tags {
            if let Some(tap) = self.held.taps.remove(tag).and_then(|tap| self.taps.get_mut(&tap)) {
                tap.held -= 1;
            }
        }
        let first = covered.saturating_sub(1);
        let writes = tags.iter().enumerate().skip(first).map(|(index, &tag)| {
            self.channel.basic_ack(tag, BasicAckOptions { multiple: index < covered })
        });
        try_join_all(writes).await.map(drop)
    }

    /// Cancels and adds taps to match the credit.
    pub async fn adjust(&mut self) -> Result<()> {
        let credit = usize::from(self.credit);
        while self.flowing() + self.left_over() > credit
            && let Some(&newest) = self.taps.keys().next_back()
        {
            self.cancel(newest).await?;
        }
        if self.spare() == 0 {
            return Ok(());
        }
        // Idle taps merge into the new one, since the broker gives each tap a turn.
        let merged = self.taps.iter().filter(|(_, tap)| tap.held == 0);
        for number in merged.map(|(&number, _)| number).collect::<Vec<_>>() {
            self.cancel(number).await?;
        }
        // A prefetch of 0 would mean no limit.
        let prefetch @ 1.. = self.spare() else { return Ok(()) };
        self.channel.basic_qos(prefetch as u16, Default::default()).await?;
        let (queue, tag) = (self.queue.clone(), "".into());
        let consumer =
            self.channel.basic_consume(queue, tag, Default::default(), Default::default()).await?;
        self.last_tap += 1;
        self.taps.insert(self.last_tap, Tap { consumer, prefetch, held: 0 });
        Ok(())
    }

    /// Hands what is not acknowledged back to the queue.
    pub async fn close(self) -> Result<()> {
        self.channel.close(200, "OK".into()).await
    }

    async fn cancel(&mut self, number: u64) -> Result<()> {
        let Some(mut tap) = self.taps.remove(&number) else { return Ok(()) };
        self.channel.basic_cancel(tap.consumer.tag(), Default::default()).await?;
        while let Some(delivery) = tap.consumer.try_next().await? {
            self.held.add(number, delivery);
        }
        Ok(())
    }

    /// The credit that taps stand for.
    fn flowing(&self) -> usize {
        self.taps.values().map(|tap| tap.prefetch).sum()
    }

    /// The deliveries held from cancelled taps.
    fn left_over(&self) -> usize {
        self.held.taps.len() - self.taps.values().map(|tap| tap.held).sum::<usize>()
    }

    fn spare(&self) -> usize {
        usize::from(self.credit).saturating_sub(self.flowing() + self.left_over())
    }
}
