//! Sends again what is lost, and only that.
//!
//! A batch is lost when its holder has died, or when it has left its queue and every live worker
//! has since said all that it holds, without naming it. How long it has taken never counts.

use std::collections::BTreeMap;

use super::Generator;
use super::blame::{Death, Verdict};
use crate::Signature;
use crate::agent::NodeId;
use crate::dispatcher::links::Links;
use crate::wire::{BatchId, Care};

/// The rounds that a delivery gets to reach its worker.
const IN_TRANSIT: u64 = 2;

impl Generator {
    /// The broker has said that the first `left` frames of a queue are no longer in it.
    pub fn on_declared(&mut self, link: usize, lane: u16, left: u64) {
        for batch in self.table.batches.values_mut() {
            let line = &self.lines[batch.line];
            if (line.link, line.lane) == (link, lane) && !line.stranded {
                let missing = batch.holder.is_none() && batch.position <= left;
                batch.missing = missing.then(|| batch.missing.unwrap_or(self.round));
            }
        }
    }

    pub(super) fn resend_the_missing(&mut self, links: &Links) {
        for line in 0..self.lines.len() {
            self.lines[line].stranded = self.is_stranded(&self.lines[line], links);
        }
        let synced = self.synced();
        let mut lost = Vec::new();
        for (id, batch) in self.table.batches.iter_mut().filter(|(_, batch)| batch.holder.is_none())
        {
            if self.lines[batch.line].stranded {
                batch.missing.get_or_insert(self.round);
            }
            if batch.missing.is_some_and(|since| since + IN_TRANSIT <= synced) {
                lost.push(*id);
            }
        }
        lost.sort_unstable();
        lost.into_iter().for_each(|id| self.resend(id));
    }

    /// It may have killed a worker before that could tell, so the next must ask first.
    fn resend(&mut self, id: BatchId) {
        let batch = &self.table.batches[&id];
        let care = batch.suspicion.unwrap_or(Care::Ask);
        let line = &mut self.lines[batch.line];
        line.horizon = line.horizon.max(id);
        if let Some((kind, demands)) = self.table.dissolve(id) {
            self.counts.resent += demands.len() as u64;
            self.table.kinds[kind].again.push_back((demands, care));
        }
    }

    /// Takes back all that a worker holds, and returns how many demands that is. If the worker is
    /// named, it has died, and what it had started is under suspicion.
    pub(super) fn reclaim(&mut self, worker: NodeId, died: Option<&str>) -> usize {
        let held = self.table.batches.iter().filter(|(_, batch)| batch.holder == Some(worker));
        let held: BTreeMap<_, _> = held.map(|(id, batch)| (*id, batch.open)).collect();
        let death = died.map(|name| (self.blame.open_case(), format!("{name} died")));
        for &id in held.keys() {
            let batch = &self.table.batches[&id];
            if let Some(peer) = self.peers.get_mut(&worker) {
                peer.abandoned.push((id, batch.members.clone()));
            }
            match &death {
                Some((death, how)) if batch.started => {
                    let company = batch.members.len();
                    if let Some((kind, suspects)) = self.table.dissolve(id) {
                        self.try_again(kind, suspects, company, *death, how, "");
                    }
                }
                _ => self.resend(id),
            }
        }
        held.values().sum()
    }

    /// Gives pending demands that met a death another try, or their error.
    pub(super) fn try_again(
        &mut self,
        kind: usize,
        suspects: Vec<Signature>,
        company: usize,
        death: Death,
        how: &str,
        printed: &str,
    ) {
        let mut group = Vec::new();
        for signature in suspects {
            let Some(entry) = self.table.entries.get_mut(&signature) else { continue };
            let verdict = self.blame.judge(&mut entry.record, death, company);
            let kind = &mut self.table.kinds[kind];
            match verdict {
                Verdict::Retry(care, size) => {
                    kind.retries += 1;
                    if size == 1 {
                        kind.again.push_back((vec![signature], care));
                    } else {
                        group.push(signature);
                        if group.len() == size {
                            kind.again.push_back((std::mem::take(&mut group), care));
                        }
                    }
                }
                Verdict::Guilty => {
                    let cause = super::crash_message(&kind.procedure.name, entry.record.tries, how);
                    self.table.fail(signature, cause, printed.into());
                }
            }
        }
        self.table.kinds[kind].again.push_back((group, Care::Ask));
    }

    /// Stops the work of workers that came back from the dead, once others have done it.
    pub(super) fn cancel_the_overtaken(&mut self) {
        for (worker, peer) in &mut self.peers {
            peer.abandoned.retain(|(id, members)| {
                let wanted = members.iter().any(|member| self.table.is_unanswered(member));
                self.table.unwanted.extend((!wanted).then_some((*worker, *id)));
                wanted
            });
        }
    }
}
