//! What a worker does as time passes: it pulses, acknowledges, shares work that it cannot start,
//! and lets go of runs that have gone.

use std::time::Duration;

use tracing::info;

use super::Worker;
use super::run::{ACKNOWLEDGE_BY, PATIENCE};
use crate::dispatcher::links::Links;
use crate::dispatcher::process::{Fate, Process};
use crate::dispatcher::timing::{EXPIRY, TICK, beats, seconds};
use crate::wire::{Appetite, Message, WorkerPulse};

/// A worker that starts other runs' work, and has had none of this run's for so long, has room.
const PASSED_OVER: Duration = Duration::from_secs(1);
/// After this silence a generator's process is looked for, if it is on this machine.
const LOOK: u32 = seconds(1);
/// How long a run's work goes on while its broker is out of reach.
const CUT_OFF: u32 = seconds(600);
/// How long a run is kept that has said that it is being stopped.
const SUSPENDED: u32 = seconds(24 * 3600);
/// How long a draining worker waits to hear that its results have arrived.
const LAST_WORD: u32 = seconds(10);

impl Worker {
    /// Something has happened that the next ticks must follow up.
    pub(super) fn stir(&mut self, links: &mut Links) {
        self.stirred = links.now;
        links.wake.timer |= !std::mem::replace(&mut self.ticking, true);
    }

    /// Says whether it needs another tick before the next beat.
    pub fn tick(&mut self, links: &mut Links) -> bool {
        let now = links.now;
        let has_room = self.idle > 0 && !self.has_waiting() && !self.is_isolating();
        let starving = has_room && now >= self.idle_since + TICK;
        let last_start = self.runs.values().map(|run| run.last_start).max().unwrap_or_default();
        let slots = self.open_slots();
        for run in self.runs.values_mut() {
            run.acknowledge_the_overdue(links);
            run.share(links);
            for tap in &mut run.taps {
                tap.shut &= !has_room;
                tap.deepen(slots, links);
            }
            run.adjust_taps(slots, links);
            run.session.hurry(links);
            let passed_over =
                last_start > run.last_start + PASSED_OVER && now < last_start + PASSED_OVER;
            let appetite = if run.waiting.iter().any(|piece| now >= piece.since + PATIENCE) {
                Appetite::Stuck
            } else if run.waiting.is_empty() && run.asked.is_empty() && (starving || passed_over) {
                Appetite::Hungry
            } else {
                Appetite::Fed
            };
            if appetite != Appetite::Stuck {
                run.wanted.clear();
            }
            if std::mem::replace(&mut run.appetite, appetite) != appetite {
                run.session.ask_pulse(links);
            }
        }
        // A reservation may have lapsed.
        self.wake_slot(links);
        self.ticking = !self.runs.is_empty() && now < self.stirred + ACKNOWLEDGE_BY + TICK;
        self.ticking
    }

    pub fn beat(&mut self, links: &mut Links) {
        let mut gone = Vec::new();
        for (id, run) in &mut self.runs {
            run.session.beat(links);
            run.session.ask_pulse(links);
            run.unheard += 1;
            run.silent += u32::from(links.has_echoed(run.session.route));
            if run.unheard > LOOK {
                let expired = if run.suspended {
                    run.unheard > SUSPENDED
                } else {
                    run.silent > beats(EXPIRY) || run.unheard > CUT_OFF
                };
                match Fate::of(run.announcement.process) {
                    Fate::Ended => gone.push(*id),
                    Fate::Unknown if expired => gone.push(*id),
                    Fate::Unknown => {}
                    Fate::Stopped => {
                        (run.silent, run.unheard) = (0, run.unheard.min(LAST_WORD + 1))
                    }
                }
            }
        }
        for id in gone {
            if !self.runs[&id].held.is_empty() {
                info!("run {id} has vanished; cancelling its demands");
            }
            self.end_run(id, links);
        }
        links.wake.watchers |= self.status.draining;
    }

    pub fn is_drained(&self) -> bool {
        self.tasks.is_empty()
            && self.runs.values().all(|run| run.session.backlog() == 0 || run.unheard > LAST_WORD)
    }

    pub fn flush(&mut self, links: &mut Links) {
        self.status.busy = self.tasks.len();
        for run in self.runs.values_mut() {
            run.session.flush(links);
            if run.session.pulse_due {
                let pulse = Box::new(WorkerPulse {
                    round: run.round,
                    status: self.status.clone(),
                    process: Process::current(),
                    appetite: run.appetite,
                    awaits_receipt: self.status.draining && run.session.backlog() > 0,
                });
                run.session.pulse(links, |tally| Message::WorkerPulse(tally, pulse.clone()));
            }
        }
    }
}
