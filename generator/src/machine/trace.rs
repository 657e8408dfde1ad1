//! Records the demands of code that explains its rows.

use super::Machine;
use crate::code::Event;
use crate::explain::Cell;
use crate::plan::{Dims, VarId};
use crate::warehouse::Word;

impl Machine<'_> {
    #[cold]
    #[inline(never)]
    pub(super) fn note(&mut self, pc: usize, activation: usize, event: Event, word: Word) {
        let value = |this: &Self| word.is_value().then(|| this.heap.value(word));
        match event {
            Event::Begin(id) => {
                let (variable, cell) = (&self.code.variables[id], self.cell(id, activation));
                // A search or a gathering goes on from where it was, and anything else starts over.
                let resumes = variable.waits && self.tasks.running().place.position.is_some();
                let is_shown = !variable.name.generated || variable.procedure.is_some();
                self.trace.begin(cell, &variable.name, is_shown, variable.waits, resumes);
            }
            Event::Call => {
                let site = self.code.site(pc);
                let name = self.code.function_called_at(pc).expect("the event names its function");
                self.trace.call(name, self.context_of(&site.rank));
            }
            Event::Read(id, home) => {
                let (cell, value) = (self.cell(id, self.find(home, activation)), value(self));
                self.trace.read(&cell, value);
            }
            Event::End => {
                let value = value(self);
                self.trace.end(value);
            }
        }
    }

    /// A variable's cell in the current context.
    pub fn cell(&self, variable: VarId, activation: usize) -> Cell {
        Cell { variable, activation, context: self.context_of(&self.code.variables[variable].rank) }
    }

    fn context_of(&self, rank: &Dims) -> crate::explain::Context {
        rank.iter().map(|dim| (dim, self.context[dim])).collect()
    }
}
