//! Gives a worker's slots their assignments, fairly between runs, and takes their results.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashSet;
use tokio_util::sync::CancellationToken;

use super::run::{BatchPortion, Grant, ServedRun};
use super::state::{BusySlot, WorkerRole};
use crate::agent::NodeId;
use crate::codec::{self, DecodeError};
use crate::dispatch::{Assignment, Ticket};
use crate::dispatcher::links::Links;
use crate::dispatcher::parts::Hole;
use crate::dispatcher::timing::SLOW_BATCH;
use crate::wire::{StartRule, WorkerReport};
use crate::{Demand, Procedure, Signature, Value};

/// How long a slot is kept free for a batch that waits for its grant.
const RESERVED: Duration = Duration::from_millis(250);
/// With more bytes of results than this on their way to a generator, its demands wait.
const BACKLOG: u64 = 64 << 20;

/// What an idle slot should do.
pub enum SlotAction {
    Work(EncodedAssignment),
    End,
}

/// An assignment whose demands are not yet decoded.
pub struct EncodedAssignment {
    assignment: Assignment,
    procedure: Arc<Procedure>,
    body: Bytes,
    only: Option<Vec<Signature>>,
}

impl EncodedAssignment {
    pub fn decode(self) -> Result<(Assignment, Vec<Hole>), (Ticket, DecodeError)> {
        let Self { mut assignment, procedure, body, only } = self;
        let unreadable = |error| (assignment.ticket, error);
        let (mut calls, rest): (Vec<(Signature, u64, Vec<Value>)>, _) =
            codec::decode_prefix(&body).map_err(unreadable)?;
        let mut holes: Vec<Hole> =
            if rest.is_empty() { Vec::new() } else { codec::decode(rest).map_err(unreadable)? };
        if let Some(only) = only.map(FxHashSet::from_iter) {
            calls.retain(|(signature, ..)| only.contains(signature));
            holes.retain(|hole| only.contains(&hole.demand));
        }
        let demand = |(signature, seed, arguments)| Demand {
            signature,
            procedure: procedure.clone(),
            arguments,
            seed,
        };
        assignment.demands = calls.into_iter().map(demand).collect();
        Ok((assignment, holes))
    }
}

impl WorkerRole {
    /// Finds what a slot should do next. If there is nothing, the slot counts as idle from now on.
    pub fn next_action(&mut self, was_idle: bool, links: &mut Links) -> Option<SlotAction> {
        if !was_idle {
            if self.idle == 0 {
                self.idle_since = links.now;
            }
            self.idle += 1;
            self.keep_ticking(links);
        }
        let action = if self.idle + self.busy_slots.len() > self.open_slots() {
            SlotAction::End
        } else {
            SlotAction::Work(self.next_work(links)?)
        };
        self.stop_waiting(links);
        Some(action)
    }

    /// Counts a slot as no longer idle, and wakes another in case this one left work undone.
    pub fn stop_waiting(&mut self, links: &mut Links) {
        self.idle -= 1;
        self.wake_slot(links);
    }

    pub(super) fn wake_slot(&self, links: &mut Links) {
        links.wake.slot |= self.idle > 0
            && (self.idle + self.busy_slots.len() > self.open_slots() || self.has_waiting());
    }

    pub(super) fn has_waiting(&self) -> bool {
        self.runs.values().any(|run| !run.waiting.is_empty())
    }

    pub(super) fn is_isolating(&self) -> bool {
        self.busy_slots.values().any(|busy| busy.isolated)
    }

    fn next_work(&mut self, links: &mut Links) -> Option<EncodedAssignment> {
        loop {
            let (id, grant, rule) = self.next_run()?;
            let mut reserved = 0;
            for run in self.runs.values() {
                for (batch, _) in run.asked.iter().filter(|(_, at)| links.now < *at + RESERVED) {
                    let isolated = run.claimed[batch].header.rule == StartRule::Isolate;
                    reserved += if isolated { self.idle } else { 1 };
                }
            }
            let crowded = rule == StartRule::Isolate && reserved + self.busy_slots.len() > 0;
            if reserved >= self.idle || crowded || self.is_isolating() {
                return None;
            }
            let run = self.runs.get_mut(&id)?;
            let portion = run.waiting.pop_front()?;
            if grant != Grant::Needed {
                return self.start(id, portion, links);
            }
            run.asked.push((portion.batch, links.now));
            run.session.write_urgent(&WorkerReport::Ask(portion.batch), Bytes::new(), links);
        }
    }

    /// The run that gets the next slot. Granted and isolated batches go first, then the run with
    /// the fewest slots, and then the one that has been served least.
    fn next_run(&self) -> Option<(NodeId, Grant, StartRule)> {
        let candidate = |(id, run): (&NodeId, &ServedRun)| {
            let claimed = &run.claimed[&run.waiting.front()?.batch];
            let (grant, rule) = (claimed.grant, claimed.header.rule);
            let slots = run.running + run.asked.len();
            let rank = (grant != Grant::Granted, rule != StartRule::Isolate, slots, run.served);
            (run.session.backlog() <= BACKLOG).then_some((rank, (*id, grant, rule)))
        };
        self.runs.iter().filter_map(candidate).min_by_key(|(rank, _)| *rank).map(|(_, next)| next)
    }

    fn start(
        &mut self,
        id: NodeId,
        portion: BatchPortion,
        links: &mut Links,
    ) -> Option<EncodedAssignment> {
        let BatchPortion { batch, only, .. } = portion;
        let run = self.runs.get_mut(&id)?;
        let claimed = run.claimed.get_mut(&batch)?;
        if std::mem::replace(&mut claimed.grant, Grant::Used) == Grant::NotNeeded {
            run.session.write(&WorkerReport::Start(batch));
        }
        let (procedure, body) = (claimed.header.procedure.clone(), claimed.body.clone());
        let isolated = claimed.header.rule == StartRule::Isolate;
        if claimed.header.expected < SLOW_BATCH && !isolated {
            run.return_credit(batch, links);
        }
        run.running += 1;
        run.last_start = links.now;
        self.served = self.served.max(run.served);
        // The body is a list, which begins with its length. If it is not, decoding it will say so.
        let unanswered = match &only {
            Some(only) => only.len(),
            None => codec::decode_prefix(&body).map_or(0, |(length, _)| length),
        };
        let slot = self.free_slots.pop_first().unwrap_or(self.busy_slots.len() as u32);
        let cancelled = CancellationToken::new();
        self.last_ticket.0 += 1;
        let assignment = Assignment {
            ticket: self.last_ticket,
            demands: Vec::new(),
            shared: Vec::new(),
            timeout: run.announcement.timeout,
            observed: run.announcement.observed,
            cancelled: cancelled.clone(),
            run: u128::from(id.0) << 64 | u128::from(run.session.id),
            run_ended: run.ended.clone(),
        };
        let since = links.now;
        let busy = BusySlot { run: id, batch, cancelled, slot, unanswered, isolated, since };
        self.busy_slots.insert(self.last_ticket, busy);
        Some(EncodedAssignment { assignment, procedure, body, only })
    }

    pub fn report(&mut self, ticket: Ticket, count: usize, body: Bytes, links: &mut Links) {
        let Some((busy, run)) = self.busy_slot(ticket).filter(|_| count > 0) else { return };
        let began = std::mem::replace(&mut busy.since, links.now);
        run.served += links.now - began;
        let report =
            WorkerReport::Results { batch: busy.batch, slot: busy.slot, began, ended: links.now };
        run.session.write_urgent(&report, body, links);
        self.status.computed += count as u64;
        self.count_answered(ticket, count, links);
    }

    /// Takes demands back from a slot. They wait here, in front, until another worker has room.
    pub fn hand_back(&mut self, ticket: Ticket, demands: Vec<Signature>, links: &mut Links) {
        let (count, draining) = (demands.len(), self.status.draining);
        let Some((busy, run)) = self.busy_slot(ticket).filter(|_| count > 0) else { return };
        let Some(claimed) = run.claimed.get_mut(&busy.batch) else { return };
        claimed.portions += 1;
        let portion = BatchPortion { batch: busy.batch, only: Some(demands), since: busy.since };
        run.waiting.push_front(portion);
        if draining {
            run.hand_back(|_, _| true, links);
        }
        self.count_answered(ticket, count, links);
        self.keep_ticking(links);
        self.wake_slot(links);
    }

    pub fn reject(&mut self, ticket: Ticket, error: &DecodeError, links: &mut Links) {
        let Some((busy, run)) = self.busy_slot(ticket) else { return };
        let report = WorkerReport::Unreadable { batch: busy.batch, cause: error.to_string() };
        run.session.write_urgent(&report, Bytes::new(), links);
        self.end_assignment(ticket, links);
    }

    pub(super) fn busy_slot(&mut self, ticket: Ticket) -> Option<(&mut BusySlot, &mut ServedRun)> {
        let busy = self.busy_slots.get_mut(&ticket)?;
        let run = self.runs.get_mut(&busy.run)?;
        Some((busy, run))
    }

    fn count_answered(&mut self, ticket: Ticket, count: usize, links: &mut Links) {
        if let Some(busy) = self.busy_slots.get_mut(&ticket) {
            busy.unanswered = busy.unanswered.saturating_sub(count);
            if busy.unanswered == 0 {
                self.end_assignment(ticket, links);
            }
        }
    }

    pub(super) fn cancel_assignments(
        &mut self,
        chosen: impl Fn(&BusySlot) -> bool,
        links: &mut Links,
    ) {
        let busy_slots = self.busy_slots.iter().filter(|(_, busy)| chosen(busy));
        for ticket in busy_slots.map(|(ticket, _)| *ticket).collect::<Vec<_>>() {
            self.busy_slots[&ticket].cancelled.cancel();
            self.end_assignment(ticket, links);
        }
    }

    fn end_assignment(&mut self, ticket: Ticket, links: &mut Links) {
        let Some(busy) = self.busy_slots.remove(&ticket) else { return };
        self.free_slots.insert(busy.slot);
        if let Some(run) = self.runs.get_mut(&busy.run) {
            run.running -= 1;
            run.finish_portion(busy.batch, links);
            if self.status.draining {
                run.session.request_heartbeat(links);
            }
        }
        self.resume_consumers(links);
        self.wake_slot(links);
        links.wake.watchers |= self.status.draining;
    }
}
