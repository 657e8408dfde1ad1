//! The workers that a generator knows: their pulses, their silence, and their leaving.

use std::mem;
use std::time::Duration;

use tracing::warn;

use super::Generator;
use crate::Signature;
use crate::agent::{Address, NodeId};
use crate::dispatcher::links::Links;
use crate::dispatcher::process::{Fate, Process};
use crate::dispatcher::session::Session;
use crate::dispatcher::status::WorkerStatus;
use crate::dispatcher::timing::seconds;
use crate::wire::{Appetite, BatchId, Message, RunPulse, Tally, WorkerPulse};

/// After this silence a worker's demands go to others.
const DEAD: u32 = seconds(5);
/// After this silence a worker's process is looked for, if it is on this machine.
const LOOK: u32 = seconds(1);
/// The further time that workers get to find their way back to a broker that was down. They get it
/// once, or a connection that keeps breaking would keep the dead alive.
const RECONNECTING: u32 = seconds(5);
/// After this silence a worker is forgotten. Until then its late results still count.
const FORGOTTEN: u32 = seconds(300);

pub struct Peer {
    pub session: Session,
    pub status: WorkerStatus,
    /// The last round by which all that it had claimed is known.
    synced: u64,
    /// A later such round, once its stream has come this far.
    syncing: Option<(u64, u64)>,
    /// The least that this node's clock has been ahead of the worker's on a report, in nanoseconds.
    pub skew: Option<i128>,
    /// When each slot's last demand finished, so that a slot's timelines never overlap.
    pub slot_clocks: Vec<Duration>,
    /// What it had started when it was taken for dead. It may yet be the first to finish.
    pub abandoned: Vec<(BatchId, Vec<Signature>)>,
    process: Option<Process>,
    appetite: Appetite,
    silent: u32,
    allowance: u32,
    lapsed: bool,
    /// The lanes that it was last told to share.
    wanted: Vec<u16>,
}

impl Peer {
    pub fn is_live(&self) -> bool {
        !self.lapsed
    }

    pub fn is_hungry(&self) -> bool {
        self.silent <= LOOK && self.is_live() && self.appetite == Appetite::Hungry
    }

    /// Notes a sign of life, and says whether it had been taken for dead.
    pub fn revive(&mut self) -> bool {
        (self.silent, self.allowance) = (0, DEAD);
        if let Some((round, _)) = self.syncing.take_if(|(_, end)| *end <= self.session.received()) {
            self.synced = self.synced.max(round);
        }
        mem::take(&mut self.lapsed)
    }
}

impl Generator {
    pub fn workers(&self) -> impl Iterator<Item = &WorkerStatus> {
        self.peers.values().filter(|peer| peer.is_live()).map(|peer| &peer.status)
    }

    pub fn on_link(&mut self, link: usize, links: &mut Links) {
        if links.is_up(link) {
            self.declare(link, links);
            for peer in self.peers.values_mut().filter(|peer| peer.is_live()) {
                peer.allowance = DEAD + RECONNECTING;
                peer.session.ask_pulse(links);
            }
        }
    }

    pub fn on_pulse(
        &mut self,
        link: usize,
        from: NodeId,
        tally: &Tally,
        pulse: WorkerPulse,
        links: &mut Links,
    ) {
        let known = self.peers.get(&from).map(|peer| peer.session.id);
        let new = known < Some(tally.session);
        if new && pulse.round.is_some() {
            return links.send(
                link,
                Address::Node(from),
                Message::Dismissed { session: tally.session },
            );
        } else if new {
            self.on_goodbye(from, links);
        } else if known != Some(tally.session) {
            return;
        }
        let peer = self.peers.entry(from).or_insert_with(|| Peer {
            session: Session::new(tally.session, from, Message::Orders, link, links),
            status: pulse.status.clone(),
            synced: self.round,
            syncing: None,
            skew: None,
            slot_clocks: Vec::new(),
            abandoned: Vec::new(),
            process: pulse.process,
            appetite: Appetite::Fed,
            silent: 0,
            allowance: DEAD,
            lapsed: false,
            wanted: Vec::new(),
        });
        let mut changed = new || !peer.session.is_on(link);
        if peer.session.on_tally(tally, link, links) {
            peer.syncing = peer.syncing.or(pulse.round.map(|round| (round, tally.written)));
            changed |= peer.revive();
            links.wake.watchers |= self.suspended;
            changed |= (peer.status.slots, peer.status.draining)
                != (pulse.status.slots, pulse.status.draining);
            peer.status = pulse.status;
            if pulse.awaits_receipt {
                peer.session.ask_pulse(links);
            }
            if mem::replace(&mut peer.appetite, pulse.appetite) != pulse.appetite {
                self.count_slots();
                self.share_out(links);
            }
        }
        if changed {
            self.on_fleet_change(links);
        }
    }

    /// Tells the workers whether to expect silence. Returns the round whose echo confirms it.
    pub fn set_suspended(&mut self, suspended: bool, links: &mut Links) -> u64 {
        self.suspended = suspended;
        self.round += 1;
        self.peers.values_mut().for_each(|peer| peer.session.ask_pulse(links));
        self.round
    }

    /// The last round that every live worker has answered, with all that it had claimed by then.
    pub fn synced(&self) -> u64 {
        let live = self.peers.values().filter(|peer| peer.is_live());
        live.map(|peer| peer.synced).min().unwrap_or(self.round)
    }

    pub(super) fn on_fleet_change(&mut self, links: &mut Links) {
        self.count_slots();
        links.wake.senders = true;
        links.wake.watchers = true;
    }

    /// Tells the workers that are stuck whether others have room for what they hold.
    fn share_out(&mut self, links: &mut Links) {
        let wanted = self.wanted_lanes();
        for peer in self.peers.values_mut() {
            if peer.appetite != Appetite::Stuck {
                peer.wanted.clear();
            } else if peer.wanted != wanted {
                peer.wanted.clone_from(&wanted);
                peer.session.ask_pulse(links);
            }
        }
    }

    /// A worker has dropped all that it held, without dying.
    pub fn on_goodbye(&mut self, from: NodeId, links: &mut Links) {
        if self.peers.remove(&from).is_some() {
            self.reclaim(from, None);
            self.on_fleet_change(links);
        }
    }

    pub fn beat(&mut self, links: &mut Links) {
        self.offers.beat();
        self.peers.values_mut().for_each(|peer| peer.session.beat(links));
        if links.all().any(|link| links.has_echoed(link)) {
            self.round += 1;
            self.bury_the_silent(links);
            self.count_slots();
            self.resend_the_missing(links);
            self.cancel_the_overtaken();
            self.report_unserved();
            self.share_out(links);
        }
        links.all().for_each(|link| self.declare(link, links));
        for peer in self.peers.values_mut().filter(|peer| peer.is_live()) {
            peer.session.ask_pulse(links);
        }
        self.after_change(links);
    }

    fn bury_the_silent(&mut self, links: &Links) {
        let mut dead = Vec::new();
        self.peers.retain(|id, peer| {
            peer.silent += 1;
            let ended = peer.silent > LOOK && Fate::of(peer.process) == Fate::Ended;
            if peer.is_live() && (ended || peer.silent > peer.allowance) {
                peer.lapsed = true;
                dead.push(*id);
                return true;
            }
            peer.is_live() || !(ended || peer.silent >= FORGOTTEN)
        });
        for id in dead {
            let Some(Peer { session, status, .. }) = self.peers.get(&id) else { continue };
            let name = status.name();
            // When its broker has failed, nothing says that it has died.
            let died = links.is_responsive(session.route);
            let held = self.reclaim(id, died.then_some(&name));
            if held > 0 {
                warn!("{name} stopped answering; taking back the {held} demand(s) that it held");
            }
        }
    }

    pub(super) fn flush_sessions(&mut self, links: &mut Links) {
        for peer in self.peers.values_mut() {
            peer.session.flush(links);
            if peer.session.pulse_due {
                let pulse = RunPulse {
                    round: self.round,
                    horizons: self.lines.iter().map(|line| line.horizon).collect(),
                    wanted: peer.wanted.clone(),
                    suspended: self.suspended,
                };
                peer.session.pulse(links, |tally| Message::RunPulse(tally, pulse.clone()));
            }
        }
    }
}
