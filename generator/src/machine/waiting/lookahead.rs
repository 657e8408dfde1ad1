//! Tests the condition of a waiting search at later tags, so that its calls go out together.
//!
//! The tests run ahead by one tag and a quarter of the way that the search has come. That bounds
//! the work that is wasted if the search stops, even where later tags cost more.

use smallvec::SmallVec;

use super::tasks::{Task, TaskState, Tasks};
use crate::code::Bytecode;
use crate::machine::{Interpreter, RunInputs};
use crate::plan::{Dim, Lookahead, VarId};
use crate::warehouse::Word;
use crate::warehouse::tags::is_shiftable;

/// How far the tests for one [`Lookahead`] have got.
#[derive(Default)]
pub struct LookaheadState {
    /// The task of the search that waited last.
    task: Option<usize>,
    /// That task's tags in the other dimensions.
    tags: SmallVec<[i64; 2]>,
    /// Where the first of the searches with those tags waited, and where this one does.
    start: i64,
    position: i64,
    /// The last tag that has been tested.
    reached: i64,
}

impl LookaheadState {
    /// Notes that the task `id`, a search along `along`, has begun to wait.
    pub fn follow(&mut self, id: usize, task: &Task, along: Dim, code: &Bytecode) {
        let Some(position) = task.cell.progress else { return };
        let others = task.cell.context(code).filter(|(dim, _)| *dim != along);
        let tags: SmallVec<[i64; 2]> = others.map(|(_, tag)| tag).collect();
        // Each element of a filter has a search of its own, which goes on from the one before.
        if self.task.is_none() || self.tags != tags || position < self.position {
            (self.tags, self.start, self.reached) = (tags, position, position);
        }
        (self.task, self.position) = (is_shiftable(position).then_some(id), position);
    }

    /// Moves the context to the next tag that may be tested early, and says whether there is one.
    pub fn advance(
        &mut self,
        lookahead: &Lookahead,
        interpreter: &mut Interpreter,
        tasks: &Tasks,
        inputs: &RunInputs,
        window: usize,
    ) -> bool {
        let Some(Task { state, cell, .. }) = self.task.map(|id| &tasks.all[id]) else {
            return false;
        };
        if *state != TaskState::Waiting || cell.variable != lookahead.search {
            return false;
        }
        cell.restore_context(interpreter);
        if !lookahead.constants.iter().all(|&id| root_cell(interpreter, id).is_value()) {
            return false;
        }
        // Half of the window stays free for calls that are sure to be wanted.
        let lead = (1 + self.position.abs_diff(self.start) / 4).min(window as u64 / 2);
        for tag in self.reached.max(self.position) + 1..=self.position + lead as i64 {
            if !lookahead.inputs.iter().all(|&(input, by)| inputs.has_arrived(input, tag + by)) {
                return false;
            }
            (interpreter.context[lookahead.dim], self.reached) = (tag, tag);
            if root_cell(interpreter, lookahead.condition) == Word::Empty {
                return true;
            }
        }
        false
    }
}

/// What a variable of the root holds in the current context.
fn root_cell(interpreter: &Interpreter, variable: VarId) -> Word {
    let table = &interpreter.code.variables[variable].table;
    interpreter.warehouse.get(table, table.key.len(), 0, &interpreter.context)
}
