//! The cells that wait, and who waits for them.
//!
//! A task is one cell or row that can wait for a procedure. While it lacks an operand, it is
//! recorded with that operand's task, and it is evaluated again from its start when that one ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use dmf_core::Value;
use smallvec::SmallVec;

use crate::plan::VarId;
use crate::warehouse::Word;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// Being evaluated by the frame at this depth.
    Running {
        depth: usize,
        woken: bool,
    },
    /// For other tasks.
    Waiting,
    /// To be evaluated again.
    Ready,
    /// For a worker.
    Sent,
    Free,
}

/// A variable in a context.
#[derive(Clone)]
pub struct Place {
    pub variable: VarId,
    /// The tags of the variable's rank.
    pub tags: SmallVec<[i64; 2]>,
    /// How far its search or gathering has got.
    pub position: Option<i64>,
}

pub struct Task {
    pub place: Place,
    pub activation: usize,
    pub row: Option<u64>,
    /// The row that first demanded it.
    pub origin: u64,
    /// For a task inside a function, the root's task that made the call. It may outlive that.
    pub caller: Option<Rc<Place>>,
    /// Whether a scout started it, so that the run need not wait for it.
    pub is_guess: bool,
    pub state: State,
    pub may_end: bool,
    /// One task that it waited for when it last ran.
    pub blocker: u32,
    /// It may name tasks that have ended, whose successors are then woken for nothing.
    pub waiters: SmallVec<[u32; 4]>,
}

/// What has become known of a row.
pub enum RowNews {
    /// It still waits, and will not be `eod`.
    Alive,
    Finished(Value),
}

#[derive(Default)]
pub struct Tasks {
    pub all: Vec<Task>,
    free: Vec<usize>,
    /// Those being evaluated, innermost last.
    pub stack: Vec<usize>,
    /// By origin, so that early rows finish and free their memory first, and then by turn.
    ready: BinaryHeap<Reverse<(u64, u64, usize)>>,
    turns: u64,
    /// Those that are ready too, but would only wait for an input again.
    put_off: Vec<usize>,
    pub news: Vec<(u64, RowNews)>,
    /// How many there have been.
    pub begun: usize,
    /// How many have not ended, leaving out guesses.
    pub wanted: usize,
}

impl Tasks {
    /// Adds a task as the running one.
    pub fn push(&mut self, task: Task) -> usize {
        self.begun += 1;
        self.wanted += usize::from(!task.is_guess);
        let id = self.free.pop().unwrap_or(self.all.len());
        match self.all.get_mut(id) {
            Some(free) => *free = task,
            None => self.all.push(task),
        }
        self.stack.push(id);
        id
    }

    pub fn running(&mut self) -> &mut Task {
        &mut self.all[self.stack[self.stack.len() - 1]]
    }

    pub fn depth(&self, task: usize) -> Option<usize> {
        match self.all[task].state {
            State::Running { depth, .. } => Some(depth),
            _ => None,
        }
    }

    /// If `word` is a task, makes the running one wait for it.
    #[inline]
    pub fn join(&mut self, word: Word) -> Word {
        let Word::Task(awaited) = word else { return word };
        let waiter = self.stack[self.stack.len() - 1] as u32;
        self.running().blocker = awaited as u32;
        let awaited = &mut self.all[awaited];
        if !awaited.waiters.iter().rev().take(8).any(|&known| known == waiter) {
            awaited.waiters.push(waiter);
        }
        Word::awaited(awaited.may_end)
    }

    pub fn make_ready(&mut self, task: usize) {
        self.all[task].state = State::Ready;
        self.turns += 1;
        self.ready.push(Reverse((self.all[task].origin, self.turns, task)));
    }

    pub fn wake_waiters(&mut self, task: usize) {
        for waiter in std::mem::take(&mut self.all[task].waiters) {
            match &mut self.all[waiter as usize].state {
                State::Waiting => self.make_ready(waiter as usize),
                State::Running { woken, .. } => *woken = true,
                State::Ready | State::Sent | State::Free => {}
            }
        }
    }

    pub fn end(&mut self, task: usize) {
        self.all[task].state = State::Free;
        self.wanted -= usize::from(!self.all[task].is_guess);
        self.wake_waiters(task);
        self.free.push(task);
    }

    /// Stops those that run at `depth` and above, until [`Self::take_up`].
    pub fn put_off(&mut self, depth: usize) {
        while let Some(&task) = self.stack.last()
            && self.depth(task) >= Some(depth)
        {
            self.stack.pop();
            self.all[task].state = State::Ready;
            self.put_off.push(task);
        }
    }

    pub fn take_up(&mut self) {
        while let Some(task) = self.put_off.pop() {
            self.make_ready(task);
        }
    }

    pub fn next_ready(&mut self) -> Option<usize> {
        self.ready.pop().map(|Reverse((_, _, task))| task)
    }

    /// The places in the root whose evaluation covers that of every task that has not ended.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let live = self.all.iter().filter(|task| task.state != State::Free);
        live.map(|task| task.caller.as_deref().unwrap_or(&task.place))
    }

    /// Tasks that wait for each other in a ring. Where none is ready or sent, following the
    /// blockers from any that waits must lead to one.
    pub fn deadlock(&self) -> Option<Vec<usize>> {
        let first = self.all.iter().position(|task| task.state == State::Waiting)?;
        let follow = |task| {
            std::iter::successors(Some(task), |&task: &usize| Some(self.all[task].blocker as usize))
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let on_ring = follow(first).find(|&task| !seen.insert(task))?;
        Some(
            [on_ring]
                .into_iter()
                .chain(follow(on_ring).skip(1).take_while(|&task| task != on_ring))
                .collect(),
        )
    }
}
