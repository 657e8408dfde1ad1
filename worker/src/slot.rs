//! One slot. It computes assignments one at a time, and keeps a host or an evaluator for each run
//! and resource, so that the next assignment finds its code loaded.

use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Instant;

use dmf_core::dispatch::Assignment;
use dmf_core::{Code, DemandSource, Digest, ResourceId};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::{self, Either};
use tokio_util::sync::CancellationToken;

use crate::host::{Host, StartError};
use crate::intension::{Evaluator, EvaluatorThread};
use crate::progress::AssignmentProgress;
use crate::{RustProcedures, builtin, check, rust};

/// Past this many hosts, a slot ends the one that it used longest ago.
const MAX_HOSTS: usize = 16;

/// Computes demands until the dispatcher has no more, and returns when its hosts are gone.
pub fn serve(
    dispatcher: &dyn DemandSource,
    procedures: &RustProcedures,
    evaluator: Option<&Arc<dyn Evaluator>>,
) {
    thread::scope(|scope| {
        let mut slot = Slot { dispatcher, procedures, evaluator, scope, idle: Vec::new() };
        while let Some(assignment) = slot.next_assignment() {
            slot.compute(&assignment);
        }
        slot.idle.into_iter().for_each(|idle| idle.runner.shut_down(scope));
    });
}

struct Slot<'scope, 'env> {
    dispatcher: &'env dyn DemandSource,
    procedures: &'env RustProcedures,
    evaluator: Option<&'env Arc<dyn Evaluator>>,
    scope: &'scope Scope<'scope, 'env>,
    /// The most recently used is last.
    idle: Vec<IdleRunner>,
}

/// A runner that waits for its next assignment.
struct IdleRunner {
    key: (u128, ResourceId),
    run_ended: CancellationToken,
    runner: ResourceRunner,
}

/// What computes the demands that name a resource.
enum ResourceRunner {
    Host(Box<Host>),
    Lucid(EvaluatorThread),
}

impl ResourceRunner {
    fn has_died(&mut self) -> bool {
        let Self::Host(host) = self else { return false };
        !host.is_running()
    }

    fn compute(self, progress: AssignmentProgress<'_>) -> Option<Self> {
        match self {
            Self::Host(host) => host.compute(progress).map(Self::Host),
            Self::Lucid(thread) => thread.compute(progress).map(Self::Lucid),
        }
    }

    /// Shuts down on another thread, so that the slot's next demand does not wait for a host's exit.
    fn shut_down<'scope>(self, scope: &'scope Scope<'scope, '_>) {
        // If no thread can be started, the host is dropped, which kills it.
        let _ = thread::Builder::new().spawn_scoped(scope, || match self {
            Self::Host(host) => host.shut_down(),
            Self::Lucid(thread) => thread.shut_down(),
        });
    }
}

impl Slot<'_, '_> {
    /// Waits for work, and meanwhile shuts down the runners of runs that end.
    fn next_assignment(&mut self) -> Option<Assignment> {
        let mut read = self.dispatcher.read_demands();
        loop {
            if self.idle.is_empty() {
                return block_on(read);
            }
            let ends = self.idle.iter().map(|idle| idle.run_ended.cancelled().boxed());
            let ended = match block_on(future::select(future::select_all(ends), &mut read)) {
                Either::Left((((), index, _), _)) => index,
                Either::Right((assignment, _)) => return assignment,
            };
            self.idle.remove(ended).runner.shut_down(self.scope);
        }
    }

    fn compute(&mut self, assignment: &Assignment) {
        let Some(first) = assignment.demands.first() else { return };
        if assignment.cancelled.is_cancelled() {
            return;
        }
        let progress = || AssignmentProgress::new(self.dispatcher, assignment);
        match first.procedure.code {
            Code::BuiltIn => builtin::compute(progress()),
            Code::Rust { .. } => rust::compute(self.procedures, progress()),
            Code::Hosted { resource, digest, .. } => self.run(assignment, resource, Some(digest)),
            Code::Intensional { resource, .. } => self.run(assignment, resource, None),
            Code::Check(_) => self.check(assignment),
        }
    }

    fn check(&self, assignment: &Assignment) {
        let mut progress = AssignmentProgress::new(self.dispatcher, assignment);
        let fetch = |id| {
            let read = self.dispatcher.read_resource(assignment.ticket, id);
            block_on(assignment.cancelled.run_until_cancelled(read))?.ok()
        };
        for demand in &assignment.demands {
            let outcome = check::answer(&demand.arguments, fetch);
            let took = progress.restart_clock(Instant::now());
            progress.answer(outcome, String::new(), took);
        }
    }

    /// Computes an assignment on the runner for its resource, which is started if need be. `digest`
    /// identifies hosted code, and is `None` for an intensional demand.
    fn run(&mut self, assignment: &Assignment, resource: ResourceId, digest: Option<Digest>) {
        let key = (assignment.run, resource);
        let found = self.idle.iter().position(|idle| idle.key == key);
        // A host that died while idle is replaced, which counts as no demand's crash.
        let mut alive = found.map(|index| self.idle.remove(index).runner);
        alive.take_if(ResourceRunner::has_died);
        let Some(runner) = alive.or_else(|| self.start(assignment, resource, digest)) else {
            return;
        };
        if let Some(runner) = runner.compute(AssignmentProgress::new(self.dispatcher, assignment)) {
            // The results of a cancelled assignment are dropped, with the lists of facts that they
            // carry. The runner's later results would refer to those lists, so it must go too.
            if assignment.observed && assignment.cancelled.is_cancelled() {
                return runner.shut_down(self.scope);
            }
            self.idle.push(IdleRunner { key, run_ended: assignment.run_ended.clone(), runner });
        }
        if self.idle.len() > MAX_HOSTS {
            self.idle.remove(0).runner.shut_down(self.scope);
        }
    }

    /// Starts a runner. If that fails, it answers the assignment's demands with the reason.
    fn start(
        &self,
        assignment: &Assignment,
        id: ResourceId,
        digest: Option<Digest>,
    ) -> Option<ResourceRunner> {
        let read = self.dispatcher.read_resource(assignment.ticket, id);
        let progress = || AssignmentProgress::new(self.dispatcher, assignment);
        let resource = match block_on(assignment.cancelled.run_until_cancelled(read))? {
            Ok(resource) => resource,
            Err(error) => {
                progress().crashed(format!("its code could not be fetched: {error}"));
                return None;
            }
        };
        let refusal = match (digest, self.evaluator) {
            (Some(digest), _) => match Host::start(&resource, digest, assignment) {
                Ok(host) => return Some(ResourceRunner::Host(Box::new(host))),
                Err(StartError::Cancelled) => return None,
                Err(error) => error.to_string(),
            },
            (None, Some(evaluator)) => {
                match EvaluatorThread::start(evaluator.clone(), resource, assignment) {
                    Ok(thread) => return Some(ResourceRunner::Lucid(thread)),
                    Err(error) => format!("a worker cannot start an evaluation: {error}"),
                }
            }
            (None, None) => "a worker was started without the means to evaluate Lucid".into(),
        };
        progress().refuse(&refusal);
        None
    }
}
