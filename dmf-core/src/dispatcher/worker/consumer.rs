//! Sets the credit of a worker on one queue: how many unacknowledged batches the broker may send.
//!
//! Nothing else limits deliveries. A slow batch stays unacknowledged while it runs, so the broker
//! sends one for each free slot and no more. Quick batches are acknowledged as they start, and get
//! enough credit to hide the broker's round trip.

use std::time::Duration;

use crate::agent::{QueueId, Receipt};
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::{MESSAGE_COST, SLOW_BATCH};

const MOST_FRAMES: usize = 1024;
const MOST_BYTES: f64 = (16 << 20) as f64;
/// A change of credit costs some brokers a round trip, so the prefetch changes only this often.
const PREFETCH_CHANGE_PAUSE: Duration = Duration::from_millis(100);

pub struct QueueConsumer {
    pub link: usize,
    pub queue: QueueId,
    /// Batches that are still held, and that no longer use credit in the broker.
    pub overdue: usize,
    /// Whether it takes nothing until a slot is free, because work was handed back.
    pub paused: bool,
    /// The credit that the broker was last told, or `None` if it must be told again.
    credit: Option<u16>,
    /// Whether a batch has come since the run last announced the queue.
    has_delivered: bool,
    /// How many batches to take for each slot, and when that last changed.
    prefetch: usize,
    prefetch_changed: Option<Duration>,
    /// Moving averages of the computing time and the size of a batch.
    seconds: f64,
    bytes: f64,
}

impl QueueConsumer {
    pub fn new(link: usize, queue: QueueId) -> Self {
        Self {
            link,
            queue,
            overdue: 0,
            paused: false,
            credit: None,
            has_delivered: false,
            prefetch: 1,
            prefetch_changed: None,
            seconds: SLOW_BATCH.as_secs_f64(),
            bytes: 1.0,
        }
    }

    pub fn on_frame(&mut self, expected: Duration, bytes: usize) {
        self.has_delivered = true;
        let time = expected.min(2 * SLOW_BATCH) + MESSAGE_COST;
        self.seconds += (time.as_secs_f64() - self.seconds) / 4.0;
        self.bytes += (bytes as f64 - self.bytes) / 4.0;
    }

    /// Acknowledges a batch. While most of the credit is free, acknowledgements go in groups,
    /// because a message for each would cost the broker as much as the batch did.
    pub fn acknowledge(&self, receipt: Receipt, links: &mut Links) {
        let is_open = self.credit.is_some_and(|credit| usize::from(credit) >= self.prefetch);
        links.acknowledge_in_group(if is_open { self.prefetch / 4 } else { 1 }, self.link, receipt);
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

    /// Fits the prefetch to the time and size of recent batches, if it is far from what they need.
    pub fn update_prefetch(&mut self, slots: usize, links: &Links) {
        let most = MOST_FRAMES.min((MOST_BYTES / self.bytes) as usize) / slots.max(1);
        let wanted =
            ((links.prefetch_time().as_secs_f64() / self.seconds) as usize).min(most).max(1);
        let slow = self.seconds >= SLOW_BATCH.as_secs_f64();
        let far = wanted >= 2 * self.prefetch
            || 2 * wanted < self.prefetch
            || (slow && wanted < self.prefetch);
        if far && self.prefetch_changed.is_none_or(|then| links.now >= then + PREFETCH_CHANGE_PAUSE)
        {
            (self.prefetch, self.prefetch_changed) = (wanted, Some(links.now));
        }
    }

    /// Sets the credit for a worker with `slots` slots, if it has changed.
    pub fn update_credit(&mut self, slots: usize, links: &mut Links) {
        let credit =
            if self.paused { 0 } else { (slots * self.prefetch).saturating_sub(self.overdue) };
        let credit = u16::try_from(credit).unwrap_or(u16::MAX);
        if self.credit.replace(credit) != Some(credit) {
            links.consume(self.link, self.queue, credit);
        }
    }
}
