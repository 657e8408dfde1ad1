//! Threads that compute blocks of a shared expression ahead of the loop that reads it.
//!
//! Each has a runner of its own. A block may lie past the end of the loop, and may never finish,
//! so the pool can drop any block at any time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use dmf_core::Value;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Outcome, Outside, Runner};
use crate::intrinsic::Intrinsic;
use crate::native::backend::Interrupter;
use crate::native::boxed::{EMPTY, HANDLE, PAYLOAD};
use crate::native::kinds::Form;
use crate::native::{Compiled, Source};

/// The most cells in a block, and how long one should take.
pub const MAX_BLOCK: usize = 1 << 14;
const BLOCK_TIME: Duration = Duration::from_micros(400);
/// How many blocks each thread may be ahead of the loop.
const AHEAD: usize = 8;

/// Consecutive tags of one shared expression.
#[derive(Clone, PartialEq)]
pub struct Range {
    pub shared: usize,
    pub others: Vec<i64>,
    pub first: i64,
}

struct Block {
    /// It tells this block from an earlier one at the same tags.
    number: u64,
    size: usize,
    cells: Option<Vec<u64>>,
}

#[derive(Default)]
struct Queue {
    /// What the next block starts with. `None` while there is nothing to do.
    next: Option<Range>,
    block_size: usize,
    /// By their first tags.
    blocks: BTreeMap<i64, Block>,
    begun: u64,
    interrupters: Vec<Interrupter>,
    is_closed: bool,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_room: Condvar,
    has_block: Condvar,
}

pub struct Pool {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

/// What [`Pool::take`] has found.
pub enum Taken {
    /// The tag of the first cell, and the cells.
    Cells(i64, Vec<u64>),
    /// The block is not finished. It has this many cells.
    Pending(usize),
}

impl Pool {
    pub fn new(compiled: &Arc<Compiled>, source: &Arc<Source>, threads: usize) -> Self {
        let shared = Arc::new(Shared::default());
        let spawn = |_| {
            let (compiled, source, shared) = (compiled.clone(), source.clone(), shared.clone());
            let work = move || {
                Runner::new(compiled, source, 1)
                    .into_iter()
                    .for_each(|it| work(it, &shared, threads))
            };
            std::thread::Builder::new().name("gipsy-native".into()).spawn(work).ok()
        };
        Self { threads: (0..threads).filter_map(spawn).collect(), shared }
    }

    /// Drops all blocks, and goes on with blocks of `size` cells from `next`, if there is one.
    pub fn restart(&self, next: Option<Range>, size: usize) {
        let mut queue = self.shared.queue.lock();
        (queue.next, queue.block_size) = (next, size.clamp(1, MAX_BLOCK));
        queue.blocks.clear();
        queue.interrupters.iter().for_each(Interrupter::request_pause);
        self.shared.has_room.notify_all();
    }

    /// Waits a moment for the block with this tag, and drops those before it. `None` if the threads
    /// are not coming to that tag.
    pub fn take(&self, wanted: &Range, patience: Duration) -> Option<Taken> {
        let (mut queue, deadline) = (self.shared.queue.lock(), Instant::now() + patience);
        loop {
            let next = queue
                .next
                .as_ref()
                .filter(|it| (it.shared, &it.others) == (wanted.shared, &wanted.others))?
                .first;
            let count = queue.blocks.len();
            queue.blocks.retain(|first, block| first + block.size as i64 > wanted.first);
            if queue.blocks.len() < count {
                queue.interrupters.iter().for_each(Interrupter::request_pause);
                self.shared.has_room.notify_all();
            }
            let size = match queue.blocks.first_entry() {
                Some(entry) if *entry.key() > wanted.first => return None,
                Some(entry) if entry.get().cells.is_some() => {
                    let (first, block) = entry.remove_entry();
                    self.shared.has_room.notify_one();
                    return Some(Taken::Cells(first, block.cells?));
                }
                Some(entry) => entry.get().size,
                None if next == wanted.first => MAX_BLOCK,
                None => return None,
            };
            if self.shared.has_block.wait_until(&mut queue, deadline).timed_out() {
                // That lets each thread see whether it is stuck.
                queue.interrupters.iter().for_each(Interrupter::request_pause);
                return Some(Taken::Pending(size));
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.restart(None, 1);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

/// A shared expression reads no input.
struct Nothing;

impl Outside for Nothing {
    fn apply(&mut self, intrinsic: &Intrinsic, operands: &[Value]) -> Option<Value> {
        let Intrinsic::Pure(operation) = intrinsic else { return None };
        Some(operation.apply(operands).unwrap_or_else(Value::error))
    }
}

fn work(mut runner: Runner, shared: &Shared, threads: usize) {
    let Ok(buffer) = runner.memory.allocate(MAX_BLOCK) else { return };
    let mut queue = shared.queue.lock();
    queue.interrupters.push(runner.interrupter());
    while !queue.is_closed {
        let Some(range) = queue.next.clone().filter(|_| queue.blocks.len() < AHEAD * threads)
        else {
            shared.has_room.wait(&mut queue);
            continue;
        };
        let (size, number, began) = (queue.block_size, queue.begun, Instant::now());
        queue.next.iter_mut().for_each(|next| next.first += size as i64);
        queue.blocks.insert(range.first, Block { number, size, cells: None });
        queue.begun += 1;
        let is_wanted =
            || shared.queue.lock().blocks.get(&range.first).is_some_and(|it| it.number == number);
        let cells = MutexGuard::unlocked(&mut queue, || {
            compute(&mut runner, &range, buffer, size, is_wanted)
        });
        if let Some(block) = queue.blocks.get_mut(&range.first).filter(|it| it.number == number) {
            block.cells = Some(cells);
            let fitting = size as u128 * BLOCK_TIME.as_nanos() / began.elapsed().as_nanos().max(1);
            queue.block_size = (fitting as usize).clamp(1, MAX_BLOCK.min(2 * size));
            shared.has_block.notify_one();
        }
    }
}

/// The cells that it cannot compute are empty, and the loop then computes them itself.
fn compute(
    runner: &mut Runner,
    range: &Range,
    buffer: usize,
    size: usize,
    is_wanted: impl Fn() -> bool,
) -> Vec<u64> {
    let layout = runner.compiled.layout.shared[range.shared];
    let arguments =
        [buffer as i64, range.first, size as i64].into_iter().chain(range.others.iter().copied());
    runner.memory.words()[buffer..][..size].fill(EMPTY);
    runner.begin(layout.entry, &Vec::from_iter(arguments.map(|argument| argument as u64)));
    while let Outcome::Paused = runner.resume(&mut Nothing)
        && is_wanted()
        && !runner.is_stuck()
    {}
    // A handle means nothing to another runner.
    let shareable = |&cell: &u64| {
        if layout.form == Form::Number && cell & !PAYLOAD == HANDLE { EMPTY } else { cell }
    };
    runner.memory.words()[buffer..][..size].iter().map(shareable).collect()
}
