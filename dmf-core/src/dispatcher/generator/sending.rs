//! Puts pending demands into batches, and batches into queues.
//!
//! Nothing waits for a timer. A batch that is not full is held back only while the workers have
//! enough others, and then until one of those is done. No batch is sent to a queue whose unclaimed
//! bytes have reached the limit of its pacer.

use std::time::Duration;

use bytes::Bytes;

use super::sizer::{BYTE_BUDGET, FRAME_BYTES};
use super::state::{GeneratorRole, RunQueue};
use super::table::{DemandStage, SentBatch};
use crate::Signature;
use crate::agent::{Address, QueueId};
use crate::dispatcher::links::Links;
use crate::dispatcher::pacer::Departure;
use crate::dispatcher::timing::{PREFETCH_TIME, SLOW_BATCH};
use crate::wire::{BatchHeader, Message, Packet, StartRule};

const UNREAD_TIMELINES: usize = 1 << 16;
/// About what a frame takes beside its demands.
const HEADER_BYTES: usize = 64;
/// A batch of this size is quick to send on any link. A larger one that seems lost may only be slow,
/// so it is not sent again in a frame.
const SMALL_BATCH_BYTES: usize = 4 << 10;

impl GeneratorRole {
    /// Whether sending waits until the generator has read its results and timelines.
    pub(super) fn is_paused(&self) -> bool {
        self.table.result_bytes > BYTE_BUDGET || self.timelines.len() > UNREAD_TIMELINES
    }

    /// How much computing must be on its way to a slot so that the slot never waits. A demand needs
    /// one round trip to travel and return, and one for its grant.
    pub(super) fn prefetch_time(&self) -> Duration {
        PREFETCH_TIME + 3 * self.round_trip
    }

    /// Whether a procedure has as many calls sent as its `limit` allows. Calls with other keywords
    /// are in other groups, and count too.
    fn is_at_limit(&self, group: usize) -> bool {
        let procedure = &self.table.groups[group].procedure;
        procedure.options.limit.is_some_and(|limit| {
            let same = self.table.groups.iter().filter(|other| {
                other.procedure.name == procedure.name && other.procedure.code == procedure.code
            });
            same.map(|other| other.sent).sum::<usize>() >= limit.get() as usize
        })
    }

    /// Whether a batch can travel in its frame. Otherwise it goes with the grant, in the worker's
    /// session, which cuts it into pieces that heartbeats can pass between.
    fn fits_frame(&self, bytes: usize, is_resent: bool) -> bool {
        let live = self.peers.values().filter(|peer| peer.is_live());
        let slowest = || live.map(|peer| peer.session.byte_limit()).min().unwrap_or(0);
        bytes <= SMALL_BATCH_BYTES || !is_resent && bytes <= FRAME_BYTES.min(slowest())
    }

    /// Sends a batch of one procedure, and says whether there may be another to send.
    pub(super) fn send_next(&mut self, index: usize, links: &mut Links) -> bool {
        let group = &mut self.table.groups[index];
        let (lane, pending) = (group.lane, group.unsent());
        if pending == 0 {
            group.pending.clear();
            group.resends.clear();
            return false;
        }
        let Some(queue) = self.choose_queue(lane, links) else { return false };
        let is_full =
            self.table.queue_loads[queue].unconfirmed_bytes() >= self.queues[queue].pacer.limit();
        if is_full || self.is_at_limit(index) {
            return false;
        }
        let (id, prefetch_time) = (self.last_batch + 1, self.prefetch_time());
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
            let enough_sent = group.sent >= group.sizer.in_flight_limit(slots, prefetch_time);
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
            self.send(index, queue, members, frame_bytes, retry_rule, links);
        }
        true
    }

    fn send(
        &mut self,
        group: usize,
        queue: usize,
        members: Vec<Signature>,
        bytes: usize,
        retry_rule: Option<StartRule>,
        links: &mut Links,
    ) {
        self.last_batch += 1;
        self.counts.batches += 1;
        let expected = self.table.groups[group].sizer.expected(members.len());
        let travels_with_grant = !self.fits_frame(bytes, retry_rule.is_some());
        let is_costly = travels_with_grant || expected.is_none_or(|time| time >= SLOW_BATCH);
        let usual = if is_costly { StartRule::Reserve } else { StartRule::AtOnce };
        let header = BatchHeader {
            batch: self.last_batch,
            queue,
            procedure: self.table.groups[group].procedure.clone(),
            rule: retry_rule.unwrap_or(usual),
            expected,
            bytes,
        };
        let body = if travels_with_grant { Bytes::new() } else { self.table.encode(&members) };
        let load = self.table.queue_loads[queue];
        let end = load.sent_bytes + HEADER_BYTES + body.len();
        let unconfirmed = end - load.confirmed_bytes;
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
            travels_with_grant,
            end,
            departure: Departure { at: links.now, unconfirmed },
            ..SentBatch::default()
        };
        self.table.add_batch(self.last_batch, batch);
    }
}
