//! The trait that every destination of rows implements, and the counts that it keeps.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gipsy_generator::Sink;

use crate::error::Error;

/// Where a run's rows go.
pub trait Output: Sink + Send + 'static {
    /// Passes on the last rows, and says whether all were delivered.
    fn finish(&mut self) -> Result<(), Error>;
}

/// Counts that other threads read during a run.
#[derive(Default)]
pub struct RowCounts {
    pub rows: AtomicU64,
    pub failed: AtomicU64,
}

impl RowCounts {
    pub fn add(&self, has_failed: bool) {
        self.rows.fetch_add(1, Relaxed);
        if has_failed {
            self.failed.fetch_add(1, Relaxed);
        }
    }
}
