//! Starts, suspends and finishes tasks, and turns procedure calls into demands.

use std::rc::Rc;
use std::sync::Arc;

use dmf_core::Value;

use super::chain::Origin;
use super::tasks::{Place, RowNews, State, Task};
use super::{Cursor, Machine, Stop};
use crate::demands::Answer;
use crate::operators;
use crate::plan::{INTENSIONAL, VarId};
use crate::warehouse::Word;

/// How many tasks may wait before calls whose arguments are not ready are put off.
const MAX_TASKS: usize = 1 << 19;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn begin_task(&mut self, variable: VarId, activation: usize) -> usize {
        let caller = (!self.code.variables[variable].in_root).then(|| {
            let Task { caller, place, .. } = self.tasks.running();
            caller.clone().unwrap_or_else(|| Rc::new(place.clone()))
        });
        let Task { is_guess, origin, .. } = *self.tasks.running();
        self.tasks.push(Task { caller, is_guess, origin, ..self.task(variable, activation) })
    }

    /// A task for the current context, to be run by the next frame.
    pub(super) fn task(&self, variable: VarId, activation: usize) -> Task {
        let code = &self.code.variables[variable];
        let tags = code.rank.iter().map(|dim| self.context[dim]).collect();
        Task {
            place: Place { variable, tags, position: None },
            activation,
            row: None,
            origin: u64::MAX,
            caller: None,
            is_guess: false,
            state: State::Running { depth: self.frames.len(), woken: false },
            may_end: code.may_end,
            blocker: 0,
            waiters: Default::default(),
        }
    }

    /// Starts on a task that can now get further, if there is one.
    pub fn start_ready_task(&mut self) -> Option<Cursor> {
        let id = self.tasks.next_ready()?;
        self.restore_context(id);
        self.tasks.stack.push(id);
        let task = &mut self.tasks.all[id];
        task.state = State::Running { depth: self.frames.len(), woken: false };
        let (entry, activation) = (self.code.variables[task.place.variable].entry, task.activation);
        Some(self.start(entry, activation))
    }

    pub(super) fn restore_context(&mut self, task: usize) {
        let task = &self.tasks.all[task];
        for (dim, &tag) in
            self.code.variables[task.place.variable].rank.iter().zip(&task.place.tags)
        {
            self.context[dim] = tag;
        }
    }

    /// Ends an evaluation of the running task. Returns its value, or the task if it must wait.
    #[inline(never)]
    pub(super) fn settle(&mut self, word: Word) -> Word {
        let id = self.tasks.stack.pop().expect("a unit that can wait has a task");
        if !word.is_awaited() {
            self.finish(id, word);
            return word;
        }
        let task = &mut self.tasks.all[id];
        let surely_alive = !word.may_end();
        let is_news = surely_alive && std::mem::replace(&mut task.may_end, false);
        self.tasks.news.extend(task.row.filter(|_| surely_alive).map(|row| (row, RowNews::Alive)));
        match task.state {
            State::Running { woken: true, .. } => self.tasks.make_ready(id),
            State::Running { .. } => task.state = State::Waiting,
            _ => {}
        }
        self.follow(id);
        if is_news {
            // A row that waits for this one may now let the next row start.
            self.tasks.wake_waiters(id);
        }
        Word::Task(id)
    }

    /// Gives a task its value. The context must be the task's.
    fn finish(&mut self, id: usize, word: Word) {
        let task = &self.tasks.all[id];
        match task.row {
            Some(row) => self.tasks.news.push((row, RowNews::Finished(self.heap.value(word)))),
            None => {
                *self.warehouse.cell(
                    &self.code.variables[task.place.variable].table,
                    task.activation,
                    &self.context,
                ) = word
            }
        }
        self.tasks.end(id);
    }

    /// Whether so many tasks wait that results should come in before more are made.
    pub fn is_crowded(&self) -> bool {
        self.tasks.wanted > MAX_TASKS && self.demands.dispatcher().is_some()
    }

    /// Calls the running task's procedure, or says why the machine must stop first.
    #[inline(never)]
    pub(super) fn send(&mut self, first: usize, count: usize) -> Result<Word, fn(Cursor) -> Stop> {
        let is_alone = self.floor.frames == 0;
        if is_alone && std::mem::take(&mut self.gives_way) {
            return Err(Stop::Full);
        }
        let id = self.tasks.stack[self.tasks.stack.len() - 1];
        let Task { place: Place { variable: site, .. }, activation, .. } = self.tasks.all[id];
        let variable = &self.code.variables[site];
        let procedure = variable.procedure.as_ref().expect("only a procedure's variable sends");
        let arguments = &self.registers[first..first + count];
        let awaited =
            Word::awaited(procedure.may_end || arguments.iter().any(|word| word.may_end()));
        if arguments.iter().any(|word| word.is_awaited()) {
            return if is_alone && self.is_crowded() { Err(Stop::Crowded) } else { Ok(awaited) };
        }
        let arguments: Vec<Value> = arguments.iter().map(|&word| self.heap.value(word)).collect();
        // A distributed variable may do something else with `eod` or an error than pass it on.
        if let Some(value) =
            operators::passed_through(&arguments).filter(|_| procedure.id != INTENSIONAL)
        {
            return Ok(self.word(value));
        }
        if !self.demands.has_room() {
            return Err(Stop::Full);
        }
        let tags = self.tags_of(&variable.rank);
        let place = (!procedure.immutable).then(|| (self.path(activation), site.raw(), &tags[..]));
        Ok(match self.demands.ask(procedure.id, arguments, place, id) {
            Answer::Known(value) => self.result_of(site, value, Origin::Running),
            Answer::Later => {
                self.tasks.all[id].state = State::Sent;
                awaited
            }
        })
    }

    /// Finishes a task with what its procedure returned. No evaluation may be paused.
    pub fn receive(&mut self, task: usize, value: Value) {
        self.restore_context(task);
        let word = self.result_of(self.tasks.all[task].place.variable, value, Origin::Task(task));
        self.finish(task, word);
    }

    fn result_of(&mut self, site: VarId, mut value: Value, origin: Origin) -> Word {
        let variable = &self.code.variables[site];
        if let Value::Error(failure) = &mut value
            && failure.span.is_none()
            && variable.procedure.is_some()
        {
            Arc::make_mut(failure).procedure = variable.name.text.to_string();
        }
        self.located(value, variable.name.span, &variable.rank, &Default::default(), origin)
    }

    /// With nothing running, ready or sent, fails one cell on the cycle that the rest wait for.
    pub fn break_cycle(&mut self) {
        let ring = self.tasks.deadlock().expect("an unfinished row waits for something");
        self.restore_context(ring[0]);
        let variables: Vec<VarId> =
            ring.iter().map(|&task| self.tasks.all[task].place.variable).collect();
        let cycle = self.cycle(variables.iter().copied());
        let word = self.result_of(variables[0], cycle, Origin::Task(ring[0]));
        self.finish(ring[0], word);
    }
}
