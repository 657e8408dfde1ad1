//! The generator's side: it owns the outstanding demands, and sees that each gets one result.

mod blame;
mod lanes;
mod offers;
mod pace;
mod peers;
mod recovery;
mod reports;
mod sending;
mod summary;
mod table;

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use self::blame::{Blame, Record};
use self::lanes::{Lane, Line};
use self::offers::Offers;
pub use self::offers::Taken;
use self::pace::{BYTE_BUDGET, Pace};
use self::peers::Peer;
use self::table::{Entry, Kind, Place, Table};
use super::links::Links;
use super::settings::GeneratorSettings;
use super::stats::{Stats, Timeline, WorkerStats};
use crate::agent::{Address, NodeId};
use crate::value::{LimitError, MAX_SIZE};
use crate::wire::{BatchId, Message};
use crate::{Computed, Demand, Procedure, ResourceId, Signature, Value};

/// The most bytes in all the arguments of one call.
const MAX_ARGUMENTS: usize = 2 * MAX_SIZE;
/// What a demand takes on the wire beside its arguments.
const DEMAND_BYTES: usize = 24;
/// The same for a hole in them.
const HOLE_BYTES: usize = 64;
/// The window before anything is known about the size of demands.
const FIRST_WINDOW: usize = 16;
/// The window has room for this many small demands, so that workers who join while the generator
/// waits for a slow result find work.
const SMALLEST_WINDOW: usize = 1024;

fn size(arguments: &[Value]) -> usize {
    arguments.iter().map(|argument| argument.size().max(8)).sum()
}

/// Why a demand is too large to send, if it is.
pub fn refusal(Demand { procedure, arguments, .. }: &Demand) -> Option<String> {
    if arguments.iter().any(|argument| argument.size() > MAX_SIZE) {
        return Some(LimitError::TooLarge.to_string());
    }
    let (name, limit) = (&procedure.name, MAX_ARGUMENTS >> 20);
    (size(arguments) > MAX_ARGUMENTS)
        .then(|| format!("the arguments of {name} together pass the limit of {limit} MiB"))
}

/// The error for a demand whose host or worker died under it on every try.
pub fn crash_message(procedure: &str, tries: u32, how: &str) -> String {
    match tries {
        1 => format!("{procedure} crashed on its only try: {how}"),
        _ => format!("{procedure} crashed on each of {tries} tries: {how}"),
    }
}

pub struct Generator {
    settings: GeneratorSettings,
    /// Whether the fleet is told of this run.
    active: bool,
    suspended: bool,
    table: Table,
    kinds: FxHashMap<Arc<Procedure>, usize>,
    last_kind: usize,
    lanes: Vec<Lane>,
    lines: Vec<Line>,
    peers: BTreeMap<NodeId, Peer>,
    /// Counts the beats in which frames got through.
    round: u64,
    last_batch: BatchId,
    blame: Blame,
    resources: FxHashMap<ResourceId, Bytes>,
    pub offers: Offers,
    /// Only the counts that nothing else holds.
    counts: Stats,
    workers: BTreeMap<NodeId, WorkerStats>,
    timelines: Vec<Timeline>,
}

impl Generator {
    pub fn new(settings: GeneratorSettings) -> Self {
        Self {
            blame: Blame::new(settings.retries),
            settings,
            active: true,
            suspended: false,
            table: Table::default(),
            kinds: FxHashMap::default(),
            last_kind: 0,
            lanes: Vec::new(),
            lines: Vec::new(),
            peers: BTreeMap::new(),
            round: 0,
            last_batch: 0,
            resources: FxHashMap::default(),
            offers: Offers::default(),
            counts: Stats::default(),
            workers: BTreeMap::new(),
            timelines: Vec::new(),
        }
    }

    /// One that is silent until a demand is written.
    pub fn unused() -> Self {
        Self { active: false, ..Self::new(GeneratorSettings::default()) }
    }

    pub fn offer(&mut self, id: ResourceId, bytes: Bytes) {
        self.resources.insert(id, bytes);
    }

    /// Each demand comes with the parts that were taken out of it.
    pub fn write(&mut self, demands: Vec<Demand>, taken: Vec<Vec<Taken>>, links: &mut Links) {
        for (demand, taken) in demands.into_iter().zip(taken) {
            let refusal = refusal(&demand);
            let Demand { signature, procedure, arguments, seed } = demand;
            let kind = self.kind_of(&procedure, links);
            let weight = |part: &Taken| HOLE_BYTES + part.hold.weight;
            let entry = Entry {
                bytes: DEMAND_BYTES + size(&arguments) + taken.iter().map(weight).sum::<usize>(),
                arguments,
                seed,
                taken: taken.into(),
                kind,
                written: links.now,
                place: Place::Pending,
                record: Record::default(),
            };
            self.counts.written += u64::from(self.table.insert(signature, entry));
            if let Some(cause) = refusal {
                self.table.fail(signature, cause, String::new());
            }
        }
        self.after_change(links);
    }

    fn kind_of(&mut self, procedure: &Arc<Procedure>, links: &mut Links) -> usize {
        let last = self.table.kinds.get(self.last_kind);
        if !last.is_some_and(|kind| Arc::ptr_eq(&kind.procedure, procedure)) {
            let new = self.table.kinds.len();
            self.last_kind = *self.kinds.entry(procedure.clone()).or_insert(new);
            if self.last_kind == new {
                let lane = self.lane_for(procedure.need(), links);
                let pace = Pace::new(self.settings.batch);
                self.table.kinds.push(Kind::new(procedure.clone(), lane, pace));
            }
        }
        self.last_kind
    }

    pub fn cancel(&mut self, signature: Signature, links: &mut Links) {
        self.counts.cancelled += u64::from(self.table.withdraw(signature));
        self.after_change(links);
    }

    pub fn take_results(&mut self, links: &mut Links) -> Vec<Computed> {
        links.wake.senders |= self.is_held_up();
        self.table.take_results()
    }

    pub fn take_timelines(&mut self, links: &mut Links) -> Vec<Timeline> {
        links.wake.senders |= self.is_held_up();
        mem::take(&mut self.timelines)
    }

    /// Wakes those who can go on, now that the table has changed.
    fn after_change(&self, links: &mut Links) {
        links.wake.results |= self.table.has_results();
        links.wake.senders |= !self.table.unwanted.is_empty()
            || self.table.kinds.iter().any(|kind| kind.unanswered > kind.sent);
    }

    pub fn window(&self, links: &Links) -> usize {
        let slots = |kind: &Kind| self.lanes[usize::from(kind.lane)].slots.max(1);
        let lead = links.lead();
        let wanted = |kind: &Kind| {
            let flight = kind.pace.flight(slots(kind), lead) + kind.pace.full();
            flight.max(SMALLEST_WINDOW.min(BYTE_BUDGET / kind.pace.bytes()))
        };
        let in_use = || {
            let kinds = self.table.kinds.iter().enumerate();
            kinds.filter(|(index, kind)| kind.unanswered > 0 || *index == self.last_kind)
        };
        let Some(window) = in_use().map(|(_, kind)| wanted(kind)).max() else {
            return FIRST_WINDOW.max(2 * self.progress().slots);
        };
        // One procedure's small demands must not open the window for another's large ones.
        let outstanding: usize = in_use().map(|(_, kind)| kind.unanswered).sum();
        let mean_bytes = self.table.demand_bytes / outstanding.max(1);
        let all_slots = in_use().map(|(_, kind)| slots(kind)).max().unwrap_or(1);
        window.min(BYTE_BUDGET / mean_bytes.max(1)).max(all_slots + 1)
    }

    pub fn close(&mut self, links: &mut Links) {
        if self.active {
            for link in &mut links.each {
                link.outgoing.retain(|outgoing| !outgoing.is_for_queue());
            }
            links.send_everywhere(Address::Everyone, &Message::Goodbye);
        }
    }
}
