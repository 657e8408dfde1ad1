//! One slot: it computes assignments one at a time, and keeps a host for each run and resource.

use std::sync::Arc;
use std::thread::{self, Scope};
use std::time::Instant;

use dmf_core::dispatch::Assignment;
use dmf_core::{Code, DemandSource, Digest, Outcome, ResourceId};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::{self, Either};
use tokio_util::sync::CancellationToken;

use crate::host::{Host, StartError};
use crate::intension::{Evaluation, Evaluator};
use crate::progress::Progress;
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
        slot.idle.into_iter().for_each(|kept| kept.retire(scope));
    });
}

struct Slot<'scope, 'env> {
    dispatcher: &'env dyn DemandSource,
    procedures: &'env RustProcedures,
    evaluator: Option<&'env Arc<dyn Evaluator>>,
    scope: &'scope Scope<'scope, 'env>,
    /// The most recently used is last.
    idle: Vec<Kept>,
}

/// A delegate between assignments.
struct Kept {
    key: (u128, ResourceId),
    run_ended: CancellationToken,
    delegate: Delegate,
}

/// What computes the demands that name a resource.
enum Delegate {
    Host(Box<Host>),
    Lucid(Evaluation),
}

impl Delegate {
    fn if_alive(self) -> Option<Self> {
        match self {
            Self::Host(host) => host.if_alive().map(Box::new).map(Self::Host),
            lucid => Some(lucid),
        }
    }

    fn compute(self, progress: Progress<'_>) -> Option<Self> {
        match self {
            Self::Host(host) => host.compute(progress).map(Box::new).map(Self::Host),
            Self::Lucid(evaluation) => evaluation.compute(progress).map(Self::Lucid),
        }
    }

    fn retire(self) {
        match self {
            Self::Host(host) => host.retire(),
            Self::Lucid(evaluation) => evaluation.retire(),
        }
    }
}

impl Kept {
    /// A host may take a moment to exit, which the slot's next demand should not wait for.
    fn retire<'scope>(self, scope: &'scope Scope<'scope, '_>) {
        // Without a thread the host is dropped, which kills it.
        let _ = thread::Builder::new().spawn_scoped(scope, || self.delegate.retire());
    }
}

impl Slot<'_, '_> {
    /// Waits for work, retiring the hosts of runs that end meanwhile.
    fn next_assignment(&mut self) -> Option<Assignment> {
        let mut read = self.dispatcher.read_demands();
        loop {
            if self.idle.is_empty() {
                return block_on(read);
            }
            let ends = self.idle.iter().map(|kept| kept.run_ended.cancelled().boxed());
            let ended = match block_on(future::select(future::select_all(ends), &mut read)) {
                Either::Left((((), index, _), _)) => index,
                Either::Right((assignment, _)) => return assignment,
            };
            self.idle.remove(ended).retire(self.scope);
        }
    }

    fn compute(&mut self, assignment: &Assignment) {
        let Some(first) = assignment.demands.first() else { return };
        if assignment.cancelled.is_cancelled() {
            return;
        }
        match first.procedure.code {
            Code::BuiltIn => builtin::compute(Progress::new(self.dispatcher, assignment)),
            Code::Rust { .. } => {
                rust::compute(self.procedures, Progress::new(self.dispatcher, assignment));
            }
            Code::Hosted { resource, digest, .. } => {
                self.delegate(assignment, resource, Some(digest))
            }
            Code::Intensional { resource, .. } => self.delegate(assignment, resource, None),
            Code::Check(_) => self.check(assignment),
        }
    }

    fn check(&self, assignment: &Assignment) {
        let mut progress = Progress::new(self.dispatcher, assignment);
        let fetch = |id| {
            let read = self.dispatcher.read_resource(assignment.ticket, id);
            block_on(assignment.cancelled.run_until_cancelled(read))?.ok()
        };
        for demand in &assignment.demands {
            let outcome = check::answer(&demand.arguments, fetch);
            let took = progress.lap(Instant::now());
            progress.answer(outcome, String::new(), took);
        }
    }

    /// `digest` is that of the code for a host. An intensional demand has none.
    fn delegate(&mut self, assignment: &Assignment, resource: ResourceId, digest: Option<Digest>) {
        let key = (assignment.run, resource);
        let found = self.idle.iter().position(|kept| kept.key == key);
        // A host that died while idle is replaced, and no demand is blamed for it.
        let alive = found.and_then(|index| self.idle.remove(index).delegate.if_alive());
        let Some(delegate) = alive.or_else(|| self.start(assignment, resource, digest)) else {
            return;
        };
        if let Some(delegate) = delegate.compute(Progress::new(self.dispatcher, assignment)) {
            let kept = Kept { key, run_ended: assignment.run_ended.clone(), delegate };
            // The results of a cancelled assignment are dropped, with lists of facts that the
            // delegate's later results would refer to.
            if assignment.observed && assignment.cancelled.is_cancelled() {
                return kept.retire(self.scope);
            }
            self.idle.push(kept);
        }
        if self.idle.len() > MAX_HOSTS {
            self.idle.remove(0).retire(self.scope);
        }
    }

    /// Starts a delegate, or else settles the assignment.
    fn start(
        &self,
        assignment: &Assignment,
        id: ResourceId,
        digest: Option<Digest>,
    ) -> Option<Delegate> {
        let read = self.dispatcher.read_resource(assignment.ticket, id);
        let progress = || Progress::new(self.dispatcher, assignment);
        let resource = match block_on(assignment.cancelled.run_until_cancelled(read))? {
            Ok(resource) => resource,
            Err(error) => {
                let cause = format!("its code could not be fetched: {error}");
                progress().fail(Outcome::Crashed(cause), String::new());
                return None;
            }
        };
        let refusal = match (digest, self.evaluator) {
            (Some(digest), _) => match Host::start(&resource, digest, assignment) {
                Ok(host) => return Some(Delegate::Host(Box::new(host))),
                Err(StartError::Cancelled) => return None,
                Err(error) => error.to_string(),
            },
            (None, Some(evaluator)) => {
                match Evaluation::start(evaluator.clone(), resource, assignment) {
                    Ok(evaluation) => return Some(Delegate::Lucid(evaluation)),
                    Err(error) => format!("a worker cannot start an evaluation: {error}"),
                }
            }
            (None, None) => "a worker was started without the means to evaluate Lucid".into(),
        };
        progress().refuse(&refusal);
        None
    }
}
