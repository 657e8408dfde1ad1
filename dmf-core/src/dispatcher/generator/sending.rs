//! Puts pending demands into batches, and batches into queues.
//!
//! Nothing waits for a timer. A batch that is not full is held back only while the workers have
//! enough others, and then until one of those is done.

use bytes::Bytes;

use super::sizer::{BYTE_BUDGET, FRAME_BYTES};
use super::state::{GeneratorRole, RunQueue};
use super::table::{DemandStage, SentBatch};
use crate::Signature;
use crate::agent::{Address, QueueId};
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::SLOW_BATCH;
use crate::wire::{BatchHeader, Message, Packet, StartRule};

const UNREAD_TIMELINES: usize = 1 << 16;

impl GeneratorRole {
    /// Whether sending waits until the generator has read its results and timelines.
    pub(super) fn is_paused(&self) -> bool {
        self.table.result_bytes > BYTE_BUDGET || self.timelines.len() > UNREAD_TIMELINES
    }

    /// Sends a batch of one procedure, and says whether there may be another to send.
    pub(super) fn send_next(&mut self, index: usize, links: &mut Links) -> bool {
        let group = &mut self.table.groups[index];
        let (lane, pending) = (group.lane, group.unanswered - group.sent);
        if pending == 0 {
            group.pending.clear();
            group.resends.clear();
            return false;
        }
        let Some(queue) = self.choose_queue(lane, links) else { return false };
        let id = self.last_batch + 1;
        let (group, entries) = (&mut self.table.groups[index], &mut self.table.entries);
        let mut members = Vec::new();
        let (mut bytes, mut frame_bytes) = (0, 0);
        // Adds a demand to the batch if it is still pending. Returns false if the frame is full.
        let mut admit = |signature: Signature, members: &mut Vec<Signature>| {
            let Some(entry) = entries.get_mut(&signature) else { return true };
            if entry.stage != DemandStage::Pending || entry.group != index {
                return true;
            }
            let fits = members.is_empty() || bytes + entry.bytes <= FRAME_BYTES;
            if fits {
                entry.stage = DemandStage::Sent(id);
                bytes += entry.bytes;
                frame_bytes += entry.frame_bytes();
                members.push(signature);
            }
            fits
        };
        let mut retry_rule = None;
        if let Some((demands, rule)) = group.resends.pop_front() {
            retry_rule = Some(rule);
            group.pending.extend(demands.into_iter().filter(|one| !admit(*one, &mut members)));
        } else {
            let slots = self.lanes[usize::from(lane)].slots.max(1);
            let size = group.sizer.next_size(pending, slots.saturating_sub(group.batches));
            let enough_sent =
                group.sent >= group.sizer.in_flight_limit(slots, links.prefetch_time());
            let wait_to_fill = pending < size && group.batches >= 2 * slots;
            if enough_sent || wait_to_fill || group.pending.is_empty() {
                return false;
            }
            members.reserve(size.min(pending));
            while members.len() < size
                && group.pending.pop_front_if(|one| admit(*one, &mut members)).is_some()
            {
            }
        }
        if !members.is_empty() {
            self.send(index, queue, members, frame_bytes > FRAME_BYTES, retry_rule, links);
        }
        true
    }

    fn send(
        &mut self,
        group: usize,
        queue: usize,
        members: Vec<Signature>,
        is_oversized: bool,
        retry_rule: Option<StartRule>,
        links: &mut Links,
    ) {
        self.last_batch += 1;
        self.counts.batches += 1;
        let expected = self.table.groups[group].sizer.expected(members.len());
        let is_costly = is_oversized || expected >= SLOW_BATCH;
        let usual = if is_costly { StartRule::Ask } else { StartRule::AtOnce };
        let header = BatchHeader {
            batch: self.last_batch,
            queue,
            procedure: self.table.groups[group].procedure.clone(),
            rule: retry_rule.unwrap_or(usual),
            expected,
        };
        let body = if is_oversized { Bytes::new() } else { self.table.encode(&members) };
        let RunQueue { link, lane, sent, .. } = &mut self.queues[queue];
        *sent += 1;
        let to = Address::Queue(QueueId { owner: links.node, lane: *lane });
        links.send(*link, to, Packet { message: Message::Demands(header), body });
        let batch = SentBatch {
            group,
            queue,
            position: *sent,
            open: members.len(),
            members,
            retry_rule,
            is_oversized,
            ..SentBatch::default()
        };
        self.table.add_batch(self.last_batch, batch);
    }
}
