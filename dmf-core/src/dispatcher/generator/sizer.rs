//! Chooses how many demands of one procedure share a batch, and how many are sent at a time, from
//! what its calls have cost so far.

use std::time::Duration;

use crate::dispatcher::settings::Batch;
use crate::dispatcher::timing::{GUESSED_CALL, MESSAGE_COST, SLOW_BATCH};

/// The computing in a full batch, in seconds: enough to hide the cost of its messages.
const BATCH_TIME: f64 = 5e-3;
/// The least computing, in seconds, that is worth a message to another slot.
const SHARE_TIME: f64 = 250e-6;
/// What handling a demand costs beside its computing, in seconds.
const DEMAND_COST: f64 = 1e-6;
/// The most demands and bytes in a batch, and the most demands in flight for one slot and in all.
const BATCH_DEMANDS: usize = 1024;
const BATCH_BYTES: usize = 256 << 10;
const SLOT_DEMANDS: usize = 8 * BATCH_DEMANDS;
const FLIGHT_DEMANDS: usize = 256 * BATCH_DEMANDS;
/// The most bytes of demands in one frame. A larger demand travels in its worker's session.
pub const FRAME_BYTES: usize = 1 << 20;
/// The bytes of arguments and results that a run keeps outstanding, unless slots would be idle.
pub const BYTE_BUDGET: usize = 64 << 20;

/// A mean in which the latest sample counts for a quarter.
#[derive(Default)]
struct MovingAverage(Option<f64>);

impl MovingAverage {
    fn add(&mut self, sample: f64) {
        self.0 = Some(self.0.map_or(sample, |mean| mean + (sample - mean) / 4.0));
    }
}

#[derive(Default)]
pub struct BatchSizer {
    batch: Batch,
    seconds: MovingAverage,
    argument_bytes: MovingAverage,
    result_bytes: MovingAverage,
    measured: usize,
}

impl BatchSizer {
    pub fn new(batch: Batch) -> Self {
        Self { batch, ..Self::default() }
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
        self.seconds.0.unwrap_or(SLOW_BATCH.as_secs_f64()) + DEMAND_COST
    }

    /// The bytes of a demand and its result.
    pub fn bytes(&self) -> usize {
        (self.argument_bytes.0.unwrap_or(0.0) + self.result_bytes.0.unwrap_or(0.0)).max(1.0)
            as usize
    }

    /// How long some calls will take, once one has finished.
    pub fn expected(&self, count: usize) -> Option<Duration> {
        self.seconds.0?;
        Some(Duration::try_from_secs_f64(self.cost() * count as f64).unwrap_or(Duration::MAX))
    }

    /// The size of a full batch.
    pub fn full_size(&self) -> usize {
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
    pub fn next_size(&self, pending: usize, free: usize) -> usize {
        match self.batch {
            Batch::Auto if free > 1 => {
                let least = (SHARE_TIME / self.cost()) as usize;
                pending.div_ceil(free).max(least).min(self.full_size())
            }
            _ => self.full_size(),
        }
    }

    /// How many demands should be in queues and workers, so that no slot waits for its next batch.
    pub fn in_flight_limit(&self, slots: usize, prefetch_time: Duration) -> usize {
        let full_size = self.full_size();
        let batch_time = self.cost() * full_size as f64 + MESSAGE_COST.as_secs_f64();
        let batches = 2 + (prefetch_time.as_secs_f64() / batch_time) as usize;
        let guessed = 2 + prefetch_time.div_duration_f64(GUESSED_CALL) as usize;
        let proven = self.measured.max(guessed);
        let each = (batches * full_size).min(SLOT_DEMANDS).min(proven).max(2 * full_size);
        (slots * each).min(FLIGHT_DEMANDS).min(BYTE_BUDGET / self.bytes()).max(slots * full_size)
    }
}
