//! Tests the condition of a waiting search at later tags, so that its calls go out together.
//!
//! A scout gets ahead by one tag and a quarter of the way that its search has come. That bounds the
//! work that is wasted if the search stops, even where later tags cost more.

use smallvec::SmallVec;

use super::tasks::{State, Task};
use super::{Cursor, Machine};
use crate::plan::{Lookahead, VarId};
use crate::warehouse::Word;
use crate::warehouse::tags::is_shiftable;

/// The state of one [`Lookahead`].
#[derive(Default)]
pub(super) struct Scout {
    /// The task of the search that waited last.
    task: Option<usize>,
    /// Its tags in the other dimensions.
    tags: SmallVec<[i64; 2]>,
    /// Where the first of the searches with those tags waited, and where this one does.
    start: i64,
    position: i64,
    /// The last tag that has been tested.
    reached: i64,
}

impl Machine<'_> {
    /// Notes that a task waits, in case it is a search.
    pub(super) fn follow(&mut self, task: usize) {
        let place = &self.tasks.all[task].place;
        let variable = &self.code.variables[place.variable];
        let (Some(index), Some(position)) = (variable.lookahead, place.position) else { return };
        let (along, scout) = (self.code.lookaheads[index].dim, &mut self.scouts[index]);
        let others = variable.rank.iter().zip(&place.tags).filter(|(dim, _)| *dim != along);
        let tags: SmallVec<[i64; 2]> = others.map(|(_, tag)| *tag).collect();
        // Each element of a filter has a search of its own, which goes on from the one before.
        if scout.task.is_none() || scout.tags != tags || position < scout.position {
            (scout.tags, scout.start, scout.reached) = (tags, position, position);
        }
        (scout.task, scout.position) = (is_shiftable(position).then_some(task), position);
    }

    /// Starts on a condition that no search has come to, if there is one that may be tested.
    pub fn start_scout(&mut self) -> Option<Cursor> {
        let code = self.code;
        let index = (0..self.scouts.len()).find(|&index| self.advance_scout(index))?;
        let condition = code.lookaheads[index].condition;
        let task = self.tasks.push(Task { is_guess: true, ..self.task(condition, 0) });
        *self.warehouse.cell(&code.variables[condition].table, 0, &self.context) = Word::Task(task);
        Some(self.start(code.variables[condition].entry, 0))
    }

    /// Moves the context to the next tag that a scout should test, if it has one.
    fn advance_scout(&mut self, index: usize) -> bool {
        let Lookahead { search, dim, condition, constants, inputs } = &self.code.lookaheads[index];
        let Scout { task: Some(task), start, position, reached, .. } = self.scouts[index] else {
            return false;
        };
        let Task { state, place, .. } = &self.tasks.all[task];
        // Half of the window stays free for calls that are sure to be wanted.
        let lead = (1 + position.abs_diff(start) / 4).min(self.demands.window() as u64 / 2);
        if *state != State::Waiting || place.variable != *search {
            return false;
        }
        self.restore_context(task);
        if !constants.iter().all(|&constant| self.held(constant).is_value()) {
            return false;
        }
        for tag in reached.max(position) + 1..=position + lead as i64 {
            if !inputs.iter().all(|&(input, offset)| self.outside.has_arrived(input, tag + offset))
            {
                return false;
            }
            (self.context[*dim], self.scouts[index].reached) = (tag, tag);
            if self.held(*condition) == Word::Empty {
                return true;
            }
        }
        false
    }

    /// The cell of a variable of the root, in the current context.
    fn held(&self, variable: VarId) -> Word {
        let table = &self.code.variables[variable].table;
        self.warehouse.get(table, table.key.len(), 0, &self.context)
    }
}
