//! Turns the procedure calls of tasks into demands, and gives the tasks their results.

use std::time::Duration;

use dmf_core::fusion::FusedResult;
use dmf_core::{Outcome, Signature, Value};
use smallvec::SmallVec;

use super::tasks::{Task, TaskAge, TaskCell, TaskState};
use super::{Blocker, Waiting};
use crate::demands::Call;
use crate::machine::{ErrorTrace, Interpreter};
use crate::operators::passed_through;
use crate::plan::{INTENSIONAL, VarId};
use crate::warehouse::Word;

/// What a producer's cell holds once a worker has passed its result on. Nothing reads it.
const PASSED_ON: Value = Value::Bool(false);

/// The task that computes a variable's cell in the current context, if there is one.
fn task_of(interpreter: &Interpreter, variable: VarId, activation: usize) -> Option<usize> {
    let table = &interpreter.code.variables[variable].table;
    match interpreter.warehouse.get(table, table.key.len(), activation, &interpreter.context) {
        Word::Task(task) => Some(task),
        _ => None,
    }
}

impl Waiting<'_> {
    /// Calls the running task's procedure, with `count` registers from `first` as its arguments.
    #[inline(never)]
    pub fn call_procedure(
        &mut self,
        interpreter: &mut Interpreter,
        first: usize,
        count: usize,
    ) -> Result<Word, Blocker> {
        let none_is_parked = interpreter.parked_frames() == 0;
        if none_is_parked && std::mem::take(&mut self.should_yield) {
            return Err(Blocker::WindowFull);
        }
        let id = self.tasks.running_id();
        let site = self.tasks.all[id].cell.variable;
        let procedure = interpreter.code.variables[site].procedure.as_ref();
        let procedure = procedure.expect("only a procedure's variable calls");
        let words = &interpreter.registers[first..first + count];
        let awaited = Word::awaited(procedure.may_end || words.iter().any(|it| it.may_end()));
        if words.iter().any(|word| word.is_awaited()) {
            if self.join_producers(interpreter, words) {
                return Ok(Word::Awaited);
            }
            let must_stop = none_is_parked && self.has_too_many_tasks();
            return if must_stop { Err(Blocker::TooManyTasks) } else { Ok(awaited) };
        }
        let arguments: Vec<Value> = words.iter().map(|&it| interpreter.heap.value(it)).collect();
        // A distributed variable may do something else with `eod` or an error than pass it on.
        if let Some(value) = passed_through(&arguments).filter(|_| procedure.id != INTENSIONAL) {
            return Ok(interpreter.word(value));
        }
        if !self.demands.has_room() {
            return Err(Blocker::WindowFull);
        }
        let result = match self.demands.sites.get(site).map(|site| site.has_large_results()) {
            None => Some(Value::error("this run has no workers for the procedure")),
            Some(true) if !self.take_room_for_result(id) => {
                // An older task is not parked, since it would then wait for every deferred one.
                if none_is_parked && self.tasks.is_younger_than_deferred(id) {
                    return Err(Blocker::TooManyTasks);
                }
                self.tasks.defer(id);
                None
            }
            Some(_) => self.make_call(interpreter, &[], arguments),
        };
        let Some(mut value) = result else { return Ok(awaited) };
        if let Value::Error(failure) = &mut value {
            ErrorTrace::new(interpreter, &self.tasks).locate_at_variable(failure, site, None);
        }
        Ok(interpreter.word(value))
    }

    /// Whether a task may make a call with a large result now. Older tasks have the first right.
    fn take_room_for_result(&mut self, id: usize) -> bool {
        let task = &self.tasks.all[id];
        let is_first = self.tasks.oldest_deferred().is_none_or(|oldest| task.age() < oldest.age());
        let has_room = is_first && self.demands.has_room_for_result(task.cell.variable);
        self.demands.room.permits = self.demands.room.permits.saturating_sub(has_room.into());
        has_room
    }

    /// Fuses the running task's call with those of its producers, if it awaits nothing else and they
    /// are all held. Says whether it did.
    fn join_producers(&mut self, interpreter: &Interpreter, words: &[Word]) -> bool {
        let Task { cell: TaskCell { variable, .. }, activation, .. } = *self.tasks.running();
        let Some(site) = self.demands.sites.get(variable) else { return false };
        let awaited = site.producers.iter().filter(|(argument, _)| words[*argument].is_awaited());
        let tasks = awaited.filter_map(|&(_, producer)| task_of(interpreter, producer, activation));
        let producers: SmallVec<[TaskAge; 2]> = tasks.map(|it| self.tasks.all[it].age()).collect();
        if producers.len() != words.iter().filter(|word| word.is_awaited()).count() {
            return false;
        }
        let given = |word: &Word| (!word.is_awaited()).then(|| interpreter.heap.value(*word));
        if words.iter().filter_map(given).any(|it| matches!(it, Value::Eod | Value::Error(_))) {
            self.demands.release(&producers);
            return false;
        }
        let arguments: Vec<_> = words.iter().map(|it| given(it).unwrap_or(Value::Eod)).collect();
        let can_fuse = self.demands.can_fuse(&producers, &arguments);
        if can_fuse {
            self.make_call(interpreter, &producers, arguments);
        }
        can_fuse
    }

    /// Makes the running task's call, and returns its result if that is known already.
    fn make_call(
        &mut self,
        interpreter: &Interpreter,
        producers: &[TaskAge],
        arguments: Vec<Value>,
    ) -> Option<Value> {
        let id = self.tasks.running_id();
        let Task { cell: TaskCell { variable: site, .. }, activation, .. } = self.tasks.all[id];
        let variable = &interpreter.code.variables[site];
        let tags = interpreter.tags_of(&variable.rank);
        let is_plain = variable.procedure.as_ref().is_some_and(|procedure| !procedure.immutable);
        let context = is_plain.then(|| (interpreter.call_path(activation), &tags[..]));
        let (call, consumer) = (Call::new(site, id, context), self.demands.sites[site].consumer);
        if consumer.is_some() || !producers.is_empty() {
            self.demands.fuse(call, self.tasks.all[id].age(), producers, arguments);
        } else if let Some(value) = self.demands.request(call, arguments, context) {
            return Some(value);
        }
        self.tasks.all[id].state = TaskState::Sent;
        if let Some(consumer) = consumer.and_then(|it| task_of(interpreter, it, activation)) {
            self.tasks.wake_first(consumer);
        }
        None
    }

    /// Sends the calls that were kept for fusing, as far as slots would be idle without them.
    pub fn feed_idle_slots(&mut self) {
        self.demands.feed_idle_slots().into_iter().for_each(|task| self.tasks.make_ready(task));
    }

    /// Defers the unsent calls whose results the run has no room for.
    pub fn defer_large_calls(&mut self) {
        self.demands.take_back_large_calls().into_iter().for_each(|task| self.tasks.defer(task));
    }

    /// Finishes the tasks that wait for a demand's first or only call.
    pub fn receive_result(
        &mut self,
        interpreter: &mut Interpreter,
        signature: Signature,
        value: Value,
        computing: Duration,
    ) {
        let [waiting, later] = self.demands.complete(signature, &value, computing);
        waiting.into_iter().for_each(|task| self.receive(interpreter, task, value.clone()));
        later.into_iter().for_each(|task| self.tasks.make_ready(task));
    }

    /// Finishes the tasks of a fused demand. Those whose calls the worker left out start again.
    pub fn receive_fused(
        &mut self,
        interpreter: &mut Interpreter,
        signature: Signature,
        results: Vec<Option<FusedResult>>,
    ) {
        let site_of = |task: usize| self.tasks.all[task].cell.variable;
        let tasks = self.demands.complete_fused(signature, &results, site_of);
        let mut results = results.into_iter();
        for task in tasks {
            match results.next().flatten().map(|result| result.outcome) {
                Some(None) => self.receive(interpreter, task, PASSED_ON),
                Some(Some(Outcome::Returned(value))) => self.receive(interpreter, task, value),
                _ => self.tasks.make_ready(task),
            }
        }
    }
}
