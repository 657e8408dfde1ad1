//! What a generator does with its workers' reports.

use std::mem;
use std::time::Duration;

use bytes::Bytes;
use tracing::warn;

use super::fused::split_timeline;
use super::retries::Crash;
use super::state::{GeneratorRole, WorkerPeer};
use crate::agent::NodeId;
use crate::codec::{self, DecodeError};
use crate::dispatcher::links::Links;
use crate::dispatcher::stats::{Timeline, Work, WorkerStats};
use crate::wire::{BatchId, RunOrder, WorkerReport};
use crate::{Computed, Outcome, Signature, Value};

/// Where and when some results were computed, on the generator's clock.
struct Execution {
    worker: NodeId,
    slot: u32,
    began: Duration,
    ended: Duration,
    /// How long a frame takes to reach the worker.
    latency: Duration,
}

impl GeneratorRole {
    /// Handles the reports that a new segment from a worker has completed.
    pub(super) fn on_reports(&mut self, from: NodeId, links: &mut Links) {
        if self.peers.get_mut(&from).is_some_and(WorkerPeer::on_sign_of_life) {
            self.on_fleet_change(links);
        }
        if let Err(error) = self.read_reports(from, links) {
            warn!("worker {from} sent a report that makes no sense ({error})");
            self.peers.remove(&from);
            self.reclaim(from, Some(&format!("the session with worker {from}")));
            self.on_fleet_change(links);
        }
        self.after_change(links);
    }

    fn read_reports(&mut self, from: NodeId, links: &mut Links) -> Result<(), DecodeError> {
        while let Some(peer) = self.peers.get_mut(&from)
            && let Some((report, body)) = peer.session.read()?
        {
            match report {
                WorkerReport::Claim(batch) => self.on_claim(from, batch, links),
                WorkerReport::Reserve(batch) => self.grant(from, batch, links),
                WorkerReport::Start(batch) => self.on_start(from, batch),
                WorkerReport::Ask(batch) => {
                    self.on_start(from, batch);
                    self.grant(from, batch, links);
                }
                WorkerReport::Printed { demand, fused_call } => {
                    self.on_printed(demand, fused_call, &String::from_utf8_lossy(&body))
                }
                WorkerReport::Results { batch, slot, began, ended } => {
                    let latency = links.latency(peer.session.route);
                    let ahead = links.now.as_nanos() as i128 - ended.as_nanos() as i128;
                    let skew = *peer.skew.insert(peer.skew.map_or(ahead, |least| least.min(ahead)));
                    let [began, ended] = [began, ended].map(|time| {
                        let nanos = u64::try_from(time.as_nanos() as i128 + skew).unwrap_or(0);
                        Duration::from_nanos(nanos).saturating_sub(latency)
                    });
                    let execution = Execution { worker: from, slot, began, ended, latency };
                    let (results, in_files) = codec::decode_by_reference(&body)?;
                    if in_files > 0 {
                        peer.session.write_urgent(&RunOrder::FilesOpened, Bytes::new(), links);
                    }
                    self.on_results(batch, results, body.len() + in_files, &execution, links);
                }
                WorkerReport::HandBack { batch, only } => self.on_hand_back(from, batch, only),
                WorkerReport::Unreadable { batch, cause } => {
                    let cause = format!("worker {from} could not read the call: {cause}");
                    for signature in self.table.recall_batch(batch).unwrap_or_default().1 {
                        self.table.fail(signature, cause.clone());
                    }
                }
                WorkerReport::Fetch(id) => {
                    let body = self.resources.get(&id).cloned().unwrap_or_default();
                    peer.session.write_urgent(&RunOrder::Resource(id), body, links);
                }
                WorkerReport::FetchPart(id) | WorkerReport::FetchPartByReference(id) => {
                    let by_reference = report == WorkerReport::FetchPartByReference(id);
                    let body = self.offers.get(id, by_reference).unwrap_or_default();
                    peer.session.write_urgent(&RunOrder::Part(id), body, links);
                }
            }
        }
        Ok(())
    }

    /// The first worker to claim a batch holds it. Any other has a copy, and must drop it.
    fn on_claim(&mut self, worker: NodeId, id: BatchId, links: &Links) {
        match self.table.batches.get_mut(&id) {
            Some(batch) if batch.holder.is_none() => {
                batch.holder = Some(worker);
                let queue = &mut self.queues[batch.queue];
                queue.last_taken = queue.last_taken.max(id);
                let load = &mut self.table.queue_loads[batch.queue];
                if batch.end > load.confirmed_bytes {
                    load.confirmed_bytes = batch.end;
                    queue.pacer.on_confirmed(batch.departure, links.now, self.round_trip);
                }
            }
            _ => self.table.unwanted.push((worker, id)),
        }
    }

    fn on_start(&mut self, worker: NodeId, id: BatchId) {
        if let Some(batch) = self.table.held_by(worker, id) {
            batch.started = true;
        }
    }

    fn grant(&mut self, worker: NodeId, id: BatchId, links: &mut Links) {
        if self.table.held_by(worker, id).is_none() {
            self.table.unwanted.push((worker, id));
        } else if let Some(peer) = self.peers.get_mut(&worker) {
            let batch = &self.table.batches[&id];
            let body = if batch.travels_with_grant {
                self.table.encode(&batch.members)
            } else {
                Bytes::new()
            };
            peer.session.write_urgent(&RunOrder::Grant(id), body, links);
        }
    }

    fn on_hand_back(&mut self, worker: NodeId, id: BatchId, only: Option<Vec<Signature>>) {
        let Some(batch) = self.table.held_by(worker, id) else { return };
        let demands = only.unwrap_or_else(|| batch.members.clone());
        batch.reported += demands.len();
        let (group, retry_rule) = (batch.group, batch.retry_rule);
        let demands = self.table.recall(id, demands);
        self.counts.handed_back += demands.len() as u64;
        let group = &mut self.table.groups[group];
        match retry_rule {
            Some(rule) => group.resends.push_back((demands, rule)),
            None => demands.into_iter().rev().for_each(|demand| group.pending.push_front(demand)),
        }
    }

    /// Records results. A demand's first result counts, whichever of its batches that comes from.
    fn on_results(
        &mut self,
        id: BatchId,
        results: Vec<Computed>,
        bytes: usize,
        execution: &Execution,
        links: &mut Links,
    ) {
        let count = results.len();
        let held = self.table.held_by(execution.worker, id).map(|batch| {
            batch.reported += count;
            (batch.group, batch.members.len())
        });
        // The calls ran one after the other, and the last has just ended.
        let computing: Duration = results.iter().map(|result| result.computing).sum();
        let mut clock = execution.ended.saturating_sub(computing).max(execution.began);
        let mut work = Work::default();
        let mut answered_group = None;
        for mut result in results {
            self.table.keep_news(&mut result);
            let (signature, computing) = (result.signature, result.computing);
            let started = clock;
            clock += computing;
            self.on_printed(signature, None, &mem::take(&mut result.printed));
            self.on_call_ended(signature);
            let calls = self.review_calls(&mut result, links);
            let failed = matches!(result.outcome.value(), None | Some(Value::Error(_)));
            if failed {
                let Some(last) = self.on_failure(result, execution.worker, id, held, links) else {
                    continue;
                };
                result = last;
            }
            let Some((group, written, history)) = self.table.answer(result) else { continue };
            self.retry_policy.on_success(history);
            self.on_answered(group, signature, history.tries > 0 && !failed);
            answered_group = Some(group);
            let elsewhere = (links.now - written).saturating_sub(computing);
            let travelling =
                (links.now.saturating_sub(execution.ended) + execution.latency).min(elsewhere);
            let demand = Work {
                computed: 1,
                failed: failed.into(),
                waiting_seconds: (elsewhere - travelling).as_secs_f64(),
                travelling_seconds: travelling.as_secs_f64(),
                computing_seconds: computing.as_secs_f64(),
            };
            work.add(&self.count_calls(group, &calls, demand));
            if self.settings.trace {
                let timeline = Timeline {
                    signature,
                    procedure: self.table.groups[group].procedure.clone(),
                    worker: execution.worker,
                    slot: execution.slot,
                    written,
                    started,
                    finished: clock,
                    received: links.now,
                };
                split_timeline(timeline, &calls).into_iter().for_each(|it| self.trace(it, links));
            }
        }
        if let (Some(group), Some(peer)) = (answered_group, self.peers.get(&execution.worker)) {
            if work.failed < work.computed {
                self.table.groups[group].health.completed_on.insert(execution.worker);
            }
            let group = &mut self.table.groups[group];
            group.sizer.on_results(count, computing, bytes);
            group.work.add(&work);
            let stats = self.workers.entry(execution.worker).or_insert_with(|| WorkerStats {
                id: execution.worker,
                host: peer.status.host.clone(),
                pid: peer.status.pid,
                work: Work::default(),
            });
            stats.work.add(&work);
        }
    }

    /// Returns a failed result if it is its demand's answer, or else arranges another try. `held` has
    /// the group and size of the batch, unless that has been taken back from the worker.
    fn on_failure(
        &mut self,
        result: Computed,
        worker: NodeId,
        id: BatchId,
        held: Option<(usize, usize)>,
        links: &mut Links,
    ) -> Option<Computed> {
        // A demand that was taken back has another try under way, which may do better.
        let (group, size) = held?;
        if let Outcome::Crashed(how) = &result.outcome {
            let suspects = self.table.recall(id, vec![result.signature]);
            self.on_host_crash(group, worker, how, links);
            self.try_again(group, suspects, size, Crash::Host, how);
            return None;
        }
        let result = self.hold_if_suspect(result, worker, (id, group), links)?;
        self.delay_if_failed(result, (id, group), links)
    }

    /// Records a timeline. The worker's clock is only estimated, so the times are first moved to
    /// lie between the demand's writing and its result, and after the slot's previous demand.
    fn trace(&mut self, mut timeline: Timeline, links: &mut Links) {
        let Some(peer) = self.peers.get_mut(&timeline.worker) else { return };
        let slot = timeline.slot as usize;
        peer.slot_clocks.resize(peer.slot_clocks.len().max(slot + 1), Duration::ZERO);
        let computing = timeline.finished - timeline.started;
        let earliest = timeline.written.max(peer.slot_clocks[slot]);
        timeline.started = timeline.started.max(earliest).min(timeline.received);
        timeline.finished = (timeline.started + computing).min(timeline.received);
        peer.slot_clocks[slot] = timeline.finished;
        self.timelines.push(timeline);
        links.wake.watchers = true;
    }
}
