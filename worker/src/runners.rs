//! The hosts and evaluators that a slot keeps between assignments, so that the next one finds its
//! code loaded.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::thread::{self, Scope};

use dmf_core::ResourceId;
use dmf_core::dispatch::Assignment;
use futures::FutureExt;
use futures::future;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::intension::EvaluatorThread;
use crate::progress::AssignmentProgress;

/// Past this many runners, a slot ends the one that it used longest ago.
const MAX_RUNNERS: usize = 16;

/// What computes the demands that name a resource.
pub enum ResourceRunner {
    Host(Box<Host>),
    Lucid(EvaluatorThread),
}

impl ResourceRunner {
    pub fn has_died(&mut self) -> bool {
        let Self::Host(host) = self else { return false };
        !host.is_running()
    }

    pub fn compute(self, progress: AssignmentProgress<'_>) -> Option<Self> {
        match self {
            Self::Host(host) => host.compute(progress).map(Self::Host),
            Self::Lucid(thread) => thread.compute(progress).map(Self::Lucid),
        }
    }

    /// Shuts down on another thread, so that the slot's next demand does not wait for a host's exit.
    pub fn shut_down<'scope>(self, scope: &'scope Scope<'scope, '_>) {
        // If no thread can be started, the host is dropped, which kills it.
        let _ = thread::Builder::new().spawn_scoped(scope, || match self {
            Self::Host(host) => host.shut_down(),
            Self::Lucid(thread) => thread.shut_down(),
        });
    }
}

/// What two assignments must have in common to use one runner. A host's environment depends on its
/// cores and GPUs.
#[derive(Clone, PartialEq)]
struct RunnerKey {
    run: u128,
    resource: ResourceId,
    cores: u32,
    gpus: Vec<String>,
}

impl RunnerKey {
    fn of(assignment: &Assignment, resource: ResourceId) -> Self {
        let cores = assignment.demands[0].procedure.options.requirements.cores;
        Self { run: assignment.run, resource, cores, gpus: assignment.gpus.clone() }
    }
}

/// Where a runner is kept. It is locked while an assignment uses it.
type RunnerCell = Mutex<Option<ResourceRunner>>;

/// The runners that have GPUs. All the slots of a worker share them, since a host for each slot
/// would fill the GPU's memory with copies of what the code has loaded.
#[derive(Default)]
pub struct GpuRunners(Mutex<Vec<(RunnerKey, Weak<RunnerCell>)>>);

impl GpuRunners {
    fn cell(&self, key: &RunnerKey) -> Arc<RunnerCell> {
        let mut cells = self.0.lock();
        cells.retain(|(_, cell)| cell.strong_count() > 0);
        let known =
            cells.iter().find(|(other, _)| other == key).and_then(|(_, cell)| cell.upgrade());
        known.unwrap_or_else(|| {
            let cell = Arc::default();
            cells.push((key.clone(), Arc::downgrade(&cell)));
            cell
        })
    }
}

struct IdleRunner {
    key: RunnerKey,
    run_ended: CancellationToken,
    cell: Arc<RunnerCell>,
}

/// The runners that one slot has used, and must shut down. The most recently used is last.
pub struct IdleRunners<'scope, 'env> {
    runners: Vec<IdleRunner>,
    with_gpus: &'env GpuRunners,
    scope: &'scope Scope<'scope, 'env>,
}

impl<'scope, 'env> IdleRunners<'scope, 'env> {
    pub fn new(with_gpus: &'env GpuRunners, scope: &'scope Scope<'scope, 'env>) -> Self {
        Self { runners: Vec::new(), with_gpus, scope }
    }

    /// The cell of the runner for an assignment, which is empty if one must be started.
    pub fn cell(&mut self, assignment: &Assignment, resource: ResourceId) -> Arc<RunnerCell> {
        let key = RunnerKey::of(assignment, resource);
        let own = self.runners.extract_if(.., |idle| idle.key == key).next();
        let new = || if key.gpus.is_empty() { Arc::default() } else { self.with_gpus.cell(&key) };
        let cell = own.map_or_else(new, |idle| idle.cell);
        let run_ended = assignment.run_ended.clone();
        self.runners.push(IdleRunner { key, run_ended, cell: cell.clone() });
        if self.runners.len() > MAX_RUNNERS {
            self.shut_down(0);
        }
        cell
    }

    /// Shuts down the runners of runs that end, for as long as it is polled.
    pub async fn shut_down_ended(&mut self) -> Infallible {
        while !self.runners.is_empty() {
            let ends = self.runners.iter().map(|idle| idle.run_ended.cancelled().boxed());
            let index = future::select_all(ends).await.1;
            self.shut_down(index);
        }
        future::pending().await
    }

    pub fn shut_down_all(&mut self) {
        (0..self.runners.len()).rev().for_each(|index| self.shut_down(index));
    }

    /// A runner that other slots have used too is left to the last of them.
    fn shut_down(&mut self, index: usize) {
        if let Some(runner) =
            Arc::into_inner(self.runners.remove(index).cell).and_then(Mutex::into_inner)
        {
            runner.shut_down(self.scope);
        }
    }
}
