//! What the caller holds while a run is under way.

use std::sync::Arc;

use tokio::task::{JoinError, JoinHandle};

use super::control::RunControl;
use super::job::Job;
use super::life_cycle::{self, Finished};
use crate::error::Error;
use crate::executor::Executor;
use crate::output::{Output, RowCounts};

/// A run that has started. Dropping it stops the run, and waits until that has left the fleet.
#[must_use = "dropping a run stops it"]
pub struct Run {
    control: RunControl,
    /// Until it has ended.
    task: Option<JoinHandle<Finished>>,
    executor: Arc<Executor>,
}

impl Run {
    pub(crate) fn start(
        job: Job,
        output: impl Output,
        counts: Arc<RowCounts>,
        executor: Arc<Executor>,
    ) -> Self {
        let control = RunControl::new(counts, job.generator.most_rows());
        let steps = life_cycle::run(job, output, executor.resources.clone(), control.clone());
        Self { control, task: Some(executor.handle.spawn(steps)), executor }
    }

    /// Watches and stops it.
    pub fn control(&self) -> RunControl {
        self.control.clone()
    }

    /// Waits for its end.
    pub async fn finish(mut self) -> Finished {
        let finished = self.task.as_mut().expect("a run ends once").await;
        self.task = None;
        finished.unwrap_or_else(panicked)
    }

    /// Blocks until its end.
    pub fn wait(mut self) -> Finished {
        self.executor.block_on(self.task.take().expect("a run ends once")).unwrap_or_else(panicked)
    }
}

fn panicked(error: JoinError) -> Finished {
    Finished { statistics: None, outcome: Err(Error::internal(error)) }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.control.stop.cancel();
        self.task.take().map(|task| self.executor.block_on(task));
    }
}
