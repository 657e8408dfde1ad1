//! Sends lost batches again.
//!
//! A batch is lost when the worker that holds it has died, or when it has left its queue and every
//! live worker has since reported its claims without naming it. How long it has taken never counts.

use std::collections::BTreeMap;

use super::retries::{Crash, RetryDecision};
use super::state::GeneratorRole;
use crate::Signature;
use crate::agent::NodeId;
use crate::dispatcher::links::Links;
use crate::wire::{BatchId, StartRule};

/// The rounds that a delivery gets to reach its worker, and the further rounds that it gets if it
/// was sent behind as many bytes as its queue's pacer allows.
const IN_TRANSIT: u64 = 2;
const BEHIND_DATA: usize = 8;

/// The error for a demand whose host or worker crashed on every try.
pub fn crash_message(procedure: &str, tries: u32, how: &str) -> String {
    match tries {
        1 => format!("{procedure} crashed on its only try: {how}"),
        _ => format!("{procedure} crashed on each of {tries} tries: {how}"),
    }
}

impl GeneratorRole {
    pub(super) fn resend_missing_batches(&mut self, links: &Links) {
        for queue in 0..self.queues.len() {
            self.queues[queue].stranded = self.is_stranded(&self.queues[queue], links);
        }
        let synced = self.synced();
        let mut lost = Vec::new();
        let unclaimed = self.table.batches.iter_mut().filter(|(_, batch)| batch.holder.is_none());
        for (id, batch) in unclaimed {
            if self.queues[batch.queue].stranded {
                batch.missing.get_or_insert(self.round);
            }
            let limit = self.queues[batch.queue].pacer.limit();
            let behind = (BEHIND_DATA * batch.departure.unconfirmed.min(limit) / limit) as u64;
            if batch.missing.is_some_and(|since| since + IN_TRANSIT + behind <= synced) {
                lost.push(*id);
            }
        }
        lost.sort_unstable();
        lost.into_iter().for_each(|id| self.resend(id));
    }

    /// Sends a batch again. It may have killed a worker before that worker could report starting
    /// it, so the next worker must ask first.
    fn resend(&mut self, id: BatchId) {
        let batch = &self.table.batches[&id];
        let rule = batch.retry_rule.unwrap_or(StartRule::Ask);
        let queue = &mut self.queues[batch.queue];
        queue.last_taken = queue.last_taken.max(id);
        if let Some((group, demands)) = self.table.recall_batch(id) {
            self.counts.resent += demands.len() as u64;
            self.table.groups[group].resends.push_back((demands, rule));
        }
    }

    /// Takes back a worker's batches, and returns how many demands they have. `died` is the name of
    /// the worker if it has crashed, which makes suspects of the demands that it had started.
    pub(super) fn reclaim(&mut self, worker: NodeId, died: Option<&str>) -> usize {
        let held = self.table.batches.iter().filter(|(_, batch)| batch.holder == Some(worker));
        let held: BTreeMap<_, _> = held.map(|(id, batch)| (*id, batch.open)).collect();
        let crash = died.map(|name| (self.retry_policy.new_worker_crash(), format!("{name} died")));
        for &id in held.keys() {
            let batch = &self.table.batches[&id];
            match self.peers.get_mut(&worker) {
                Some(peer) if batch.started => peer.abandoned.push((id, batch.members.clone())),
                // Should the worker return, it is told at once not to start the batch.
                _ => self.table.unwanted.push((worker, id)),
            }
            match &crash {
                Some((crash, how)) if batch.started => {
                    let batch_size = batch.members.len();
                    if let Some((group, suspects)) = self.table.recall_batch(id) {
                        self.try_again(group, suspects, batch_size, *crash, how);
                    }
                }
                _ => self.resend(id),
            }
        }
        held.values().sum()
    }

    /// Gives each suspect of a crash another try, or else its error. They must be pending.
    pub(super) fn try_again(
        &mut self,
        index: usize,
        suspects: Vec<Signature>,
        batch_size: usize,
        crash: Crash,
        how: &str,
    ) {
        let mut together = Vec::new();
        for signature in suspects {
            let Some(entry) = self.table.entries.get_mut(&signature) else { continue };
            let group = &mut self.table.groups[index];
            match self.retry_policy.on_crash(&mut entry.history, crash, batch_size) {
                RetryDecision::Retry(rule, size) => {
                    group.retries += 1;
                    if size == 1 {
                        group.resends.push_back((vec![signature], rule));
                    } else {
                        together.push(signature);
                        if together.len() == size {
                            group.resends.push_back((std::mem::take(&mut together), rule));
                        }
                    }
                }
                RetryDecision::Fail => {
                    // Any call of a fused demand may have killed its worker.
                    let procedure = &group.procedure;
                    let name =
                        if crash == Crash::Host { &procedure.name } else { &procedure.names() };
                    let cause = crash_message(name, entry.history.tries, how);
                    self.table.fail(signature, cause);
                    self.blame_program_for_crashes(index);
                }
            }
        }
        self.table.groups[index].resends.push_back((together, StartRule::Ask));
    }

    /// Cancels the batches of workers that were presumed dead, once others have computed them.
    pub(super) fn cancel_duplicate_work(&mut self) {
        for (worker, peer) in &mut self.peers {
            peer.abandoned.retain(|(id, members)| {
                let wanted = members.iter().any(|member| self.table.is_unanswered(member));
                self.table.unwanted.extend((!wanted).then_some((*worker, *id)));
                wanted
            });
        }
    }
}
