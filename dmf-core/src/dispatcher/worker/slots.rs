//! Gives a worker's slots their assignments, fairly between runs, and takes their results.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashSet;
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::run::{Permit, Piece, Run};
use crate::agent::NodeId;
use crate::codec::{self, DecodeError};
use crate::dispatch::{Assignment, Ticket};
use crate::dispatcher::links::Links;
use crate::dispatcher::parts::Hole;
use crate::dispatcher::timing::SLOW;
use crate::wire::{BatchId, Care, Report};
use crate::{Demand, Procedure, Signature, Value};

/// How long a slot is kept free for a batch that waits for its grant.
const RESERVED: Duration = Duration::from_millis(250);
/// With more bytes of results than this on their way to a generator, its demands wait.
const BACKLOG: u64 = 64 << 20;

/// What an idle slot should do.
pub enum Turn {
    Work(Packed),
    End,
}

/// An assignment whose demands are not yet decoded.
pub struct Packed {
    assignment: Assignment,
    procedure: Arc<Procedure>,
    body: Bytes,
    only: Option<Vec<Signature>>,
}

/// An assignment that a slot has.
pub struct Task {
    pub run: NodeId,
    pub batch: BatchId,
    pub cancelled: CancellationToken,
    slot: u32,
    /// How many demands the slot must still answer or hand back.
    owed: usize,
    isolated: bool,
    /// When it began, or last reported.
    since: Duration,
}

impl Packed {
    pub fn unpack(self) -> Result<(Assignment, Vec<Hole>), (Ticket, DecodeError)> {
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

impl Worker {
    /// Finds a slot something to do. If there is nothing, it counts as idle from now on.
    pub fn take_turn(&mut self, was_idle: bool, links: &mut Links) -> Option<Turn> {
        if !was_idle {
            if self.idle == 0 {
                self.idle_since = links.now;
            }
            self.idle += 1;
            self.stir(links);
        }
        let turn = if self.idle + self.tasks.len() > self.open_slots() {
            Turn::End
        } else {
            Turn::Work(self.next_work(links)?)
        };
        self.stop_waiting(links);
        Some(turn)
    }

    /// A slot is no longer idle. If it was woken for something that it did not do, another must be.
    pub fn stop_waiting(&mut self, links: &mut Links) {
        self.idle -= 1;
        self.wake_slot(links);
    }

    pub(super) fn wake_slot(&self, links: &mut Links) {
        links.wake.slot |= self.idle > 0
            && (self.idle + self.tasks.len() > self.open_slots() || self.has_waiting());
    }

    pub(super) fn has_waiting(&self) -> bool {
        self.runs.values().any(|run| !run.waiting.is_empty())
    }

    pub(super) fn is_isolating(&self) -> bool {
        self.tasks.values().any(|task| task.isolated)
    }

    fn next_work(&mut self, links: &mut Links) -> Option<Packed> {
        loop {
            let (id, permit, care) = self.next_in_line()?;
            let mut reserved = 0;
            for run in self.runs.values() {
                for (batch, _) in run.asked.iter().filter(|(_, then)| links.now < *then + RESERVED)
                {
                    let isolated = run.held[batch].label.care == Care::Isolate;
                    reserved += if isolated { self.idle } else { 1 };
                }
            }
            let crowded = care == Care::Isolate && reserved + self.tasks.len() > 0;
            if reserved >= self.idle || crowded || self.is_isolating() {
                return None;
            }
            let run = self.runs.get_mut(&id)?;
            let piece = run.waiting.pop_front()?;
            if permit != Permit::Needed {
                return self.start(id, piece, links);
            }
            run.asked.push((piece.batch, links.now));
            run.session.tell(&Report::Ask(piece.batch), Bytes::new(), links);
        }
    }

    /// The run whose turn it is: the one with the fewest slots, and then the one served least.
    fn next_in_line(&self) -> Option<(NodeId, Permit, Care)> {
        let candidate = |(id, run): (&NodeId, &Run)| {
            let held = &run.held[&run.waiting.front()?.batch];
            let (permit, care) = (held.permit, held.label.care);
            let slots = run.running + run.asked.len();
            let rank = (permit != Permit::Granted, care != Care::Isolate, slots, run.served);
            (run.session.backlog() <= BACKLOG).then_some((rank, (*id, permit, care)))
        };
        self.runs.iter().filter_map(candidate).min_by_key(|(rank, _)| *rank).map(|(_, next)| next)
    }

    fn start(&mut self, id: NodeId, piece: Piece, links: &mut Links) -> Option<Packed> {
        let Piece { batch, only, .. } = piece;
        let run = self.runs.get_mut(&id)?;
        let held = run.held.get_mut(&batch)?;
        if std::mem::replace(&mut held.permit, Permit::Used) == Permit::NotNeeded {
            run.session.note(&Report::Start(batch));
        }
        let (procedure, body) = (held.label.procedure.clone(), held.body.clone());
        let isolated = held.label.care == Care::Isolate;
        if held.label.expected < SLOW && !isolated {
            run.return_credit(batch, links);
        }
        run.running += 1;
        run.last_start = links.now;
        self.served = self.served.max(run.served);
        // A list begins with its length. If it does not, unpacking it will say so.
        let owed = match &only {
            Some(only) => only.len(),
            None => codec::decode_prefix(&body).map_or(0, |(length, _)| length),
        };
        let slot = self.free_slots.pop_first().unwrap_or(self.tasks.len() as u32);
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
        let task = Task { run: id, batch, cancelled, slot, owed, isolated, since: links.now };
        self.tasks.insert(self.last_ticket, task);
        Some(Packed { assignment, procedure, body, only })
    }

    pub fn report(&mut self, ticket: Ticket, count: usize, body: Bytes, links: &mut Links) {
        let Some((task, run)) = self.task(ticket).filter(|_| count > 0) else { return };
        let began = std::mem::replace(&mut task.since, links.now);
        run.served += links.now - began;
        let report =
            Report::Results { batch: task.batch, slot: task.slot, began, ended: links.now };
        run.session.tell(&report, body, links);
        self.status.computed += count as u64;
        self.settle(ticket, count, links);
    }

    /// What a slot hands back stays here, first in line, until another worker has room for it.
    pub fn hand_back(&mut self, ticket: Ticket, demands: Vec<Signature>, links: &mut Links) {
        let (count, draining) = (demands.len(), self.status.draining);
        let Some((task, run)) = self.task(ticket).filter(|_| count > 0) else { return };
        let Some(held) = run.held.get_mut(&task.batch) else { return };
        held.pieces += 1;
        run.waiting.push_front(Piece { batch: task.batch, only: Some(demands), since: task.since });
        if draining {
            run.hand_back(|_, _| true, links);
        }
        self.settle(ticket, count, links);
        self.stir(links);
        self.wake_slot(links);
    }

    pub fn reject(&mut self, ticket: Ticket, error: &DecodeError, links: &mut Links) {
        let Some((task, run)) = self.task(ticket) else { return };
        let report = Report::Unreadable { batch: task.batch, cause: error.to_string() };
        run.session.tell(&report, Bytes::new(), links);
        self.end_task(ticket, links);
    }

    pub(super) fn task(&mut self, ticket: Ticket) -> Option<(&mut Task, &mut Run)> {
        let task = self.tasks.get_mut(&ticket)?;
        let run = self.runs.get_mut(&task.run)?;
        Some((task, run))
    }

    fn settle(&mut self, ticket: Ticket, count: usize, links: &mut Links) {
        if let Some(task) = self.tasks.get_mut(&ticket) {
            task.owed = task.owed.saturating_sub(count);
            if task.owed == 0 {
                self.end_task(ticket, links);
            }
        }
    }

    pub(super) fn cancel_tasks(&mut self, chosen: impl Fn(&Task) -> bool, links: &mut Links) {
        let tasks = self.tasks.iter().filter(|(_, task)| chosen(task));
        for ticket in tasks.map(|(ticket, _)| *ticket).collect::<Vec<_>>() {
            self.tasks[&ticket].cancelled.cancel();
            self.end_task(ticket, links);
        }
    }

    fn end_task(&mut self, ticket: Ticket, links: &mut Links) {
        let Some(task) = self.tasks.remove(&ticket) else { return };
        self.free_slots.insert(task.slot);
        if let Some(run) = self.runs.get_mut(&task.run) {
            run.running -= 1;
            run.finish_piece(task.batch, links);
            if self.status.draining {
                run.session.ask_pulse(links);
            }
        }
        self.open_taps(links);
        self.wake_slot(links);
        links.wake.watchers |= self.status.draining;
    }
}
