//! How many demands of one procedure share a message, and how many are sent at a time, from what
//! its calls have cost so far.

use std::time::Duration;

use crate::dispatcher::settings::Batch;
use crate::dispatcher::timing::{MESSAGE_COST, SLOW};

/// The computing in a full batch, in seconds: enough to hide the cost of its messages.
const BATCH_TIME: f64 = 5e-3;
/// The least computing, in seconds, that is worth a message to another slot.
const SHARE_TIME: f64 = 250e-6;
/// What handling a demand costs beside its computing, in seconds.
const DEMAND_COST: f64 = 1e-6;
const BATCH_DEMANDS: usize = 1024;
const BATCH_BYTES: usize = 256 << 10;
const SLOT_DEMANDS: usize = 8 * BATCH_DEMANDS;
const FLIGHT_DEMANDS: usize = 256 * BATCH_DEMANDS;
/// The most bytes of demands in one frame. A larger demand travels in its worker's session.
pub const FRAME_BYTES: usize = 1 << 20;
/// The bytes of arguments and results that a run keeps outstanding, if its slots can be busy so.
pub const BYTE_BUDGET: usize = 64 << 20;

/// A mean in which the latest sample counts for a quarter.
#[derive(Default)]
struct Recent(Option<f64>);

impl Recent {
    fn add(&mut self, sample: f64) {
        self.0 = Some(self.0.map_or(sample, |mean| mean + (sample - mean) / 4.0));
    }
}

pub struct Pace {
    batch: Batch,
    seconds: Recent,
    argument_bytes: Recent,
    result_bytes: Recent,
    measured: usize,
}

impl Pace {
    pub fn new(batch: Batch) -> Self {
        let [seconds, argument_bytes, result_bytes] = Default::default();
        Self { batch, seconds, argument_bytes, result_bytes, measured: 0 }
    }

    pub fn on_written(&mut self, bytes: usize) {
        self.argument_bytes.add(bytes as f64);
    }

    pub fn on_results(&mut self, count: usize, computing: Duration, bytes: usize) {
        self.seconds.add(computing.as_secs_f64() / count as f64);
        self.result_bytes.add(bytes as f64 / count as f64);
        self.measured = self.measured.saturating_add(count);
    }

    /// The seconds that a call takes. Until one has finished, it is taken to be slow.
    fn cost(&self) -> f64 {
        self.seconds.0.unwrap_or(SLOW.as_secs_f64()) + DEMAND_COST
    }

    /// The bytes of a demand and its result.
    pub fn bytes(&self) -> usize {
        (self.argument_bytes.0.unwrap_or(0.0) + self.result_bytes.0.unwrap_or(0.0)).max(1.0)
            as usize
    }

    pub fn expected(&self, count: usize) -> Duration {
        Duration::try_from_secs_f64(self.cost() * count as f64).unwrap_or(Duration::MAX)
    }

    /// The size of a full batch.
    pub fn full(&self) -> usize {
        let size = match self.batch {
            Batch::Fixed(size) => size.get().min(FRAME_BYTES / self.bytes()),
            // A few quick calls do not prove that the next thousand are quick.
            Batch::Auto => ((BATCH_TIME / self.cost()) as usize)
                .min(BATCH_DEMANDS)
                .min(BATCH_BYTES / self.bytes())
                .min(self.measured.saturating_mul(4)),
        };
        size.max(1)
    }

    /// The size of the next batch, so that `pending` demands reach all of `free` slots.
    pub fn share(&self, pending: usize, free: usize) -> usize {
        match self.batch {
            Batch::Auto if free > 1 => {
                pending.div_ceil(free).max((SHARE_TIME / self.cost()) as usize).min(self.full())
            }
            _ => self.full(),
        }
    }

    /// How many demands should be in queues and workers, so that no slot waits for its next batch.
    pub fn flight(&self, slots: usize, lead: Duration) -> usize {
        let full = self.full();
        let batch_time = self.cost() * full as f64 + MESSAGE_COST.as_secs_f64();
        let batches = 2 + (lead.as_secs_f64() / batch_time) as usize;
        let each = (batches * full).min(SLOT_DEMANDS).min(self.measured).max(2 * full);
        (slots * each).min(FLIGHT_DEMANDS).min(BYTE_BUDGET / self.bytes()).max(slots * full)
    }
}
