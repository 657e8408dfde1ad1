//! The part of the machine that waits for procedures. It starts, suspends and finishes tasks, and
//! turns procedure calls into demands.

mod calls;
mod lookahead;
mod tasks;

use std::rc::Rc;

use dmf_core::Value;

use lookahead::LookaheadState;
use tasks::{Task, TaskState};
pub use tasks::{TaskAge, TaskCell, Tasks};

use super::error_trace::ErrorTrace;
use super::{Cursor, Interpreter, RunInputs, UnreadInput};
use crate::code::Bytecode;
use crate::demands::Demands;
use crate::plan::VarId;
use crate::rows::RowUpdate;
use crate::warehouse::Word;

/// How many tasks may wait before calls whose arguments are not ready are put off.
const MAX_TASKS: usize = 1 << 19;

/// Why an evaluation cannot go on yet.
pub enum Blocker {
    /// It has a demand to make, and the dispatcher's window is full.
    WindowFull,
    /// It is adding tasks, though very many wait already or some are deferred.
    TooManyTasks,
    /// It needs an element that an input cannot give now.
    Input(UnreadInput),
}

#[derive(Default)]
pub struct Waiting<'a> {
    pub tasks: Tasks,
    pub demands: Demands<'a>,
    /// One for each of [`Bytecode::lookaheads`].
    lookaheads: Vec<LookaheadState>,
    /// What has become known of rows since the scheduler last looked.
    pub row_updates: Vec<(u64, RowUpdate)>,
    /// Set to have the next call stop as if the window were full, so that results can be taken.
    pub should_yield: bool,
}

impl<'a> Waiting<'a> {
    pub fn new(code: &Bytecode, demands: Demands<'a>) -> Self {
        let lookaheads = code.lookaheads.iter().map(|_| LookaheadState::default()).collect();
        Self { demands, lookaheads, ..Self::default() }
    }

    /// Adds the task for a row that starts in the current context.
    pub fn begin_row(&mut self, interpreter: &Interpreter, row: u64) {
        let task = Task::new(interpreter, interpreter.code.result(), 0);
        self.tasks.push(Task { is_row: true, first_row: row, ..task });
    }

    /// Adds the task for an empty cell that the running task demands.
    #[inline(never)]
    pub fn begin_task(
        &mut self,
        interpreter: &mut Interpreter,
        variable: VarId,
        activation: usize,
    ) {
        let Task { ref caller, ref cell, is_speculative, first_row, .. } = *self.tasks.running();
        let in_function = !interpreter.code.variables[variable].in_root;
        let caller = in_function.then(|| caller.clone().unwrap_or_else(|| Rc::new(cell.clone())));
        let task = Task::new(interpreter, variable, activation);
        let id = self.tasks.push(Task { caller, is_speculative, first_row, ..task });
        *interpreter.cell(variable, activation) = Word::Task(id);
    }

    /// Starts on a task that can now get further, if there is one. A ready task must be of a row up
    /// to `last_row`, and a deferred one must have room for its call.
    pub fn start_ready_task(
        &mut self,
        interpreter: &mut Interpreter,
        last_row: u64,
    ) -> Option<Cursor> {
        let has_room = |task: &Task| {
            self.demands.has_room() && self.demands.has_room_for_result(task.cell.variable)
        };
        let id = match self.tasks.pop_ready(last_row) {
            None if self.tasks.oldest_deferred().is_some_and(has_room) => self.tasks.pop_deferred(),
            ready => ready,
        };
        let task = self.tasks.resume(id?, interpreter.frames.len());
        task.cell.restore_context(interpreter);
        Some(interpreter.start(task.cell.variable, task.activation))
    }

    /// Starts on a condition that no search has come to, if there is one that may be tested early.
    pub fn start_lookahead(
        &mut self,
        interpreter: &mut Interpreter,
        inputs: &RunInputs,
    ) -> Option<Cursor> {
        let window = self.demands.window();
        let mut all = interpreter.code.lookaheads.iter().zip(&mut self.lookaheads);
        let condition = all.find_map(|(it, state)| {
            state.advance(it, interpreter, &self.tasks, inputs, window).then_some(it.condition)
        })?;
        let task = Task { is_speculative: true, ..Task::new(interpreter, condition, 0) };
        *interpreter.cell(condition, 0) = Word::Task(self.tasks.push(task));
        Some(interpreter.start(condition, 0))
    }

    /// Ends an evaluation of the running task. Returns its value, or the task if it must wait.
    #[inline(never)]
    pub fn finish_or_wait(&mut self, interpreter: &mut Interpreter, word: Word) -> Word {
        let id = self.tasks.stack.pop().expect("a unit that can wait has a task");
        if !word.is_awaited() {
            self.finish(interpreter, id, word);
            return word;
        }
        let (task, code) = (&mut self.tasks.all[id], interpreter.code);
        let has_ruled_out_eod = !word.may_end() && std::mem::replace(&mut task.may_end, false);
        if task.is_row && !word.may_end() {
            self.row_updates.push((task.first_row, RowUpdate::NotEod));
        }
        if let Some(index) = code.variables[task.cell.variable].lookahead {
            self.lookaheads[index].follow(id, task, code.lookaheads[index].dim, code);
        }
        match task.state {
            TaskState::Running { woken: true, .. } => self.tasks.make_ready(id),
            TaskState::Running { .. } => task.state = TaskState::Waiting,
            _ => {}
        }
        if has_ruled_out_eod {
            // A row that waits for this task may now let the next row start.
            self.tasks.wake_waiters(id);
        }
        Word::Task(id)
    }

    /// Gives a task its value. The context must be the task's.
    fn finish(&mut self, interpreter: &mut Interpreter, id: usize, word: Word) {
        let task = &self.tasks.all[id];
        if task.is_row {
            self.row_updates
                .push((task.first_row, RowUpdate::Finished(interpreter.heap.value(word))));
        } else {
            *interpreter.cell(task.cell.variable, task.activation) = word;
        }
        self.tasks.end(id);
    }

    /// Whether so many tasks wait that results should come in before more are made.
    pub fn has_too_many_tasks(&self) -> bool {
        self.tasks.wanted > MAX_TASKS && self.demands.dispatcher().is_some()
    }

    /// Finishes a task with a value from outside, such as what its procedure returned. No
    /// evaluation may be paused, since this changes the context.
    pub fn receive(&mut self, interpreter: &mut Interpreter, id: usize, mut value: Value) {
        let cell = &self.tasks.all[id].cell;
        cell.restore_context(interpreter);
        if let Value::Error(failure) = &mut value {
            let trace = ErrorTrace::new(interpreter, &self.tasks);
            trace.locate_at_variable(failure, cell.variable, Some(id));
        }
        let word = interpreter.word(value);
        self.finish(interpreter, id, word);
    }

    /// With nothing running, ready or sent, fails one cell on the cycle that the rest wait for.
    pub fn break_cycle(&mut self, interpreter: &mut Interpreter) {
        let cycle = self.tasks.find_cycle().expect("an unfinished row waits for something");
        let variables = cycle.iter().map(|&task| self.tasks.all[task].cell.variable);
        let error = ErrorTrace::new(interpreter, &self.tasks).cycle(variables);
        self.receive(interpreter, cycle[0], error);
    }
}
