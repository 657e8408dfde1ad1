//! What a generator does with its workers' reports.

use std::time::Duration;

use bytes::Bytes;
use tracing::warn;

use super::Generator;
use super::blame::Death;
use crate::agent::NodeId;
use crate::codec::{self, DecodeError};
use crate::dispatcher::links::Links;
use crate::dispatcher::stats::{Timeline, Work, WorkerStats};
use crate::wire::{BatchId, Order, Report, Segment};
use crate::{Computed, Outcome, Signature, Value};

/// Where and when some results were computed, on the generator's clock.
struct Stint {
    worker: NodeId,
    slot: u32,
    began: Duration,
    ended: Duration,
    /// How long the way to the worker takes.
    trip: Duration,
}

impl Generator {
    pub fn on_segment(
        &mut self,
        link: usize,
        from: NodeId,
        segment: Segment,
        bytes: Bytes,
        links: &mut Links,
    ) {
        let Some(peer) = self.peers.get_mut(&from) else { return };
        if peer.session.id != segment.session
            || !peer.session.on_segment(segment.offset, bytes, link, links)
        {
            return;
        }
        if peer.revive() {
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
                Report::Claim(batch) => self.on_claim(from, batch),
                Report::Start(batch) => self.on_start(from, batch, false, links),
                Report::Ask(batch) => self.on_start(from, batch, true, links),
                Report::Results { batch, slot, began, ended } => {
                    let trip = links.trip(peer.session.route);
                    let ahead = links.now.as_nanos() as i128 - ended.as_nanos() as i128;
                    let skew = *peer.skew.insert(peer.skew.map_or(ahead, |least| least.min(ahead)));
                    let here = |time: Duration| {
                        let nanos = u64::try_from(time.as_nanos() as i128 + skew).unwrap_or(0);
                        Duration::from_nanos(nanos).saturating_sub(trip)
                    };
                    let stint =
                        Stint { worker: from, slot, began: here(began), ended: here(ended), trip };
                    self.on_results(batch, codec::decode(&body)?, body.len(), &stint, links);
                }
                Report::HandBack { batch, only } => self.on_hand_back(from, batch, only),
                Report::Unreadable { batch, cause } => {
                    for signature in self.table.dissolve(batch).into_iter().flat_map(|(_, all)| all)
                    {
                        let cause = format!("worker {from} could not read the call: {cause}");
                        self.table.fail(signature, cause, String::new());
                    }
                }
                Report::Fetch(id) => {
                    let body = self.resources.get(&id).cloned().unwrap_or_default();
                    peer.session.tell(&Order::Resource(id), body, links);
                }
                Report::FetchPart(id) => {
                    let body = self.offers.get(id).unwrap_or_default();
                    peer.session.tell(&Order::Part(id), body, links);
                }
            }
        }
        Ok(())
    }

    /// The first worker to claim a batch holds it. Any other has a copy, and must drop it.
    fn on_claim(&mut self, worker: NodeId, id: BatchId) {
        match self.table.batches.get_mut(&id) {
            Some(batch) if batch.holder.is_none() => {
                batch.holder = Some(worker);
                let line = &mut self.lines[batch.line];
                line.horizon = line.horizon.max(id);
            }
            _ => self.table.unwanted.push((worker, id)),
        }
    }

    fn on_start(&mut self, worker: NodeId, id: BatchId, asked: bool, links: &mut Links) {
        let batch = self.table.batches.get_mut(&id).filter(|batch| batch.holder == Some(worker));
        let Some(batch) = batch else {
            return self.table.unwanted.extend(asked.then_some((worker, id)));
        };
        batch.started = true;
        if asked && let Some(peer) = self.peers.get_mut(&worker) {
            let batch = &self.table.batches[&id];
            let body = if batch.apart { self.table.encode(&batch.members) } else { Bytes::new() };
            peer.session.tell(&Order::Grant(id), body, links);
        }
    }

    fn on_hand_back(&mut self, worker: NodeId, id: BatchId, only: Option<Vec<Signature>>) {
        let batch = self.table.batches.get_mut(&id).filter(|batch| batch.holder == Some(worker));
        let Some(batch) = batch else { return };
        let demands = only.unwrap_or_else(|| batch.members.clone());
        batch.reported += demands.len();
        let (kind, suspicion) = (batch.kind, batch.suspicion);
        let demands = self.table.recall(id, demands);
        self.counts.handed_back += demands.len() as u64;
        let kind = &mut self.table.kinds[kind];
        match suspicion {
            Some(care) => kind.again.push_back((demands, care)),
            None => demands.into_iter().rev().for_each(|demand| kind.pending.push_front(demand)),
        }
    }

    /// The first result of a demand wins, whichever of its batches it comes from.
    fn on_results(
        &mut self,
        id: BatchId,
        results: Vec<Computed>,
        bytes: usize,
        stint: &Stint,
        links: &mut Links,
    ) {
        let count = results.len();
        let held =
            self.table.batches.get_mut(&id).filter(|batch| batch.holder == Some(stint.worker));
        let held = held.map(|batch| {
            batch.reported += count;
            (batch.kind, batch.members.len())
        });
        // The calls ran one after the other, and the last has just ended.
        let computing: Duration = results.iter().map(|result| result.computing).sum();
        let mut clock = stint.ended.saturating_sub(computing).max(stint.began);
        let mut work = Work::default();
        let mut answered_kind = None;
        for mut result in results {
            self.table.keep_news(&mut result);
            // The code may load on all the others.
            if let Outcome::Unusable(message) = &mut result.outcome
                && let Some(peer) = self
                    .peers
                    .get(&stint.worker)
                    .filter(|peer| peer.status.pid != std::process::id())
            {
                *message =
                    format!("{}\nthis happened on {}", message.trim_end(), peer.status.name());
            }
            let (signature, computing) = (result.signature, result.computing);
            let started = clock;
            clock += computing;
            let failed = match &result.outcome {
                Outcome::Crashed(how) => {
                    if let Some((kind, company)) = held {
                        let suspects = self.table.recall(id, vec![signature]);
                        self.try_again(kind, suspects, company, Death::Host, how, &result.printed);
                    }
                    continue;
                }
                Outcome::Returned(value) | Outcome::Recovered(value) => {
                    matches!(value, Value::Error(_))
                }
                Outcome::Unusable(_) => true,
            };
            let Some((kind, written, record)) = self.table.answer(result) else { continue };
            self.blame.acquit(record);
            answered_kind = Some(kind);
            let elsewhere = (links.now - written).saturating_sub(computing);
            let travelling = (links.now.saturating_sub(stint.ended) + stint.trip).min(elsewhere);
            work.add(&Work {
                computed: 1,
                failed: failed.into(),
                waiting_seconds: (elsewhere - travelling).as_secs_f64(),
                travelling_seconds: travelling.as_secs_f64(),
                computing_seconds: computing.as_secs_f64(),
            });
            if self.settings.trace {
                let timeline = Timeline {
                    signature,
                    procedure: self.table.kinds[kind].procedure.clone(),
                    worker: stint.worker,
                    slot: stint.slot,
                    written,
                    started,
                    finished: clock,
                    received: links.now,
                };
                self.trace(timeline, links);
            }
        }
        if let (Some(kind), Some(peer)) = (answered_kind, self.peers.get(&stint.worker)) {
            let kind = &mut self.table.kinds[kind];
            kind.pace.on_results(count, computing, bytes);
            kind.work.add(&work);
            let stats = self.workers.entry(stint.worker).or_insert_with(|| WorkerStats {
                id: stint.worker,
                host: peer.status.host.clone(),
                pid: peer.status.pid,
                work: Work::default(),
            });
            stats.work.add(&work);
        }
    }

    /// Keeps a timeline, moved so that the error in the estimate of the worker's clock puts nothing
    /// out of order.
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
