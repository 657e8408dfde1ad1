//! The tasks, and which of them waits for which.
//!
//! A task is one cell or row that can wait for a procedure. While it lacks an operand, it is
//! recorded with that operand's task, and it is evaluated again from its start when that one ends.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use smallvec::SmallVec;

use crate::code::Bytecode;
use crate::machine::Interpreter;
use crate::plan::{Dim, VarId};
use crate::warehouse::Word;

#[derive(Clone, Copy, PartialEq)]
pub enum TaskState {
    /// Being evaluated by the frame at `depth`. If it is `woken`, a task that it awaits has ended
    /// since.
    Running { depth: u32, woken: bool },
    /// It waits for other tasks.
    Waiting,
    /// It is to be evaluated again.
    Ready,
    /// It waits for a worker's result.
    Sent,
    /// It has ended, and its number can be given to another task.
    Free,
}

/// The variable and the context that a task computes.
#[derive(Clone)]
pub struct TaskCell {
    pub variable: VarId,
    /// The tags of the variable's rank.
    pub tags: SmallVec<[i64; 2]>,
    /// The tag that its search or gathering has reached.
    pub progress: Option<i64>,
}

impl TaskCell {
    pub fn context(&self, code: &Bytecode) -> impl Iterator<Item = (Dim, i64)> {
        code.variables[self.variable].rank.iter().zip(self.tags.iter().copied())
    }

    pub fn restore_context(&self, interpreter: &mut Interpreter) {
        self.context(interpreter.code).for_each(|(dim, tag)| interpreter.context[dim] = tag);
    }
}

/// Orders tasks so that finishing the first ones lets the most be retired: by row, then by the tag
/// of the first dimension of their key, and then by when they began.
pub type TaskAge = (u64, i64, usize);

/// It fills two cache lines. A run of quick calls has tens of thousands, and waits mostly for memory.
#[repr(align(64))]
pub struct Task {
    pub cell: TaskCell,
    pub activation: usize,
    /// Whether it computes the row `first_row`. Any other task fills a cell of the warehouse.
    pub is_row: bool,
    /// The row that first demanded it.
    pub first_row: u64,
    /// The rest of its [`TaskAge`].
    pub first_tag: i64,
    pub serial: usize,
    /// For a task inside a function, the cell of the root's task that made the call. That task may
    /// end before this one.
    pub caller: Option<Rc<TaskCell>>,
    /// Whether only a lookahead wants it, so that the run need not wait for it.
    pub is_speculative: bool,
    pub state: TaskState,
    pub may_end: bool,
    /// One task that it waited for when it last ran.
    pub awaited: u32,
    /// The tasks that wait for it. Some may have ended, and a later task with the same number is
    /// then woken needlessly.
    pub waiters: SmallVec<[u32; 4]>,
}

impl Task {
    /// A task for the current context, to be run by the next frame.
    pub fn new(interpreter: &Interpreter, variable: VarId, activation: usize) -> Self {
        let code = &interpreter.code.variables[variable];
        let tags = code.rank.iter().map(|dim| interpreter.context[dim]).collect();
        Self {
            cell: TaskCell { variable, tags, progress: None },
            activation,
            is_row: false,
            first_row: u64::MAX,
            first_tag: code.table.key.first().map_or(0, |level| interpreter.context[level.dim]),
            serial: 0,
            caller: None,
            is_speculative: false,
            state: TaskState::Running { depth: interpreter.frames.len() as u32, woken: false },
            may_end: code.may_end,
            awaited: 0,
            waiters: SmallVec::new(),
        }
    }

    pub fn age(&self) -> TaskAge {
        (self.first_row, self.first_tag, self.serial)
    }
}

#[derive(Default)]
pub struct Tasks {
    pub all: Vec<Task>,
    /// The numbers to give out next, highest first, and those that have become free since.
    free: Vec<u32>,
    freed: Vec<u32>,
    /// The tasks being evaluated, innermost last.
    pub stack: Vec<usize>,
    /// The ready tasks, ordered by `first_row`, so that early rows finish and free their memory
    /// first, and then by when they became ready.
    ready: BinaryHeap<Reverse<(u64, u64, usize)>>,
    turns: u64,
    /// The tasks that are ready, but would only wait for an input again if they ran now.
    postponed: Vec<usize>,
    /// The tasks whose calls wait until the run has room for their results.
    deferred: BTreeMap<TaskAge, usize>,
    /// How many tasks have begun.
    pub begun: usize,
    /// How many tasks have not ended, leaving out speculative ones.
    pub wanted: usize,
}

impl Tasks {
    /// Adds a task as the running one.
    pub fn push(&mut self, mut task: Task) -> usize {
        self.begun += 1;
        task.serial = self.begun;
        self.wanted += usize::from(!task.is_speculative);
        let id = self.next_number();
        match self.all.get_mut(id) {
            Some(free) => *free = task,
            None => self.all.push(task),
        }
        self.stack.push(id);
        id
    }

    /// Tasks mostly end in the order in which they began. Numbers are given out in ascending runs, so
    /// that a long stream of tasks moves through memory in order, which the processor can prefetch.
    fn next_number(&mut self) -> usize {
        if self.free.is_empty() && self.freed.len() > self.all.len() / 8 {
            std::mem::swap(&mut self.free, &mut self.freed);
            self.free.sort_unstable_by_key(|&id| Reverse(id));
        }
        self.free.pop().map_or(self.all.len(), |id| id as usize)
    }

    pub fn running_id(&self) -> usize {
        self.stack[self.stack.len() - 1]
    }

    pub fn running(&mut self) -> &mut Task {
        let id = self.running_id();
        &mut self.all[id]
    }

    /// A task that waits for this one and has not ended.
    pub fn first_waiter(&self, task: usize) -> Option<usize> {
        let mut waiters = self.all[task].waiters.iter().map(|&waiter| waiter as usize);
        waiters.find(|&waiter| self.all[waiter].state != TaskState::Free)
    }

    pub fn depth(&self, task: usize) -> Option<usize> {
        match self.all[task].state {
            TaskState::Running { depth, .. } => Some(depth as usize),
            _ => None,
        }
    }

    /// If `word` is a task, makes the running one wait for it.
    #[inline]
    pub fn await_task(&mut self, word: Word) -> Word {
        let Word::Task(awaited) = word else { return word };
        let waiter = self.running_id() as u32;
        self.running().awaited = awaited as u32;
        let awaited = &mut self.all[awaited];
        if !awaited.waiters.iter().rev().take(8).any(|&known| known == waiter) {
            awaited.waiters.push(waiter);
        }
        Word::awaited(awaited.may_end)
    }

    pub fn make_ready(&mut self, task: usize) {
        self.all[task].state = TaskState::Ready;
        self.turns += 1;
        self.ready.push(Reverse((self.all[task].first_row, self.turns, task)));
    }

    /// If a task waits, makes it ready ahead of all the others.
    pub fn wake_first(&mut self, task: usize) {
        if self.all[task].state == TaskState::Waiting {
            self.all[task].state = TaskState::Ready;
            self.ready.push(Reverse((0, 0, task)));
        }
    }

    pub fn wake_waiters(&mut self, task: usize) {
        for waiter in std::mem::take(&mut self.all[task].waiters) {
            match &mut self.all[waiter as usize].state {
                TaskState::Waiting => self.make_ready(waiter as usize),
                TaskState::Running { woken, .. } => *woken = true,
                TaskState::Ready | TaskState::Sent | TaskState::Free => {}
            }
        }
    }

    pub fn end(&mut self, task: usize) {
        self.all[task].state = TaskState::Free;
        self.wanted -= usize::from(!self.all[task].is_speculative);
        self.wake_waiters(task);
        self.freed.push(task as u32);
    }

    /// How many tasks have ended.
    pub fn ended(&self) -> usize {
        self.begun - (self.all.len() - self.free.len() - self.freed.len())
    }

    pub fn defer(&mut self, task: usize) {
        self.all[task].state = TaskState::Ready;
        self.deferred.insert(self.all[task].age(), task);
    }

    pub fn oldest_deferred(&self) -> Option<&Task> {
        self.deferred.first_key_value().map(|(_, &task)| &self.all[task])
    }

    /// Whether some tasks are deferred, and this one comes after them all.
    pub fn is_younger_than_deferred(&self, task: usize) -> bool {
        self.deferred.last_key_value().is_some_and(|(last, _)| *last < self.all[task].age())
    }

    pub fn pop_deferred(&mut self) -> Option<usize> {
        self.deferred.pop_first().map(|(_, task)| task)
    }

    /// Stops the tasks that run at `depth` and above, until [`Self::ready_postponed`].
    pub fn postpone(&mut self, depth: usize) {
        while let Some(&task) = self.stack.last()
            && self.depth(task) >= Some(depth)
        {
            self.stack.pop();
            self.all[task].state = TaskState::Ready;
            self.postponed.push(task);
        }
    }

    pub fn ready_postponed(&mut self) {
        while let Some(task) = self.postponed.pop() {
            self.make_ready(task);
        }
    }

    pub fn first_ready_row(&self) -> Option<u64> {
        self.ready.peek().map(|Reverse((row, ..))| *row)
    }

    /// Takes the first ready task, unless its row comes after `last_row`.
    pub fn pop_ready(&mut self, last_row: u64) -> Option<usize> {
        self.first_ready_row().filter(|row| *row <= last_row)?;
        self.ready.pop().map(|Reverse((.., task))| task)
    }

    /// Makes a task the running one, in the frame at `depth`.
    pub fn resume(&mut self, id: usize, depth: usize) -> &Task {
        self.stack.push(id);
        self.all[id].state = TaskState::Running { depth: depth as u32, woken: false };
        &self.all[id]
    }

    /// For each task that has not ended, the cell of the root whose evaluation includes it.
    pub fn root_cells(&self) -> impl Iterator<Item = &TaskCell> {
        let live = self.all.iter().filter(|task| task.state != TaskState::Free);
        live.map(|task| task.caller.as_deref().unwrap_or(&task.cell))
    }

    /// Tasks that wait for each other in a cycle. If no task is ready or sent, following `awaited`
    /// from any that waits must lead to one.
    pub fn find_cycle(&self) -> Option<Vec<usize>> {
        let first = self.all.iter().position(|task| task.state == TaskState::Waiting)?;
        let follow = |task| {
            std::iter::successors(Some(task), |&task: &usize| Some(self.all[task].awaited as usize))
        };
        let mut seen = rustc_hash::FxHashSet::default();
        let on_cycle = follow(first).find(|&task| !seen.insert(task))?;
        let others = follow(on_cycle).skip(1).take_while(|&task| task != on_cycle);
        Some([on_cycle].into_iter().chain(others).collect())
    }
}
