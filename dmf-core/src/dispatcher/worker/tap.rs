//! How much a worker takes from one queue.
//!
//! Credit is the only brake. A slow batch keeps its receipt while it runs, so the broker sends one
//! for each free slot and no more. Quick batches are acknowledged as they start, and get enough
//! credit to hide the broker's round trip.

use std::time::Duration;

use crate::agent::{QueueId, Receipt};
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::{MESSAGE_COST, SLOW};

const MOST_FRAMES: usize = 1024;
const MOST_BYTES: f64 = (16 << 20) as f64;
/// A change of credit costs some brokers a round trip, so the depth changes only this often.
const STEADY: Duration = Duration::from_millis(100);

pub struct Tap {
    pub link: usize,
    pub queue: QueueId,
    /// Batches that are still held, and that no longer use credit in the broker.
    pub overdue: usize,
    /// Whether it is shut until a slot is free, because work was handed back.
    pub shut: bool,
    /// What the broker was last told, if that still holds.
    credit: Option<u16>,
    flowing: bool,
    /// Frames for each slot.
    depth: usize,
    deepened: Option<Duration>,
    /// Of recent frames.
    seconds: f64,
    bytes: f64,
}

impl Tap {
    pub fn new(link: usize, queue: QueueId) -> Self {
        Self {
            link,
            queue,
            overdue: 0,
            shut: false,
            credit: None,
            flowing: false,
            depth: 1,
            deepened: None,
            seconds: SLOW.as_secs_f64(),
            bytes: 1.0,
        }
    }

    pub fn on_frame(&mut self, expected: Duration, bytes: usize) {
        self.flowing = true;
        self.seconds +=
            ((expected.min(2 * SLOW) + MESSAGE_COST).as_secs_f64() - self.seconds) / 4.0;
        self.bytes += (bytes as f64 - self.bytes) / 4.0;
    }

    /// Receipts travel together while most of the credit is still free without them. One message
    /// for each would cost the broker as much as the frame did.
    pub fn acknowledge(&self, receipt: Receipt, links: &mut Links) {
        let is_open = self.credit.is_some_and(|credit| usize::from(credit) >= self.depth);
        links.acknowledge_among(if is_open { self.depth / 4 } else { 1 }, self.link, receipt);
    }

    /// Has the broker told again, unless frames have come since the last time. The queue may have
    /// been lost and made anew.
    pub fn doubt(&mut self) {
        if !std::mem::take(&mut self.flowing) && self.credit != Some(0) {
            self.forget();
        }
    }

    pub fn forget(&mut self) {
        self.credit = None;
    }

    /// Follows the size of recent frames, when that has changed much.
    pub fn deepen(&mut self, slots: usize, links: &Links) {
        let most = MOST_FRAMES.min((MOST_BYTES / self.bytes) as usize) / slots.max(1);
        let wanted = ((links.lead().as_secs_f64() / self.seconds) as usize).min(most).max(1);
        let slow = self.seconds >= SLOW.as_secs_f64();
        let far =
            wanted >= 2 * self.depth || 2 * wanted < self.depth || (slow && wanted < self.depth);
        if far && self.deepened.is_none_or(|then| links.now >= then + STEADY) {
            (self.depth, self.deepened) = (wanted, Some(links.now));
        }
    }

    /// Tells the broker what credit these slots call for, if that is news.
    pub fn adjust(&mut self, slots: usize, links: &mut Links) {
        let credit = if self.shut { 0 } else { (slots * self.depth).saturating_sub(self.overdue) };
        let credit = u16::try_from(credit).unwrap_or(u16::MAX);
        if self.credit.replace(credit) != Some(credit) {
            links.consume(self.link, self.queue, credit);
        }
    }
}
