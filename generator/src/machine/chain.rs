//! The chain of demands that led to an error, from the stack and then from the tasks that wait.

use dmf_core::value::Demander;

use super::Machine;
use super::tasks::State;
use crate::code::Instruction;
use crate::plan::{Dim, Name, VarId};

/// The most demands that an error keeps.
const LONGEST: usize = 10;
/// How many frames, and then how many tasks, are looked at to find them.
const FURTHEST: usize = 40;

/// Where an error arises.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Instruction(usize),
    /// In the running unit, at no instruction in particular.
    Running,
    /// In a task, while nothing runs.
    Task(usize),
}

impl Machine<'_> {
    pub(super) fn chain(&self, origin: Origin) -> Vec<Demander> {
        let mut chain = Vec::new();
        let name = |variable: VarId| {
            let variable = &self.code.variables[variable];
            variable.alias.as_ref().unwrap_or(&variable.name)
        };
        let inlined = |pc| self.code.inlined_at(pc).map(name);
        let mut waiter = None;
        match origin {
            Origin::Instruction(pc) => {
                inlined(pc).for_each(|name| self.extend(&mut chain, name, None))
            }
            Origin::Running => {}
            Origin::Task(task) => waiter = Some(task),
        }
        let mut tasks = self.tasks.stack.iter().rev().copied().peekable();
        for depth in (self.floor.frames..self.frames.len()).rev().take(FURTHEST) {
            let task = tasks.next_if(|&task| self.tasks.depth(task) == Some(depth));
            let Some(pc) = (self.frames[depth].pc as usize).checked_sub(1) else {
                waiter = task;
                break;
            };
            if let Instruction::Demand { variable, .. } = self.code.instructions[pc] {
                self.extend(&mut chain, name(variable), task);
            }
            for name in self.code.function_called_at(pc).into_iter().chain(inlined(pc)) {
                self.extend(&mut chain, name, None);
            }
        }
        let all = &self.tasks.all;
        let next = |&task: &usize| {
            all[task]
                .waiters
                .iter()
                .map(|&waiter| waiter as usize)
                .find(|&waiter| all[waiter].state != State::Free)
        };
        for task in std::iter::successors(waiter, next).take(FURTHEST) {
            self.extend(&mut chain, name(all[task].place.variable), Some(task));
        }
        chain
    }

    /// Only a task knows its context. Without one, a recurrence is listed once.
    fn extend(&self, chain: &mut Vec<Demander>, name: &Name, task: Option<usize>) {
        let repeats = task.is_none()
            && chain.last().is_some_and(|last| last.span == name.span && last.name == name.text);
        if name.generated || repeats || chain.len() == LONGEST {
            return;
        }
        let context = task.map(|task| {
            let task = &self.tasks.all[task];
            self.printed(
                self.code.variables[task.place.variable]
                    .rank
                    .iter()
                    .zip(task.place.tags.iter().copied()),
            )
        });
        chain.push(Demander {
            name: name.text.clone(),
            span: name.span,
            context: context.unwrap_or_default(),
        });
    }

    /// A context as messages show it.
    pub fn printed(&self, context: impl Iterator<Item = (Dim, i64)>) -> Vec<(String, String)> {
        let show = |(dim, tag): (Dim, i64)| {
            let label = &self.code.dimensions[dim];
            // Every call of a plain procedure depends on `time`, though few programs move it.
            let is_shown = !label.name.is_empty() && (dim != 0 || tag != 0);
            is_shown.then(|| (label.name.to_string(), label.tag(self.tags.value(tag)).to_string()))
        };
        context.filter_map(show).collect()
    }
}
