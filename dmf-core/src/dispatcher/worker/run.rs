//! What a worker holds of one run.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::tap::Tap;
use crate::agent::Receipt;
use crate::dispatcher::links::Links;
use crate::dispatcher::session::Session;
use crate::wire::{Announcement, Appetite, BatchId, Care, Label, Report};
use crate::{ResourceId, Signature};

/// No delivery stays unacknowledged much longer than this, so no broker's timeout can fire.
pub const ACKNOWLEDGE_BY: Duration = Duration::from_millis(750);

/// Demands that have waited this long for a slot go to a worker that has room.
pub const PATIENCE: Duration = Duration::from_millis(25);

/// A batch that the worker has claimed.
pub struct Held {
    pub label: Label,
    pub body: Bytes,
    pub permit: Permit,
    /// How many pieces of it wait or run.
    pub pieces: usize,
    /// An index into [`Run::taps`].
    tap: usize,
    credit: Credit,
    arrived: Duration,
}

/// What a batch does to the credit of its tap.
enum Credit {
    Used(Receipt),
    /// The broker has forgotten it, so the tap must count it.
    Overdue,
    Returned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    NotNeeded,
    Needed,
    Granted,
    /// The generator knows that it has started.
    Used,
}

/// Demands that wait for a slot.
pub struct Piece {
    pub batch: BatchId,
    /// With `None`, all of the batch.
    pub only: Option<Vec<Signature>>,
    pub since: Duration,
}

pub struct Run {
    pub session: Session,
    pub announcement: Announcement,
    pub ended: CancellationToken,
    pub taps: Vec<Tap>,
    pub held: FxHashMap<BatchId, Held>,
    pub waiting: VecDeque<Piece>,
    /// The batches that wait for a grant, and since when.
    pub asked: Vec<(BatchId, Duration)>,
    pub fetching: FxHashMap<ResourceId, Vec<oneshot::Sender<Bytes>>>,
    /// The generator's latest round.
    pub round: Option<u64>,
    /// For each line, the last batch that the generator knows to have left it.
    pub horizons: Vec<BatchId>,
    /// For each line, the last batch that came from it.
    latest: FxHashMap<usize, BatchId>,
    pub appetite: Appetite,
    /// The lanes that another worker has room for, as long as this one is stuck.
    pub wanted: Vec<u16>,
    /// How many slots it has, and for how long it has had slots.
    pub running: usize,
    pub served: Duration,
    pub last_start: Duration,
    /// The beats since it was heard, and those of them in which frames got through.
    pub unheard: u32,
    pub silent: u32,
    /// Whether it has said that it is being stopped.
    pub suspended: bool,
}

impl Run {
    pub fn new(session: Session, announcement: Announcement) -> Self {
        Self {
            session,
            announcement,
            ended: CancellationToken::new(),
            taps: Vec::new(),
            held: FxHashMap::default(),
            waiting: VecDeque::new(),
            asked: Vec::new(),
            fetching: FxHashMap::default(),
            round: None,
            horizons: Vec::new(),
            latest: FxHashMap::default(),
            appetite: Appetite::Fed,
            wanted: Vec::new(),
            running: 0,
            served: Duration::ZERO,
            last_start: Duration::ZERO,
            unheard: 0,
            silent: 0,
            suspended: false,
        }
    }

    pub fn claim(
        &mut self,
        tap: usize,
        receipt: Receipt,
        label: Label,
        body: Bytes,
        now: Duration,
    ) {
        let batch = label.batch;
        self.taps[tap].on_frame(label.expected, body.len());
        // A queue gives its batches in order, so one that is out of order has been delivered
        // before, or replayed. The first one could be either, and so could any until the generator
        // has shown that it is alive.
        let horizon = self.horizons.get(label.line).copied().unwrap_or(0);
        let in_order =
            self.latest.get(&label.line).is_some_and(|latest| batch > horizon.max(*latest));
        self.latest
            .entry(label.line)
            .and_modify(|latest| *latest = batch.max(*latest))
            .or_insert(batch);
        let trusted = label.care == Care::None && in_order && self.round.is_some();
        let permit = if trusted { Permit::NotNeeded } else { Permit::Needed };
        let credit = Credit::Used(receipt);
        self.held.insert(batch, Held { label, body, permit, pieces: 1, tap, credit, arrived: now });
        self.waiting.push_back(Piece { batch, only: None, since: now });
        self.session.note(&Report::Claim(batch));
    }

    /// Asks the generator for a resource, unless an earlier reader has.
    pub fn fetch(
        &mut self,
        id: ResourceId,
        request: &Report,
        reader: oneshot::Sender<Bytes>,
        links: &mut Links,
    ) {
        let readers = self.fetching.entry(id).or_default();
        if readers.is_empty() {
            self.session.tell(request, Bytes::new(), links);
        }
        readers.push(reader);
    }

    /// A grant that comes after its batch was handed back means nothing.
    pub fn on_grant(&mut self, batch: BatchId, body: Bytes, now: Duration) {
        let Some(index) = self.asked.iter().position(|(asked, _)| *asked == batch) else { return };
        self.asked.remove(index);
        if let Some(held) = self.held.get_mut(&batch) {
            held.permit = Permit::Granted;
            if held.body.is_empty() {
                held.body = body;
            }
            let granted = |piece: &&Piece| self.held[&piece.batch].permit == Permit::Granted;
            let place = self.waiting.iter().take_while(granted).count();
            self.waiting.insert(place, Piece { batch, only: None, since: now });
        }
    }

    /// After a break, what comes from a queue may have been delivered before.
    pub fn on_link(&mut self, link: usize) {
        self.latest.clear();
        self.taps.iter_mut().filter(|tap| tap.link == link).for_each(Tap::forget);
        for held in self.held.values_mut() {
            let tap = &mut self.taps[held.tap];
            if tap.link == link && matches!(held.credit, Credit::Used(_)) {
                held.credit = Credit::Overdue;
                tap.overdue += 1;
            }
        }
    }

    pub fn acknowledge_the_overdue(&mut self, links: &mut Links) {
        for held in self.held.values_mut() {
            if let Credit::Used(receipt) = held.credit
                && links.now >= held.arrived + ACKNOWLEDGE_BY
            {
                held.credit = Credit::Overdue;
                self.taps[held.tap].overdue += 1;
                links.acknowledge(self.taps[held.tap].link, receipt);
            }
        }
    }

    /// Lets the broker send another frame in the place of this one.
    pub fn return_credit(&mut self, batch: BatchId, links: &mut Links) {
        let Some(held) = self.held.get_mut(&batch) else { return };
        let tap = &mut self.taps[held.tap];
        match std::mem::replace(&mut held.credit, Credit::Returned) {
            Credit::Used(receipt) => tap.acknowledge(receipt, links),
            Credit::Overdue => tap.overdue -= 1,
            Credit::Returned => {}
        }
    }

    pub fn finish_piece(&mut self, batch: BatchId, links: &mut Links) {
        if let Some(held) = self.held.get_mut(&batch) {
            held.pieces -= 1;
            if held.pieces == 0 {
                self.return_credit(batch, links);
                self.held.remove(&batch);
            }
        }
    }

    pub fn drop_batch(&mut self, batch: BatchId, links: &mut Links) {
        self.return_credit(batch, links);
        if self.held.remove(&batch).is_some() {
            self.waiting.retain(|piece| piece.batch != batch);
            self.asked.retain(|(asked, _)| *asked != batch);
        }
    }

    /// Hands back the waiting pieces that `chosen` picks by their lane and their time of arrival,
    /// and takes no more from their queues for now.
    pub fn hand_back(&mut self, chosen: impl Fn(u16, Duration) -> bool, links: &mut Links) {
        for piece in std::mem::take(&mut self.waiting) {
            let tap = &mut self.taps[self.held[&piece.batch].tap];
            if chosen(tap.queue.lane, piece.since) {
                tap.shut = true;
                let Piece { batch, only, .. } = piece;
                self.session.tell(&Report::HandBack { batch, only }, Bytes::new(), links);
                self.finish_piece(batch, links);
            } else {
                self.waiting.push_back(piece);
            }
        }
    }

    /// Hands back what has waited too long, if another worker has room for it.
    pub fn share(&mut self, links: &mut Links) {
        if !self.wanted.is_empty() {
            let (wanted, now) = (self.wanted.clone(), links.now);
            self.hand_back(|lane, since| wanted.contains(&lane) && now >= since + PATIENCE, links);
        }
    }

    pub fn adjust_taps(&mut self, slots: usize, links: &mut Links) {
        self.taps.iter_mut().for_each(|tap| tap.adjust(slots, links));
    }
}
