//! One slot: it computes assignments one at a time, and keeps a host for each run and resource.

use std::thread::{self, Scope};

use dmf_core::dispatch::Assignment;
use dmf_core::{Code, IDemandDispatcher, Outcome, ResourceId};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::{self, Either};
use tokio_util::sync::CancellationToken;

use crate::host::{Host, StartError};
use crate::progress::Progress;
use crate::{RustProcedures, builtin, rust};

/// Past this many hosts, a slot ends the one that it used longest ago.
const MAX_HOSTS: usize = 16;

/// Computes demands until the dispatcher has no more, and returns when its hosts are gone.
pub fn serve(dispatcher: &dyn IDemandDispatcher, procedures: &RustProcedures) {
    thread::scope(|scope| {
        let mut slot = Slot { dispatcher, procedures, scope, idle: Vec::new() };
        while let Some(assignment) = slot.next_assignment() {
            slot.compute(&assignment);
        }
        slot.idle.into_iter().for_each(|kept| kept.retire(scope));
    });
}

struct Slot<'scope, 'env> {
    dispatcher: &'env dyn IDemandDispatcher,
    procedures: &'env RustProcedures,
    scope: &'scope Scope<'scope, 'env>,
    /// The most recently used is last.
    idle: Vec<Kept>,
}

/// A host between assignments.
struct Kept {
    key: (u128, ResourceId),
    run_ended: CancellationToken,
    host: Host,
}

impl Kept {
    /// A host may take a moment to exit, which the slot's next demand should not wait for.
    fn retire<'scope>(self, scope: &'scope Scope<'scope, '_>) {
        // Without a thread the host is dropped, which kills it.
        let _ = thread::Builder::new().spawn_scoped(scope, || self.host.retire());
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
            Code::Hosted { resource, .. } => self.delegate(assignment, resource),
        }
    }

    fn delegate(&mut self, assignment: &Assignment, resource: ResourceId) {
        let key = (assignment.run, resource);
        let found = self.idle.iter().position(|kept| kept.key == key);
        // A host that died while idle is replaced, and no demand is blamed for it.
        let alive = found.and_then(|index| self.idle.remove(index).host.if_alive());
        let Some(host) = alive.or_else(|| self.start(assignment, resource)) else {
            return;
        };
        if let Some(host) = host.compute(Progress::new(self.dispatcher, assignment)) {
            self.idle.push(Kept { key, run_ended: assignment.run_ended.clone(), host });
        }
        if self.idle.len() > MAX_HOSTS {
            self.idle.remove(0).retire(self.scope);
        }
    }

    /// Starts a host, or else settles the assignment.
    fn start(&self, assignment: &Assignment, id: ResourceId) -> Option<Host> {
        let read = self.dispatcher.read_resource(assignment.ticket, id);
        let fetched = block_on(assignment.cancelled.run_until_cancelled(read))?;
        let progress = || Progress::new(self.dispatcher, assignment);
        match fetched.map(|resource| Host::start(&resource, &assignment.cancelled)) {
            Ok(Ok(host)) => return Some(host),
            Ok(Err(StartError::Cancelled)) => {}
            Ok(Err(error)) => progress().refuse(&error.to_string()),
            Err(error) => {
                let cause = format!("its code could not be fetched: {error}");
                progress().fail(Outcome::Crashed(cause), String::new());
            }
        }
        None
    }
}
