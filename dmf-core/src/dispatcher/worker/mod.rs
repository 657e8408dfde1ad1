//! The worker's side: it takes batches from the queues of the runs that it can serve, and keeps
//! their results until their generators have them.

mod kept;
mod resources;
mod run;
mod slots;
mod tap;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tracing::{info, warn};

use self::kept::{Cell, Kept};
use self::resources::Cache;
use self::run::{Piece, Run};
use self::slots::Task;
pub use self::slots::Turn;
use self::tap::Tap;

use super::links::Links;
use super::parts::Hole;
use super::session::Session;
use super::settings::WorkerSettings;
use super::status::WorkerStatus;
use crate::ResourceId;
use crate::agent::{Address, NodeId, QueueId, Receipt};
use crate::codec::DecodeError;
use crate::dispatch::Ticket;
use crate::wire::{
    Announcement, Label, Message, Order, Report, RunPulse, Segment, SystemDemand, Tally,
};

/// The most slots that a worker can be resized to.
pub const MAX_SLOTS: usize = 4096;

pub struct Worker {
    status: WorkerStatus,
    is_private: bool,
    runs: BTreeMap<NodeId, Run>,
    last_session: u64,
    tasks: FxHashMap<Ticket, Task>,
    last_ticket: Ticket,
    /// The numbers of slots that have had a task, and have none now.
    free_slots: BTreeSet<u32>,
    /// How many slots wait for a task, and since when some have.
    idle: usize,
    idle_since: Duration,
    /// How long the run that last got a slot had been served. No other run counts as further
    /// behind, or one that comes late would have the worker to itself.
    served: Duration,
    stirred: Duration,
    ticking: bool,
    cache: Cache,
    kept: Kept,
    /// The last order of each observer, so that a replayed one is not obeyed.
    obeyed: FxHashMap<NodeId, u64>,
}

impl Worker {
    pub fn new(id: NodeId, settings: WorkerSettings) -> Self {
        let WorkerSettings { slots, languages, procedures, tags, host, is_private, .. } = settings;
        let status = WorkerStatus {
            id,
            host,
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            slots,
            busy: 0,
            computed: 0,
            languages,
            procedures,
            tags,
            draining: false,
        };
        Self {
            status,
            is_private,
            runs: BTreeMap::new(),
            last_session: 0,
            tasks: FxHashMap::default(),
            last_ticket: Ticket(0),
            free_slots: BTreeSet::new(),
            idle: 0,
            idle_since: Duration::ZERO,
            served: Duration::ZERO,
            stirred: Duration::ZERO,
            ticking: false,
            cache: Cache::default(),
            kept: Kept::default(),
            obeyed: FxHashMap::default(),
        }
    }

    /// One that has no slots, and is silent.
    pub fn unused(id: NodeId) -> Self {
        let (languages, procedures, tags, host, is_private) = Default::default();
        Self::new(
            id,
            WorkerSettings { id: None, slots: 0, languages, procedures, tags, host, is_private },
        )
    }

    /// `None` once it takes no more work.
    pub fn wanted_slots(&self) -> Option<usize> {
        (!self.status.draining).then_some(self.status.slots)
    }

    fn open_slots(&self) -> usize {
        self.wanted_slots().unwrap_or(0)
    }

    fn open_taps(&mut self, links: &mut Links) {
        let slots = self.open_slots();
        for run in self.runs.values_mut() {
            run.taps.iter_mut().for_each(|tap| tap.shut = false);
            run.adjust_taps(slots, links);
        }
    }

    pub fn on_link(&mut self, link: usize, links: &mut Links) {
        for run in self.runs.values_mut() {
            run.on_link(link);
            run.session.ask_pulse(links);
        }
        if self.open_slots() > 0 {
            links.send(link, Address::Everyone, Message::Hello);
        }
    }

    pub fn on_announcement(
        &mut self,
        link: usize,
        from: NodeId,
        announcement: Announcement,
        links: &mut Links,
    ) {
        let slots = self.open_slots();
        if slots == 0 || self.is_private && announcement.private_worker != Some(self.status.id) {
            return;
        }
        // A run that it cannot serve gets a session too, so that it can tell its user why.
        let run = self.runs.entry(from).or_insert_with(|| {
            self.last_session += 1;
            links.wake.senders = true;
            let session = Session::new(self.last_session, from, Message::Reports, link, links);
            Run::new(session, announcement.clone())
        });
        for (lane, need) in (0..).zip(announcement.lanes) {
            let queue = QueueId { owner: from, lane };
            match run.taps.iter_mut().find(|tap| (tap.link, tap.queue) == (link, queue)) {
                Some(tap) => tap.doubt(),
                None if self.status.serves(need.as_ref(), &announcement.tags) => {
                    run.taps.push(Tap::new(link, queue));
                }
                None => {}
            }
        }
        run.adjust_taps(slots, links);
        if run.round.is_none() {
            self.stir(links);
        }
    }

    pub fn on_delivery(
        &mut self,
        link: usize,
        queue: QueueId,
        receipt: Receipt,
        label: Label,
        body: Bytes,
        links: &mut Links,
    ) {
        let run =
            self.runs.get_mut(&queue.owner).filter(|run| !run.held.contains_key(&label.batch));
        let Some((tap, run)) = run.and_then(|run| {
            Some((run.taps.iter().position(|tap| (tap.link, tap.queue) == (link, queue))?, run))
        }) else {
            return links.acknowledge(link, receipt);
        };
        if run.waiting.is_empty() {
            run.served = run.served.max(self.served);
        }
        run.claim(tap, receipt, label, body, links.now);
        if self.status.draining {
            run.hand_back(|_, _| true, links);
        }
        self.stir(links);
        self.wake_slot(links);
    }

    pub fn on_pulse(
        &mut self,
        link: usize,
        from: NodeId,
        tally: &Tally,
        pulse: RunPulse,
        links: &mut Links,
    ) {
        let slots = self.open_slots();
        let run = self.runs.get_mut(&from).filter(|run| run.session.id == tally.session);
        let Some(run) = run else { return };
        if run.session.on_tally(tally, link, links) {
            (run.unheard, run.silent, run.horizons) = (0, 0, pulse.horizons);
            if run.round.replace(pulse.round) != Some(pulse.round) {
                run.session.ask_pulse(links);
            }
            (run.wanted, run.suspended) = (pulse.wanted, pulse.suspended);
            if !run.wanted.is_empty() {
                run.share(links);
                run.adjust_taps(slots, links);
                self.stir(links);
            }
        }
        self.wake_slot(links);
        links.wake.watchers |= self.status.draining;
    }

    pub fn on_segment(
        &mut self,
        link: usize,
        from: NodeId,
        segment: Segment,
        bytes: Bytes,
        links: &mut Links,
    ) {
        let run = self.runs.get_mut(&from).filter(|run| run.session.id == segment.session);
        let Some(run) = run else { return };
        if run.session.on_segment(segment.offset, bytes, link, links) {
            (run.unheard, run.silent) = (0, 0);
            if let Err(error) = self.read_orders(from, links) {
                warn!("run {from} sent an order that makes no sense ({error})");
                self.end_run(from, links);
            }
            self.stir(links);
            self.wake_slot(links);
        }
    }

    fn read_orders(&mut self, from: NodeId, links: &mut Links) -> Result<(), DecodeError> {
        while let Some(run) = self.runs.get_mut(&from)
            && let Some((order, body)) = run.session.read()?
        {
            match order {
                Order::Grant(batch) => run.on_grant(batch, body, links.now),
                Order::Cancel(batch) => {
                    run.drop_batch(batch, links);
                    self.cancel_tasks(|task| (task.run, task.batch) == (from, batch), links);
                }
                Order::Resource(id) => {
                    let readers = run.fetching.remove(&id).unwrap_or_default();
                    if ResourceId::of(&body) == id {
                        // A reader that has gone was cancelled.
                        readers.into_iter().for_each(|reader| drop(reader.send(body.clone())));
                        self.cache.insert(id, body);
                    }
                }
                Order::Part(id) => {
                    let readers = run.fetching.remove(&id).unwrap_or_default();
                    readers.into_iter().for_each(|reader| drop(reader.send(body.clone())));
                }
            }
        }
        Ok(())
    }

    /// The receiver fails if the resource cannot be had.
    pub fn fetch(
        &mut self,
        ticket: Ticket,
        id: ResourceId,
        links: &mut Links,
    ) -> oneshot::Receiver<Bytes> {
        let (reader, fetched) = oneshot::channel();
        if let Some(bytes) = self.cache.get(id) {
            reader.send(bytes).ok();
        } else if let Some((_, run)) = self.task(ticket) {
            run.fetch(id, &Report::Fetch(id), reader, links);
        }
        fetched
    }

    /// Where the part for a hole is, or will be once a slot has fetched it.
    pub fn part(&mut self, ticket: Ticket, hole: &Hole) -> Option<Cell> {
        Some(self.kept.cell(self.tasks.get(&ticket)?.run, hole))
    }

    /// The bytes are empty if the generator has withdrawn the part.
    pub fn fetch_part(
        &mut self,
        ticket: Ticket,
        id: ResourceId,
        links: &mut Links,
    ) -> oneshot::Receiver<Bytes> {
        let (reader, fetched) = oneshot::channel();
        if let Some((_, run)) = self.task(ticket) {
            run.fetch(id, &Report::FetchPart(id), reader, links);
        }
        fetched
    }

    pub fn on_dismissal(&mut self, from: NodeId, session: u64, links: &mut Links) {
        if self.runs.get(&from).is_some_and(|run| run.session.id == session) {
            self.end_run(from, links);
        }
    }

    pub fn end_run(&mut self, id: NodeId, links: &mut Links) {
        let Some(mut run) = self.runs.remove(&id) else { return };
        run.adjust_taps(0, links);
        for batch in run.held.keys().copied().collect::<Vec<_>>() {
            run.return_credit(batch, links);
        }
        self.cancel_tasks(|task| task.run == id, links);
        self.kept.end_run(id);
        run.ended.cancel();
        links.wake.watchers |= self.status.draining;
    }

    /// Carries out a system demand, and returns the answer if this worker is one to give it.
    pub fn obey(
        &mut self,
        from: NodeId,
        serial: u64,
        demand: SystemDemand,
        links: &mut Links,
    ) -> Option<WorkerStatus> {
        if self.status.slots == 0 || self.is_private {
            return None;
        }
        match demand {
            SystemDemand::Resize(slots) if self.obeyed.get(&from) < Some(&serial) => {
                self.obeyed.insert(from, serial);
                self.status.slots = slots.clamp(1, MAX_SLOTS);
                info!("resized to {} slot(s)", self.status.slots);
                self.on_resize(links);
            }
            SystemDemand::Drain if !self.status.draining => {
                info!("told to stop; finishing the demands that have started");
                self.drain(links);
            }
            _ => {}
        }
        Some(WorkerStatus { busy: self.tasks.len(), ..self.status.clone() })
    }

    pub fn drain(&mut self, links: &mut Links) {
        self.status.draining = true;
        for run in self.runs.values_mut() {
            let asked = run.asked.drain(..);
            run.waiting.extend(asked.map(|(batch, since)| Piece { batch, only: None, since }));
            run.hand_back(|_, _| true, links);
        }
        self.on_resize(links);
    }

    fn on_resize(&mut self, links: &mut Links) {
        self.runs.values_mut().for_each(|run| run.session.ask_pulse(links));
        self.open_taps(links);
        self.wake_slot(links);
        links.wake.watchers = true;
    }

    pub fn close(&mut self, links: &mut Links) {
        self.status.draining = true;
        while let Some((&id, run)) = self.runs.iter_mut().next() {
            run.session.hurry(links);
            run.session.flush(links);
            links.send_everywhere(Address::Node(id), &Message::Goodbye);
            self.end_run(id, links);
        }
    }
}
