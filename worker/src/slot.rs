//! One slot. It computes assignments one at a time, each on the host or evaluator for its run and
//! resource.

use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Instant;

use dmf_core::dispatch::Assignment;
use dmf_core::{Code, DemandSource, Digest, ResourceId};
use futures::executor::block_on;
use futures::future::{self, Either};

use crate::host::{Host, Placement, StartError};
use crate::intension::{Evaluator, EvaluatorThread};
use crate::progress::AssignmentProgress;
use crate::runners::{GpuRunners, IdleRunners, ResourceRunner};
use crate::{RustProcedures, builtin, check, fused, rust};

/// Computes demands until the dispatcher has no more, and returns when its hosts are gone.
pub fn serve(
    dispatcher: &dyn DemandSource,
    procedures: &RustProcedures,
    evaluator: Option<&Arc<dyn Evaluator>>,
    gpu_runners: &GpuRunners,
) {
    thread::scope(|scope| {
        let idle = IdleRunners::new(gpu_runners, scope);
        let mut slot = Slot { dispatcher, procedures, evaluator, scope, idle };
        while let Some(assignment) = slot.next_assignment() {
            slot.compute(dispatcher, &assignment);
        }
        slot.idle.shut_down_all();
    });
}

struct Slot<'scope, 'env> {
    dispatcher: &'env dyn DemandSource,
    procedures: &'env RustProcedures,
    evaluator: Option<&'env Arc<dyn Evaluator>>,
    scope: &'scope Scope<'scope, 'env>,
    idle: IdleRunners<'scope, 'env>,
}

impl Slot<'_, '_> {
    /// Waits for work, and meanwhile shuts down the runners of runs that end.
    fn next_assignment(&mut self) -> Option<Assignment> {
        let ended = pin!(self.idle.shut_down_ended());
        match block_on(future::select(ended, self.dispatcher.read_demands())) {
            Either::Right((assignment, _)) => assignment,
        }
    }

    /// Computes an assignment, and answers it to `source`.
    fn compute(&mut self, source: &dyn DemandSource, assignment: &Assignment) {
        let Some(first) = assignment.demands.first() else { return };
        if assignment.cancelled.is_cancelled() {
            return;
        }
        let progress = || AssignmentProgress::new(source, assignment);
        match first.procedure.code {
            Code::BuiltIn => builtin::compute(progress()),
            Code::Rust { .. } => rust::compute(self.procedures, progress()),
            Code::Hosted { resource, digest, .. } => {
                self.run(source, assignment, resource, Some(digest))
            }
            Code::Intensional { resource, .. } => self.run(source, assignment, resource, None),
            Code::Check(_) => self.check(assignment),
            Code::Fused(ref calls) => {
                fused::compute(source, assignment, calls, |source, it| self.compute(source, it));
            }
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
    fn run(
        &mut self,
        source: &dyn DemandSource,
        assignment: &Assignment,
        resource: ResourceId,
        digest: Option<Digest>,
    ) {
        let cell = self.idle.cell(assignment, resource);
        let mut kept = cell.lock();
        // A host that died while idle is replaced, which counts as no demand's crash.
        kept.take_if(ResourceRunner::has_died);
        let alive = kept.take();
        let Some(runner) = alive.or_else(|| self.start(source, assignment, resource, digest))
        else {
            return;
        };
        if let Some(runner) = runner.compute(AssignmentProgress::new(source, assignment)) {
            // The results of a cancelled assignment are dropped, with the lists of facts that they
            // carry. The runner's later results would refer to those lists, so it must go too.
            if assignment.observed && assignment.cancelled.is_cancelled() {
                return runner.shut_down(self.scope);
            }
            *kept = Some(runner);
        }
    }

    /// Starts a runner. If that fails, it answers the assignment's demands with the reason.
    fn start(
        &self,
        source: &dyn DemandSource,
        assignment: &Assignment,
        id: ResourceId,
        digest: Option<Digest>,
    ) -> Option<ResourceRunner> {
        let read = self.dispatcher.read_resource(assignment.ticket, id);
        let progress = || AssignmentProgress::new(source, assignment);
        let resource = match block_on(assignment.cancelled.run_until_cancelled(read))? {
            Ok(resource) => resource,
            Err(error) => {
                progress().crashed(format!("its code could not be fetched: {error}"));
                return None;
            }
        };
        let refusal = match (digest, self.evaluator) {
            (Some(digest), _) => {
                match Host::start(&resource, digest, assignment, Placement::Background) {
                    Ok(host) => return Some(ResourceRunner::Host(Box::new(host))),
                    Err(StartError::Cancelled) => return None,
                    Err(error) => error.to_string(),
                }
            }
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
