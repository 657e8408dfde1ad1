//! The hosts and evaluators that a slot keeps between assignments, so that the next one finds its
//! code loaded.

use std::convert::Infallible;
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
    fn has_died(&mut self) -> bool {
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
pub struct RunnerKey {
    run: u128,
    resource: ResourceId,
    cores: u32,
    gpus: Vec<String>,
}

impl RunnerKey {
    pub fn of(assignment: &Assignment, resource: ResourceId) -> Self {
        let cores = assignment.demands[0].procedure.options.requirements.cores;
        Self { run: assignment.run, resource, cores, gpus: assignment.gpus.clone() }
    }
}

/// The idle runners that have GPUs. All the slots of a worker share them, since a host for each
/// slot would fill the GPU's memory with copies of what the code has loaded.
#[derive(Default)]
pub struct GpuRunners(Mutex<Vec<(RunnerKey, ResourceRunner)>>);

struct IdleRunner {
    key: RunnerKey,
    run_ended: CancellationToken,
    /// This is `None` for a runner that was put in the [`GpuRunners`].
    runner: Option<ResourceRunner>,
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

    /// Takes a runner for an assignment. One that died while idle is dropped, which counts as no
    /// demand's crash.
    pub fn take(&mut self, key: &RunnerKey) -> Option<ResourceRunner> {
        let own = self.runners.extract_if(.., |idle| idle.key == *key).next();
        let mut runner = own.and_then(|idle| idle.runner).or_else(|| self.take_shared(key))?;
        (!runner.has_died()).then_some(runner)
    }

    fn take_shared(&self, key: &RunnerKey) -> Option<ResourceRunner> {
        let mut shared = self.with_gpus.0.lock();
        shared.extract_if(.., |(other, _)| other == key).next().map(|(_, runner)| runner)
    }

    pub fn put(&mut self, key: RunnerKey, run_ended: CancellationToken, runner: ResourceRunner) {
        let mut runner = Some(runner);
        let shared = runner.take_if(|_| !key.gpus.is_empty());
        self.with_gpus.0.lock().extend(shared.map(|runner| (key.clone(), runner)));
        self.runners.push(IdleRunner { key, run_ended, runner });
        if self.runners.len() > MAX_RUNNERS {
            self.shut_down(0);
        }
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

    fn shut_down(&mut self, index: usize) {
        let IdleRunner { key, runner, .. } = self.runners.remove(index);
        if let Some(runner) = runner.or_else(|| self.take_shared(&key)) {
            runner.shut_down(self.scope);
        }
    }
}
