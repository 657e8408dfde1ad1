//! Chooses which waiting demands a free slot gets: fairly between runs, and only if the worker has
//! the slots, memory and GPUs that they require.

use std::time::Duration;

use bytes::Bytes;

use super::run::{BatchPortion, Grant, ServedRun};
use super::state::WorkerRole;
use crate::agent::NodeId;
use crate::dispatcher::capacity::Capacity;
use crate::dispatcher::links::Links;
use crate::wire::{StartRule, WorkerReport};

/// How long a slot is kept free for a batch that has asked for its grant, beyond the round trip.
const KEPT_FREE: Duration = Duration::from_millis(250);
/// With more bytes of results than this on their way to a generator, its demands wait.
const BACKLOG: u64 = 64 << 20;

impl WorkerRole {
    /// What the running calls leave free.
    pub(super) fn free_capacity(&self) -> Capacity {
        let (all, used) = (self.status.capacity(), self.used);
        Capacity {
            slots: all.slots.saturating_sub(used.slots),
            memory: all.memory.saturating_sub(used.memory),
            gpus: all.gpus.saturating_sub(used.gpus),
        }
    }

    /// Takes the demands that a free slot should start, if any may start now.
    pub(super) fn take_next_portion(
        &mut self,
        links: &mut Links,
    ) -> Option<(NodeId, BatchPortion)> {
        loop {
            let (mut free, mut is_any_asking) = (self.free_capacity(), false);
            for run in self.runs.values() {
                let kept_since =
                    links.now.saturating_sub(KEPT_FREE + run.session.round_trip(links));
                for (batch, _) in run.asked.iter().filter(|(_, since)| *since >= kept_since) {
                    let claimed = &run.claimed[batch];
                    if claimed.header.rule == StartRule::Isolate {
                        return None;
                    }
                    (free, is_any_asking) = (free.without(claimed.requirements()), true);
                }
            }
            let (id, index) = self.first_that_fits(free).filter(|_| !self.is_isolating())?;
            let run = self.runs.get_mut(&id)?;
            let claimed = &run.claimed[&run.waiting[index].batch];
            let is_crowded = is_any_asking || !self.busy_slots.is_empty();
            if claimed.header.rule == StartRule::Isolate && is_crowded {
                return None;
            }
            let portion = run.waiting.remove(index)?;
            if claimed.grant != Grant::Needed {
                return Some((id, portion));
            }
            run.asked.push((portion.batch, links.now));
            run.session.write_urgent(&WorkerReport::Ask(portion.batch), Bytes::new(), links);
        }
    }

    /// The run and the place in its `waiting` of the first demands that fit. Granted and isolated
    /// batches go first, then the run with the fewest slots, and then the one served least.
    fn first_that_fits(&self, mut free: Capacity) -> Option<(NodeId, usize)> {
        let rank = |(id, run): (&NodeId, &ServedRun)| {
            let claimed = &run.claimed[&run.waiting.front()?.batch];
            let (grant, rule) = (claimed.grant, claimed.header.rule);
            let slots = run.running + run.asked.len();
            let rank = (grant != Grant::Granted, rule != StartRule::Isolate, slots, run.served);
            (run.session.backlog() <= BACKLOG).then_some((rank, *id))
        };
        let mut ranked: Vec<_> = self.runs.iter().filter_map(rank).collect();
        ranked.sort_unstable();
        for (_, id) in ranked {
            let run = &self.runs[&id];
            for (index, portion) in run.waiting.iter().enumerate() {
                let requirements = run.claimed[&portion.batch].requirements();
                if free.slots == 0 {
                    return None;
                } else if free.fits(requirements) {
                    return Some((id, index));
                }
                free = free.behind(requirements);
            }
        }
        None
    }

    /// The first `count` GPUs that no running call has.
    pub(super) fn free_gpus(&self, count: u32) -> Vec<String> {
        let is_free = |gpu: &&String| !self.busy_slots.values().any(|busy| busy.gpus.contains(gpu));
        self.status.gpus.iter().filter(is_free).take(count as usize).cloned().collect()
    }
}
