//! The slots of one worker, each a thread of its own.

use std::sync::Arc;
use std::thread;

use dmf_core::DemandSource;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::runners::GpuRunners;
use crate::{Evaluator, RustProcedures, slot};

/// Slots that compute a dispatcher's demands. A slot ends when the dispatcher has no more for it;
/// dropping the pool ends none. A pool needs no async runtime.
#[derive(Clone)]
pub struct Pool {
    dispatcher: Arc<dyn DemandSource>,
    procedures: Arc<RustProcedures>,
    evaluator: Option<Arc<dyn Evaluator>>,
    gpu_runners: Arc<GpuRunners>,
    slots: TaskTracker,
}

impl Pool {
    /// Starts `slots` slots. Hosts start later, with the first demand that needs one.
    pub fn start(dispatcher: Arc<dyn DemandSource>, slots: usize) -> Self {
        Self::start_with(dispatcher, slots, RustProcedures::default(), None)
    }

    /// Starts the slots of a worker that has [offered](RustProcedures::offered) Rust procedures, or
    /// answers intensional demands.
    pub fn start_with(
        dispatcher: Arc<dyn DemandSource>,
        slots: usize,
        procedures: RustProcedures,
        evaluator: Option<Arc<dyn Evaluator>>,
    ) -> Self {
        let pool = Self {
            dispatcher,
            procedures: procedures.into(),
            evaluator,
            gpu_runners: Arc::default(),
            slots: TaskTracker::new(),
        };
        // A closed tracker still takes new members, and lets `ended` return whenever it is empty.
        pool.slots.close();
        pool.grow(slots);
        pool
    }

    /// Starts `more` slots.
    pub fn grow(&self, more: usize) {
        start_slots(self.clone(), (0..more).map(|_| self.slots.token()).collect());
    }

    /// How many slots have not ended.
    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    /// Waits until every slot has ended and its hosts are gone.
    pub async fn ended(&self) {
        self.slots.wait().await;
    }
}

/// Starts a slot for each token. Each new slot starts the next, so the caller waits for only one
/// thread to start however many there are.
fn start_slots(pool: Pool, mut tokens: Vec<TaskTrackerToken>) {
    let missing = tokens.len();
    let Some(token) = tokens.pop() else { return };
    let launched = thread::Builder::new().name("gipsy-slot".into()).spawn(move || {
        start_slots(pool.clone(), tokens);
        slot::serve(
            &*pool.dispatcher,
            &pool.procedures,
            pool.evaluator.as_ref(),
            &pool.gpu_runners,
        );
        drop(token);
    });
    if let Err(error) = launched {
        tracing::error!("cannot start {missing} of the worker's slots: {error}");
    }
}
