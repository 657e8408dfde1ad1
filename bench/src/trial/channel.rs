//! What the measurements of throughput and latency need from a fleet or from a raw client.

use std::ops::Range;
use std::time::Duration;

use super::error::TrialResult;

/// The longest that a trial blocks before it checks whether its study has ended.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Sends numbered demands to workers, and receives their results.
pub trait DemandChannel: Sync {
    /// How many demands should be outstanding.
    fn window(&self) -> usize;

    fn send(&self, numbers: Range<u64>) -> TrialResult<()>;

    /// The numbers of the results that come within [`POLL_INTERVAL`], each checked for its value.
    fn receive(&self) -> TrialResult<Vec<u64>>;
}
