//! The table of outstanding demands, and of the batches that they travel in.

use std::collections::VecDeque;
use std::collections::hash_map::Entry as Slot;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::blame::Record;
use super::offers::Taken;
use super::pace::Pace;
use crate::agent::NodeId;
use crate::dispatcher::stats::Work;
use crate::observation::News;
use crate::wire::{BatchId, Care};
use crate::{Computed, Outcome, Procedure, Signature, Value, codec};

/// An outstanding demand.
pub struct Entry {
    /// They have holes where parts were taken out.
    pub arguments: Vec<Value>,
    pub seed: u64,
    pub taken: Box<[Taken]>,
    /// An index into [`Table::kinds`].
    pub kind: usize,
    pub bytes: usize,
    pub written: Duration,
    pub place: Place,
    pub record: Record,
}

impl Entry {
    /// Its bytes, less those that workers fetch.
    pub fn carried(&self) -> usize {
        self.bytes - self.taken.iter().map(|part| part.hold.weight).sum::<usize>()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Pending,
    Sent(BatchId),
    /// Its writer has not read its result, and so may still join or withdraw it.
    Answered,
}

/// The demands of one procedure.
pub struct Kind {
    pub procedure: Arc<Procedure>,
    pub lane: u16,
    pub pace: Pace,
    /// Oldest first. It may name demands that are no longer pending.
    pub pending: VecDeque<Signature>,
    /// Groups that go out again as they are, before anything else.
    pub again: VecDeque<(Vec<Signature>, Care)>,
    pub unanswered: usize,
    /// How many demands are in batches, and how many batches there are.
    pub sent: usize,
    pub batches: usize,
    pub work: Work,
    pub retries: u64,
}

/// Demands that were sent together.
pub struct Sent {
    pub kind: usize,
    pub line: usize,
    /// How many frames its queue had been sent, itself included.
    pub position: u64,
    pub members: Vec<Signature>,
    /// What its members' past calls for, should they be handed back.
    pub suspicion: Option<Care>,
    /// Whether its demands were too large for its frame.
    pub apart: bool,
    /// How many members still count on this batch.
    pub open: usize,
    /// How many members its holder has answered or handed back.
    pub reported: usize,
    pub holder: Option<NodeId>,
    pub started: bool,
    /// The round since which it has been neither in its queue nor claimed.
    pub missing: Option<u64>,
}

#[derive(Default)]
pub struct Table {
    pub entries: FxHashMap<Signature, Entry>,
    pub kinds: Vec<Kind>,
    pub batches: FxHashMap<BatchId, Sent>,
    /// For each line, how many batches there are.
    pub loads: Vec<usize>,
    /// Batches that nobody wants any more, with the workers that must be told.
    pub unwanted: Vec<(NodeId, BatchId)>,
    /// The bytes of the unanswered demands, and of the unread results.
    pub demand_bytes: usize,
    pub result_bytes: usize,
    results: Vec<Computed>,
    /// What workers have observed since results were last read.
    news: Option<Box<News>>,
}

impl Kind {
    pub fn new(procedure: Arc<Procedure>, lane: u16, pace: Pace) -> Self {
        Self {
            procedure,
            lane,
            pace,
            pending: VecDeque::new(),
            again: VecDeque::new(),
            unanswered: 0,
            sent: 0,
            batches: 0,
            work: Work::default(),
            retries: 0,
        }
    }
}

impl Table {
    /// Adds a pending demand, and says whether it is new.
    pub fn insert(&mut self, signature: Signature, entry: Entry) -> bool {
        let Slot::Vacant(slot) = self.entries.entry(signature) else { return false };
        let kind = &mut self.kinds[entry.kind];
        kind.pace.on_written(entry.bytes);
        kind.pending.push_back(signature);
        kind.unanswered += 1;
        self.demand_bytes += entry.bytes;
        slot.insert(entry);
        true
    }

    /// Forgets a demand, and says whether it was still without a result.
    pub fn withdraw(&mut self, signature: Signature) -> bool {
        let entry = self.entries.remove(&signature);
        let Some(entry) = entry.filter(|entry| entry.place != Place::Answered) else {
            return false;
        };
        self.settle(entry.kind, entry.bytes, entry.place);
        let kind = &mut self.kinds[entry.kind];
        if kind.pending.len() > 2 * kind.unanswered + 64 {
            let mut seen = rustc_hash::FxHashSet::default();
            kind.pending.retain(|one| self.entries.contains_key(one) && seen.insert(*one));
        }
        true
    }

    /// Gives a demand its result, unless it has one. Returns when it was written, and its record.
    pub fn answer(&mut self, result: Computed) -> Option<(usize, Duration, Record)> {
        let entry = self.entries.get_mut(&result.signature)?;
        let place = mem::replace(&mut entry.place, Place::Answered);
        if place == Place::Answered {
            return None;
        }
        let (kind, bytes, written, record) = (entry.kind, entry.bytes, entry.written, entry.record);
        self.settle(kind, bytes, place);
        if let Some(value) = result.outcome.value() {
            self.result_bytes += value.size() + result.printed.len();
        }
        self.results.push(result);
        Some((kind, written, record))
    }

    /// Answers a demand with an error of the dispatcher's own.
    pub fn fail(&mut self, signature: Signature, cause: String, printed: String) {
        let outcome = Outcome::Returned(Value::error(cause));
        let result = Computed { printed, ..Computed::new(signature, outcome) };
        if let Some((kind, ..)) = self.answer(result) {
            self.kinds[kind].work.add(&Work { computed: 1, failed: 1, ..Work::default() });
        }
    }

    /// Takes the news out of a result. The result may be dropped, but later ones rely on its news.
    pub fn keep_news(&mut self, result: &mut Computed) {
        if let Some(news) = result.observation.news.take() {
            self.news.get_or_insert_default().append(*news);
        }
    }

    pub fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn take_results(&mut self) -> Vec<Computed> {
        let mut results = mem::take(&mut self.results);
        self.result_bytes = 0;
        results.retain(|result| match self.entries.entry(result.signature) {
            Slot::Occupied(slot) if slot.get().place == Place::Answered => {
                slot.remove();
                true
            }
            _ => false,
        });
        if let Some(first) = results.first_mut() {
            first.observation.news = self.news.take();
        }
        results
    }

    pub fn is_unanswered(&self, signature: &Signature) -> bool {
        self.entries.get(signature).is_some_and(|entry| entry.place != Place::Answered)
    }

    pub fn add_batch(&mut self, id: BatchId, batch: Sent) {
        let kind = &mut self.kinds[batch.kind];
        kind.sent += batch.open;
        kind.batches += 1;
        self.loads[batch.line] += 1;
        self.batches.insert(id, batch);
    }

    /// The demands of a batch as they travel.
    pub fn encode(&self, members: &[Signature]) -> Bytes {
        let mut holes = Vec::new();
        let call = |signature| {
            let entry = self.entries.get(signature)?;
            holes.extend(entry.taken.iter().map(|part| &part.hole));
            Some((signature, entry.seed, &entry.arguments))
        };
        let mut body = codec::encode(&members.iter().filter_map(call).collect::<Vec<_>>());
        if !holes.is_empty() {
            codec::encode_into(&holes, &mut body);
        }
        body.into()
    }

    /// Makes those of these demands pending that still count on the batch, and returns them. The
    /// caller puts them in line.
    pub fn recall(&mut self, id: BatchId, mut signatures: Vec<Signature>) -> Vec<Signature> {
        signatures.retain(|signature| match self.entries.get_mut(signature) {
            Some(entry) if entry.place == Place::Sent(id) => {
                entry.place = Place::Pending;
                self.leave(id);
                true
            }
            _ => false,
        });
        signatures
    }

    /// Recalls a whole batch, without a word to its holder. Returns its kind and its demands.
    pub fn dissolve(&mut self, id: BatchId) -> Option<(usize, Vec<Signature>)> {
        let batch = self.batches.get_mut(&id)?;
        batch.holder = None;
        let (kind, members) = (batch.kind, mem::take(&mut batch.members));
        Some((kind, self.recall(id, members)))
    }

    fn settle(&mut self, kind: usize, bytes: usize, place: Place) {
        self.kinds[kind].unanswered -= 1;
        self.demand_bytes -= bytes;
        if let Place::Sent(id) = place {
            self.leave(id);
        }
    }

    /// One demand no longer counts on a batch.
    fn leave(&mut self, id: BatchId) {
        let Slot::Occupied(mut slot) = self.batches.entry(id) else { return };
        let batch = slot.get_mut();
        let kind = &mut self.kinds[batch.kind];
        kind.sent -= 1;
        batch.open -= 1;
        if batch.open == 0 {
            kind.batches -= 1;
            self.loads[batch.line] -= 1;
            if batch.reported < batch.members.len() {
                self.unwanted.extend(batch.holder.map(|holder| (holder, id)));
            }
            slot.remove();
        }
    }
}
