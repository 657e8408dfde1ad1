//! Puts pending demands into batches, and batches into queues.
//!
//! Nothing waits for a timer. A batch that is not full is held back only while the workers have
//! enough others, and then until one of those is done.

use std::mem;

use bytes::Bytes;

use super::Generator;
use super::pace::{BYTE_BUDGET, FRAME_BYTES};
use super::table::{Place, Sent};
use crate::Signature;
use crate::agent::{Address, QueueId};
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::SLOW;
use crate::wire::{Care, Label, Message, Order, Packet};

const UNREAD_TIMELINES: usize = 1 << 16;

impl Generator {
    pub fn flush(&mut self, links: &mut Links) {
        for (worker, batch) in mem::take(&mut self.table.unwanted) {
            if let Some(peer) = self.peers.get_mut(&worker) {
                peer.session.tell(&Order::Cancel(batch), Bytes::new(), links);
            }
        }
        if !self.is_held_up() {
            for kind in 0..self.table.kinds.len() {
                while self.send_next(kind, links) {}
            }
        }
        self.flush_sessions(links);
    }

    /// Whether what has come back must be read before more is sent.
    pub(super) fn is_held_up(&self) -> bool {
        self.table.result_bytes > BYTE_BUDGET || self.timelines.len() > UNREAD_TIMELINES
    }

    /// Sends a batch of one procedure, and says whether there may be another to send.
    fn send_next(&mut self, index: usize, links: &mut Links) -> bool {
        let kind = &mut self.table.kinds[index];
        let (lane, pending) = (kind.lane, kind.unanswered - kind.sent);
        if pending == 0 {
            kind.pending.clear();
            kind.again.clear();
            return false;
        }
        let Some(line) = self.choose_line(lane, links) else { return false };
        let id = self.last_batch + 1;
        let (kind, entries) = (&mut self.table.kinds[index], &mut self.table.entries);
        let mut members = Vec::new();
        let (mut bytes, mut carried) = (0, 0);
        // Says whether the demand is dealt with, as it is unless the frame has no room for it.
        let mut admit = |signature: Signature, members: &mut Vec<Signature>| {
            let entry = entries.get_mut(&signature);
            let entry = entry.filter(|entry| entry.place == Place::Pending && entry.kind == index);
            let Some(entry) = entry else { return true };
            let fits = members.is_empty() || bytes + entry.bytes <= FRAME_BYTES;
            if fits {
                entry.place = Place::Sent(id);
                bytes += entry.bytes;
                carried += entry.carried();
                members.push(signature);
            }
            fits
        };
        let mut suspicion = None;
        if let Some((group, care)) = kind.again.pop_front() {
            suspicion = Some(care);
            kind.pending.extend(group.into_iter().filter(|one| !admit(*one, &mut members)));
        } else {
            let slots = self.lanes[usize::from(lane)].slots.max(1);
            let size = kind.pace.share(pending, slots.saturating_sub(kind.batches));
            let enough_out = kind.sent >= kind.pace.flight(slots, links.lead());
            if enough_out
                || (pending < size && kind.batches >= 2 * slots)
                || kind.pending.is_empty()
            {
                return false;
            }
            members.reserve(size.min(pending));
            while members.len() < size
                && kind.pending.pop_front_if(|one| admit(*one, &mut members)).is_some()
            {
            }
        }
        if !members.is_empty() {
            self.send(index, line, members, carried > FRAME_BYTES, suspicion, links);
        }
        true
    }

    fn send(
        &mut self,
        kind: usize,
        line: usize,
        members: Vec<Signature>,
        apart: bool,
        suspicion: Option<Care>,
        links: &mut Links,
    ) {
        self.last_batch += 1;
        self.counts.batches += 1;
        let expected = self.table.kinds[kind].pace.expected(members.len());
        let usual = if apart || expected >= SLOW { Care::Ask } else { Care::None };
        let label = Label {
            batch: self.last_batch,
            line,
            procedure: self.table.kinds[kind].procedure.clone(),
            care: suspicion.unwrap_or(usual),
            expected,
        };
        let body = if apart { Bytes::new() } else { self.table.encode(&members) };
        let queue = &mut self.lines[line];
        queue.sent += 1;
        let to = Address::Queue(QueueId { owner: links.node, lane: queue.lane });
        links.send(queue.link, to, Packet { message: Message::Demands(label), body });
        let batch = Sent {
            kind,
            line,
            position: queue.sent,
            open: members.len(),
            members,
            suspicion,
            apart,
            reported: 0,
            holder: None,
            started: false,
            missing: None,
        };
        self.table.add_batch(self.last_batch, batch);
    }
}
