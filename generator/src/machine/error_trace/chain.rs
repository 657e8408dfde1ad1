//! The chain of demands that led to an error, from the stack and then from the tasks that wait.

use dmf_core::value::Demander;

use super::ErrorTrace;
use crate::plan::{Name, VarId};

/// The most demands that an error keeps.
const MAX_LENGTH: usize = 10;
/// How many frames, and then how many tasks, are looked at to find them.
const MAX_VISITED: usize = 40;

impl ErrorTrace<'_> {
    /// The chain for an error in the instruction at `pc`, or in the task `idle_task` while nothing
    /// runs. With neither, the error is in the running unit as a whole.
    pub(super) fn chain(&self, pc: Option<usize>, mut idle_task: Option<usize>) -> Vec<Demander> {
        let (mut chain, frames) = (Vec::new(), &self.interpreter.frames);
        let name = |variable: VarId| {
            let variable = &self.code.variables[variable];
            variable.alias.as_ref().unwrap_or(&variable.name)
        };
        let inlined = |pc| self.code.inlined_at(pc).map(name);
        pc.into_iter().flat_map(inlined).for_each(|name| self.extend(&mut chain, name, None));
        let mut running = self.tasks.stack.iter().rev().copied().peekable();
        for depth in (self.interpreter.parked_frames()..frames.len()).rev().take(MAX_VISITED) {
            let task = running.next_if(|&task| self.tasks.depth(task) == Some(depth));
            let Some(pc) = (frames[depth].pc as usize).checked_sub(1) else {
                // The scheduler started this frame, so the chain goes on with its task's waiters.
                idle_task = task;
                break;
            };
            if let Some(variable) = self.demanded_at(pc) {
                self.extend(&mut chain, name(variable), task);
            }
            for name in self.code.site(pc).callee.iter().chain(inlined(pc)) {
                self.extend(&mut chain, name, None);
            }
        }
        let waiters = std::iter::successors(idle_task, |&task| self.tasks.first_waiter(task));
        for task in waiters.take(MAX_VISITED) {
            self.extend(&mut chain, name(self.tasks.all[task].cell.variable), Some(task));
        }
        chain
    }

    /// Adds a demand to the chain. Only a task remembers its context, so a recurrence that has no
    /// tasks is listed once.
    fn extend(&self, chain: &mut Vec<Demander>, name: &Name, task: Option<usize>) {
        let repeats = task.is_none()
            && chain.last().is_some_and(|last| last.span == name.span && last.name == name.text);
        if name.generated || repeats || chain.len() == MAX_LENGTH {
            return;
        }
        let context = task.into_iter().flat_map(|it| self.tasks.all[it].cell.context(self.code));
        let context = self.interpreter.printed(context);
        chain.push(Demander { name: name.text.clone(), span: name.span, context });
    }
}
