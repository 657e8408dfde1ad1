//! Tells a worker's faults from the program's.
//!
//! Some failures may be the fault of one machine, such as a missing package or a full disk. Such a
//! result is *held* while its demand is tried on other workers, and the worker is *set aside* for
//! that procedure. If the demand fails in the same way wherever it is tried, the fault is the
//! program's, and the held result is its answer.

use std::collections::BTreeMap;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use tracing::warn;

use super::state::GeneratorRole;
use crate::agent::NodeId;
use crate::dispatcher::links::Links;
use crate::dispatcher::timing::intervals_in;
use crate::wire::{BatchId, LaneKind};
use crate::{Computed, Outcome, Procedure, Signature, Value};

/// The words in an error that point to the machine rather than to the call.
const MACHINE_ERRORS: [&str; 10] = [
    "ModuleNotFoundError",
    "ImportError",
    "NoClassDefFoundError",
    "ClassNotFoundException",
    "UnsatisfiedLinkError",
    "command not found",
    "No space left on device",
    "Disk quota exceeded",
    "Read-only file system",
    "No usable temporary directory",
];
/// A worker is set aside after this many crashes of a procedure that it has never completed.
const CRASHES: u32 = 3;
/// A worker is tried again after this many rounds, and after twice as many each further time.
const FIRST_PAUSE: u64 = intervals_in(30) as u64;
/// A worker is named once a held demand has succeeded elsewhere, or after this many rounds.
const NAME_AFTER: u64 = intervals_in(3) as u64;
/// When every known worker is set aside, others have this many rounds to make themselves known.
const LAST_CHANCE: u64 = 2;

/// A kind of failure that may be the machine's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Symptom {
    DoesNotLoad,
    /// An error with one of [`MACHINE_ERRORS`].
    Raises(&'static str),
    Crashes,
}

impl Symptom {
    /// The symptom that an outcome shows, with its message.
    fn of(outcome: &Outcome) -> Option<(Self, &str)> {
        match outcome {
            Outcome::Unusable(message) => Some((Self::DoesNotLoad, message)),
            Outcome::Returned(Value::Error(failure)) => {
                let words =
                    MACHINE_ERRORS.into_iter().find(|words| failure.cause.contains(words))?;
                Some((Self::Raises(words), &failure.cause))
            }
            _ => None,
        }
    }

    /// On how many workers one demand must show it before it is the program's fault. A call that
    /// raises may have run for long, so it gets fewer tries than one that never starts.
    fn most_workers(self) -> usize {
        if self == Self::DoesNotLoad { 8 } else { 3 }
    }
}

struct SetAside {
    symptom: Symptom,
    message: String,
    since: u64,
    until: u64,
}

struct HeldResult {
    result: Computed,
    symptom: Symptom,
    /// The workers on which the demand has failed.
    workers: Vec<NodeId>,
}

/// How one procedure fares on each worker.
#[derive(Default)]
pub struct ProcedureHealth {
    set_aside: BTreeMap<NodeId, SetAside>,
    /// How often each worker has been set aside.
    times: FxHashMap<NodeId, u32>,
    held: BTreeMap<Signature, HeldResult>,
    /// The symptoms that have proved to be the program's, since a worker last joined.
    pub(super) program_faults: ProgramFaults,
    /// The workers on which a call has returned a value.
    pub(super) completed_on: FxHashSet<NodeId>,
    crashes: FxHashMap<NodeId, u32>,
}

#[derive(Default)]
pub struct ProgramFaults(Vec<Symptom>);

impl GeneratorRole {
    /// Holds a result that may be its worker's fault and tries the demand again, or else returns it.
    pub(super) fn hold_if_suspect(
        &mut self,
        mut result: Computed,
        worker: NodeId,
        (id, group): (BatchId, usize),
        links: &mut Links,
    ) -> Option<Computed> {
        let Some((symptom, message)) = Symptom::of(&result.outcome) else { return Some(result) };
        let (signature, message) = (result.signature, message.to_string());
        // Should the fault prove to be the program's, its message still says where it was seen.
        if let Outcome::Unusable(message) = &mut result.outcome
            && let Some(peer) = self.peers.get(&worker)
            && peer.status.pid != std::process::id()
        {
            *message = format!("{}\nthis happened on {}", message.trim_end(), peer.status.name());
        }
        let is_alone = self.is_alone(links);
        let health = &mut self.table.groups[group].health;
        if is_alone || health.program_faults.0.contains(&symptom) {
            return Some(result);
        }
        let mut workers = health.held.remove(&signature).map_or(Vec::new(), |held| held.workers);
        workers.extend((!workers.contains(&worker)).then_some(worker));
        if workers.len() >= symptom.most_workers() {
            self.blame_program(group, symptom);
            return Some(result);
        }
        if self.table.recall(id, vec![signature]).is_empty() {
            return None;
        }
        let demands = &mut self.table.groups[group];
        demands.pending.push_front(signature);
        demands.health.held.insert(signature, HeldResult { result, symptom, workers });
        self.set_aside(group, worker, symptom, message, links);
        None
    }

    /// Whether another worker might do better with a call of this procedure.
    pub(super) fn is_suspect(
        &self,
        procedure: &Procedure,
        outcome: &Outcome,
        links: &Links,
    ) -> bool {
        Symptom::of(outcome).is_some_and(|(symptom, _)| {
            let group = self.group_indexes.get(procedure).map(|&index| &self.table.groups[index]);
            let is_known = group.is_some_and(|it| it.health.program_faults.0.contains(&symptom));
            !is_known && !self.is_alone(links)
        })
    }

    /// Counts a crash of a host. A worker on which the procedure only ever crashes would otherwise
    /// use up the tries of every demand, since it is always the first to be free.
    pub(super) fn on_host_crash(
        &mut self,
        group: usize,
        worker: NodeId,
        how: &str,
        links: &mut Links,
    ) {
        let demands = &mut self.table.groups[group];
        let crashes = demands.health.crashes.entry(worker).or_default();
        *crashes += 1;
        if *crashes >= CRASHES && !demands.health.completed_on.contains(&worker) {
            let lane = &self.lanes[usize::from(demands.lane)].kind;
            if self.workers().any(|other| other.id != worker && self.can_serve(other, lane)) {
                self.set_aside(group, worker, Symptom::Crashes, how.into(), links);
            }
        }
    }

    /// Names the workers on which a demand failed or crashed that another has now answered.
    pub(super) fn on_answered(&mut self, group: usize, signature: Signature, had_crashed: bool) {
        let health = &mut self.table.groups[group].health;
        let mut workers = health.held.remove(&signature).map_or(Vec::new(), |held| held.workers);
        if had_crashed {
            let crashing = health.set_aside.iter().filter(|(_, it)| it.symptom == Symptom::Crashes);
            workers.extend(crashing.map(|(worker, _)| *worker));
        }
        workers.into_iter().for_each(|worker| self.name_worker(group, worker));
    }

    /// Notes that a demand has crashed on its last try, so that the crashes may be its own doing.
    pub(super) fn blame_program_for_crashes(&mut self, group: usize) {
        self.blame_program(group, Symptom::Crashes);
    }

    /// Takes workers back whose pause is over, and ends the wait of demands that no worker is left for.
    pub(super) fn review_health(&mut self) {
        for group in 0..self.table.groups.len() {
            let (entries, demands) = (&self.table.entries, &mut self.table.groups[group]);
            let (health, round) = (&mut demands.health, self.round);
            health.held.retain(|signature, _| entries.contains_key(signature));
            let Some(latest) = health.set_aside.values().map(|it| it.since).max() else { continue };
            let is_unserved = self.lanes[usize::from(demands.lane)].slots == 0;
            let has_loaded = !health.completed_on.is_empty();
            let mut symptoms: Vec<_> = health.set_aside.values().map(|it| it.symptom).collect();
            // Code that has loaded somewhere is sound, so its demands wait for another worker.
            symptoms.retain(|symptom| *symptom != Symptom::DoesNotLoad || !has_loaded);
            let is_overdue = |(_, it): &(&NodeId, &SetAside)| round >= it.since + NAME_AFTER;
            let overdue: Vec<_> =
                health.set_aside.iter().filter(is_overdue).map(|it| *it.0).collect();
            health.set_aside.retain(|_, it| round < it.until);
            if is_unserved && round >= latest + LAST_CHANCE {
                symptoms.into_iter().for_each(|symptom| self.blame_program(group, symptom));
            }
            overdue.into_iter().for_each(|worker| self.name_worker(group, worker));
            self.update_excluded(group);
        }
    }

    fn set_aside(
        &mut self,
        group: usize,
        worker: NodeId,
        symptom: Symptom,
        message: String,
        links: &mut Links,
    ) {
        let demands = &mut self.table.groups[group];
        if demands.health.set_aside.contains_key(&worker) {
            return;
        }
        let times = demands.health.times.entry(worker).or_default();
        let (since, until) = (self.round, self.round + (FIRST_PAUSE << (*times).min(6)));
        *times += 1;
        demands.health.set_aside.insert(worker, SetAside { symptom, message, since, until });
        // The procedure gets a lane of its own, so that the worker still serves the others.
        let shared = &self.lanes[usize::from(demands.lane)];
        if shared.owner.is_none() {
            let kind = LaneKind { excluded: vec![worker], ..shared.kind.clone() };
            self.table.groups[group].lane = self.add_lane(kind, Some(group), links);
        }
        self.update_excluded(group);
    }

    /// Answers the demands that are held for a symptom, and takes back the workers that showed it.
    fn blame_program(&mut self, group: usize, symptom: Symptom) {
        let health = &mut self.table.groups[group].health;
        health
            .program_faults
            .0
            .extend((!health.program_faults.0.contains(&symptom)).then_some(symptom));
        health.set_aside.retain(|_, it| it.symptom != symptom);
        let (blamed, others): (BTreeMap<_, _>, _) =
            mem::take(&mut health.held).into_iter().partition(|(_, it)| it.symptom == symptom);
        health.held = others;
        for HeldResult { result, .. } in blamed.into_values() {
            self.table.answer_with_failure(result);
        }
        self.update_excluded(group);
    }

    fn update_excluded(&mut self, group: usize) {
        let demands = &self.table.groups[group];
        let lane = &mut self.lanes[usize::from(demands.lane)];
        if lane.owner.is_some() {
            let excluded: Vec<_> = demands.health.set_aside.keys().copied().collect();
            self.is_announcement_due |= lane.kind.excluded != excluded;
            lane.kind.excluded = excluded;
            self.count_slots();
        }
    }

    /// Tells the user, once for each worker, that it is set aside and why.
    fn name_worker(&mut self, group: usize, worker: NodeId) {
        let demands = &self.table.groups[group];
        if let Some(SetAside { message, .. }) = demands.health.set_aside.get(&worker)
            && let Some(peer) = self.peers.get_mut(&worker)
            && !mem::replace(&mut peer.was_named_unhealthy, true)
        {
            let (worker, procedure) = (peer.status.name(), &demands.procedure.name);
            warn!("setting aside {worker}, which cannot run {procedure}: {}", message.trim_end());
        }
    }
}
