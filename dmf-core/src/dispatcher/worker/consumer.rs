//! Sets the credit of a worker on one queue: how many unacknowledged batches the broker may send.
//!
//! Nothing else limits deliveries. Quick batches are acknowledged as they start, and get enough
//! credit to hide the broker's round trip. A slow batch stays unacknowledged while it runs, so the
//! broker sends one for each free slot. On a long link it sends more, so that each slot's next
//! batch is there with its grant when the last one ends.

use std::time::Duration;

use crate::agent::{QueueId, Receipt};
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::{GUESSED_CALL, MESSAGE_COST, PREFETCH_TIME, SLOW_BATCH};

const MOST_FRAMES: usize = 1024;
const MOST_BYTES: f64 = (16 << 20) as f64;
/// A change of credit costs some brokers a round trip, so the prefetch changes only this often.
const PREFETCH_CHANGE_PAUSE: Duration = Duration::from_millis(100);
/// Slow batches are fetched ahead unless they take this many times the wait that it would save.
/// Longer ones are better left in the queue, where the first free slot of the fleet gets them.
const LONGEST_PREFETCHED: f64 = 50.0;
/// They are fetched this many times as early as an empty link would need.
const MARGIN: f64 = 1.5;

pub struct QueueConsumer {
    pub link: usize,
    pub queue: QueueId,
    /// How many calls of the queue's lane the worker can run at once.
    pub slots: usize,
    /// Batches that are still held, and that no longer use credit in the broker.
    pub overdue: usize,
    /// Whether it takes nothing until a slot is free, because work was handed back.
    pub paused: bool,
    /// The credit that the broker was last told, or `None` if it must be told again.
    credit: Option<u16>,
    /// Whether a batch has come since the run last announced the queue.
    has_delivered: bool,
    /// How many batches to take for each slot, and when that last changed.
    prefetch: f64,
    prefetch_changed: Option<Duration>,
    /// Moving averages of the computing time and the size of a batch.
    seconds: Option<f64>,
    bytes: f64,
}

impl QueueConsumer {
    pub fn new(link: usize, queue: QueueId) -> Self {
        Self {
            link,
            queue,
            slots: 0,
            overdue: 0,
            paused: false,
            credit: None,
            has_delivered: false,
            prefetch: 1.0,
            prefetch_changed: None,
            seconds: None,
            bytes: 1.0,
        }
    }

    /// `lead` is as [`ServedRun::lead`](super::run::ServedRun::lead) gives it.
    pub fn on_frame(&mut self, expected: Option<Duration>, bytes: usize, lead: Duration) {
        self.has_delivered = true;
        self.bytes += (bytes as f64 - self.bytes) / 4.0;
        if let Some(expected) = expected {
            // A few very long batches must not hide for long that the next ones are quick.
            let longest = 2 * SLOW_BATCH.max(lead.mul_f64(LONGEST_PREFETCHED));
            let time = (expected.min(longest) + MESSAGE_COST).as_secs_f64();
            self.seconds = Some(self.seconds.map_or(time, |mean| mean + (time - mean) / 4.0));
        }
    }

    /// Acknowledges a batch. While most of the credit is free, acknowledgements go in groups,
    /// because a message for each would cost the broker as much as the batch did.
    pub fn acknowledge(&self, receipt: Receipt, links: &mut Links) {
        let is_open = self.credit.is_some_and(|credit| f64::from(credit) >= self.prefetch);
        let group = if is_open && !self.is_slow() { self.prefetch as usize / 4 } else { 1 };
        links.acknowledge_in_group(group, self.link, receipt);
    }

    /// Sends the credit again if the queue has been silent, because the broker may have lost the
    /// queue and made it anew.
    pub fn resubscribe_if_idle(&mut self) {
        if !std::mem::take(&mut self.has_delivered) && self.credit != Some(0) {
            self.resubscribe();
        }
    }

    pub fn resubscribe(&mut self) {
        self.credit = None;
    }

    fn is_slow(&self) -> bool {
        self.seconds.is_none_or(|seconds| seconds >= SLOW_BATCH.as_secs_f64())
    }

    /// Fits the prefetch to the time and size of recent batches, if it is far from what they need.
    pub fn update_prefetch(&mut self, lead: Duration, links: &Links) {
        // On a short link, a wrong guess would cost more than waiting for the first result does.
        let guess = (4 * lead >= GUESSED_CALL).then_some(GUESSED_CALL.as_secs_f64());
        let Some(seconds) = self.seconds.or(guess) else { return };
        let leads_in_a_batch = seconds / lead.as_secs_f64();
        let (wanted, tolerance) = if !self.is_slow() {
            let ahead = PREFETCH_TIME + 4 * links.latency(self.link);
            ((ahead.as_secs_f64() / seconds).floor(), 2.0)
        } else if leads_in_a_batch < LONGEST_PREFETCHED {
            (1.0 + MARGIN / leads_in_a_batch, 1.2)
        } else {
            (1.0, 1.0)
        };
        let most = MOST_FRAMES.min((MOST_BYTES / self.bytes) as usize) / self.slots.max(1);
        let wanted = wanted.min(most as f64).max(1.0);
        let is_far = wanted >= tolerance * self.prefetch
            || tolerance * wanted < self.prefetch
            || self.prefetch == 1.0;
        let may_change =
            self.prefetch_changed.is_none_or(|then| links.now >= then + PREFETCH_CHANGE_PAUSE);
        if wanted != self.prefetch && is_far && may_change {
            (self.prefetch, self.prefetch_changed) = (wanted, Some(links.now));
        }
    }

    /// Sets the credit, if it has changed.
    pub fn update_credit(&mut self, links: &mut Links) {
        let batches = (self.slots as f64 * self.prefetch).ceil() as usize;
        let credit = if self.paused { 0 } else { batches.saturating_sub(self.overdue) };
        let credit = u16::try_from(credit).unwrap_or(u16::MAX);
        if self.credit.replace(credit) != Some(credit) {
            links.consume(self.link, self.queue, credit);
        }
    }
}
