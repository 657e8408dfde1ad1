//! Watches and stops a run from any thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use dmf_core::{Dispatcher, dispatcher};
use tokio_util::sync::CancellationToken;

use crate::output::RowCounts;

/// Watches and stops a run. Clones control the same run.
#[derive(Clone)]
pub struct RunControl {
    pub(super) counts: Arc<RowCounts>,
    most_rows: Option<u64>,
    /// Set once the run has joined the fleet.
    pub(super) dispatcher: Arc<OnceLock<Arc<Dispatcher>>>,
    /// Cancelled when the evaluation should end, or has ended.
    pub(super) stop: CancellationToken,
    /// Cancelled when the run should not wait to leave the fleet either.
    pub(super) abandon: CancellationToken,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The rows that it has given.
    pub rows: u64,
    /// The most rows that it can give, if that is known.
    pub most_rows: Option<u64>,
    /// Its demands, if it has joined a fleet.
    pub demands: Option<dispatcher::Progress>,
}

impl RunControl {
    pub(super) fn new(counts: Arc<RowCounts>, most_rows: Option<u64>) -> Self {
        let (dispatcher, stop, abandon) = Default::default();
        Self { counts, most_rows, dispatcher, stop, abandon }
    }

    /// How far the run has come. It is cheap to ask.
    pub fn progress(&self) -> Progress {
        let demands = self.dispatcher.get().map(|dispatcher| dispatcher.progress());
        Progress { rows: self.counts.rows.load(Relaxed), most_rows: self.most_rows, demands }
    }

    /// Stops the evaluation. The run still saves its results and leaves the fleet. If the evaluation
    /// has stopped already, the run no longer waits to leave.
    pub fn interrupt(&self) {
        if self.stop.is_cancelled() { self.abandon.cancel() } else { self.stop.cancel() }
    }

    /// Calls `pause`, which stops this process for a while, as Ctrl-Z does. The workers are told
    /// first, so that they keep their results for it.
    pub async fn suspend(&self, pause: impl FnOnce()) {
        let Some(dispatcher) = self.dispatcher.get() else { return pause() };
        dispatcher.suspend().await;
        pause();
        dispatcher.resume();
    }
}
