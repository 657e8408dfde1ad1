//! A worker: its connection to a fleet, and the slots that compute what arrives there.

use std::sync::Arc;

use dmf_core::WorkerDispatcher;
use dmf_core::dispatcher::{Fleet, MAX_SLOTS, WorkerSettings};
use gipsy_worker::{Pool, RustProcedures};

use crate::error::Error;
use crate::intension::VariableEvaluator;

/// A worker. `gipsy worker` is one, and a [`Runtime`](crate::Runtime)'s local slots are another.
pub struct Worker {
    /// Its connection to the fleet.
    pub dispatcher: Arc<WorkerDispatcher>,
    /// Its slots. They end after the dispatcher has closed.
    pub pool: Pool,
    first_slots: usize,
}

/// Refuses more slots than one process can have.
pub fn check_slots(slots: usize) -> Result<usize, Error> {
    if slots > MAX_SLOTS {
        return Err(Error::Invalid(format!(
            "{slots} slots are more than the limit of {MAX_SLOTS} for one process"
        )));
    }
    Ok(slots)
}

impl Worker {
    /// Joins a fleet on the current tokio runtime, and offers these procedures too.
    pub async fn start(
        fleet: &Fleet,
        settings: WorkerSettings,
        procedures: &RustProcedures,
    ) -> Result<Self, Error> {
        let slots = check_slots(settings.slots)?;
        let settings = WorkerSettings { procedures: procedures.offered(), ..settings };
        let dispatcher = Arc::new(WorkerDispatcher::connect(fleet, settings).await?);
        let evaluator = Arc::new(VariableEvaluator::new(procedures.clone()));
        let pool = Pool::start_with(dispatcher.clone(), slots, procedures.clone(), Some(evaluator));
        Ok(Self { dispatcher, pool, first_slots: slots })
    }

    /// Starts more slots whenever `fleet resize` asks, and returns when `fleet stop` does.
    pub async fn serve(&self) {
        let mut slots = self.first_slots;
        while let Some(wanted) = self.dispatcher.resized(slots).await {
            self.pool.grow(wanted.saturating_sub(slots));
            slots = wanted;
        }
    }

    /// Leaves the fleet, and waits until its hosts have ended.
    pub async fn close(&self) {
        self.dispatcher.close().await;
        self.pool.ended().await;
    }
}
