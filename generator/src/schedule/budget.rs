//! Keeps the values of unfinished work within a budget of bytes.
//!
//! Over its budget, a run makes no call whose result is large, and works only on its oldest rows.
//! As those finish, their values are retired, which makes room. If the run can do nothing else, it
//! *stalls*, and the oldest work may go one step further. Values that stay however far that work
//! goes are taken to be kept for good, and no longer count.

use std::time::{Duration, Instant};

use dmf_core::signature::LARGE;
use dmf_core::value::Identity;
use rustc_hash::FxHashSet;

use super::Scheduler;
use crate::footprint::footprint;
use crate::machine::{Interpreter, Machine};
use crate::warehouse::Word;

/// The budget is this much for each slot, but no more than this share of the memory limit.
const BYTES_PER_SLOT: usize = 64 << 20;
const SHARE_OF_MEMORY: u64 = 12;
/// The bytes that a run makes before its values are first measured.
const FIRST_MEASURED_AT: usize = 1 << 20;
/// After this many stalls or finished rows without getting smaller, the values are kept for good.
const MAX_STALLS: u32 = 4;
const MAX_ROWS: u64 = 256;
/// Between two measurements, the run goes on for this many times as long as the first took.
const PAUSE_FACTOR: u32 = 4;

pub struct Budget {
    /// The bytes that are kept for good.
    kept: usize,
    /// Present while the run is over its budget.
    excess: Option<Excess>,
    /// The heap's count of added bytes at which to measure again.
    due_at_added: usize,
    /// How many tasks had ended at the last measurement.
    tasks_ended: usize,
    not_before: Instant,
}

/// The time since the run went over its budget, or since its values were least.
struct Excess {
    least_bytes: usize,
    oldest_row: u64,
    stalls: u32,
    /// The last row that a stall has allowed to go on.
    allowed_row: u64,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            kept: 0,
            excess: None,
            due_at_added: FIRST_MEASURED_AT,
            tasks_ended: 0,
            not_before: Instant::now(),
        }
    }

    /// Takes a measurement, and returns how many bytes are free.
    fn update(&mut self, bytes: usize, budget: usize, oldest_row: u64) -> usize {
        self.excess.take_if(|excess| bytes < excess.least_bytes);
        let is_lasting =
            |it: &mut Excess| it.stalls >= MAX_STALLS || oldest_row >= it.oldest_row + MAX_ROWS;
        let lasting = self.excess.take_if(is_lasting);
        self.kept = lasting.map_or(self.kept.min(bytes), |excess| excess.least_bytes);
        let free = (self.kept + budget).saturating_sub(bytes);
        let start = Excess { least_bytes: bytes, oldest_row, stalls: 0, allowed_row: 0 };
        self.excess = (free == 0).then(|| self.excess.take().unwrap_or(start));
        free
    }
}

/// The bytes of the cells and their values. A large value counts once, however many cells have it.
fn held_bytes(interpreter: &Interpreter) -> usize {
    let (mut seen, mut bytes) = (FxHashSet::default(), 0);
    for value in interpreter.heap.values() {
        if value.size() < LARGE || seen.insert(Identity::of(value)) {
            bytes += footprint(value);
        }
    }
    bytes + interpreter.warehouse.words().count() * size_of::<Word>()
}

impl Scheduler<'_> {
    /// The last row that may be worked on now.
    pub(super) fn last_allowed_row(&self) -> u64 {
        let Some(excess) = &self.budget.excess else { return u64::MAX };
        excess.allowed_row.max(self.rows.oldest() + 2 * self.machine.waiting.demands.slots() as u64)
    }

    /// Whether some work waits for room in the budget.
    fn is_held_back(&self) -> bool {
        let tasks = &self.machine.waiting.tasks;
        let latest_wanted = tasks.first_ready_row().unwrap_or(0).max(self.rows.next());
        latest_wanted > self.last_allowed_row() || tasks.oldest_deferred().is_some()
    }

    /// Measures the values if they may have outgrown the budget.
    pub(super) fn keep_budget(&mut self) {
        // Where nothing can be retired, waiting would make no room.
        if self.retirement.is_none() {
            return;
        }
        let Machine { interpreter, waiting, .. } = &self.machine;
        let room = &waiting.demands.room;
        let is_half_used = room.measured > 0 && room.received > room.measured / 2;
        let has_grown = interpreter.heap.total_added() >= self.budget.due_at_added;
        if (is_half_used || has_grown) && Instant::now() >= self.budget.not_before {
            self.measure();
        }
    }

    /// If measuring might let work go on, how long it is until the next measurement is allowed.
    pub(super) fn time_until_measurement(&self) -> Option<Duration> {
        let has_changed = self.machine.waiting.tasks.ended() != self.budget.tasks_ended;
        (has_changed && self.is_held_back())
            .then(|| self.budget.not_before.saturating_duration_since(Instant::now()))
    }

    /// Frees what it can, and works out how much room there is then.
    pub(super) fn measure(&mut self) {
        let began = Instant::now();
        let Machine { interpreter, waiting, .. } = &mut self.machine;
        if let Some(retirement) = &mut self.retirement {
            retirement.free_all(interpreter, &waiting.tasks, &self.rows);
        }
        interpreter.collect_garbage_now();
        let share = usize::try_from(self.environment.max_memory / SHARE_OF_MEMORY);
        let budget = (BYTES_PER_SLOT * waiting.demands.slots()).min(share.unwrap_or(usize::MAX));
        let bytes = held_bytes(interpreter) + self.rows.held_bytes();
        let free = self.budget.update(bytes, budget, self.rows.oldest());
        let room = &mut waiting.demands.room;
        (room.measured, room.received, room.permits) = (free, 0, 0);
        self.budget.due_at_added = interpreter.heap.total_added() + free.max(budget / 8);
        self.budget.tasks_ended = waiting.tasks.ended();
        self.budget.not_before = Instant::now() + began.elapsed() * PAUSE_FACTOR;
    }

    /// Lets the oldest work go on, when work is held back and no result is to come. Says whether
    /// there is any.
    pub(super) fn end_stall(&mut self) -> bool {
        let tasks = &self.machine.waiting.tasks;
        let next_row = tasks.first_ready_row();
        if next_row.is_none() && tasks.oldest_deferred().is_none() {
            return false;
        }
        self.measure();
        if let Some(excess) = &mut self.budget.excess {
            excess.stalls += 1;
            excess.allowed_row = next_row.unwrap_or(0);
            let demands = &mut self.machine.waiting.demands;
            demands.room.permits = demands.slots();
        }
        true
    }
}
