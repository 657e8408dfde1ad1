//! Takes the events of traced code, to count the work of a run or to explain its rows.

use std::collections::VecDeque;

use dmf_core::Value;

use super::{Cursor, Interpreter, Tasks};
use crate::code::TraceEvent;
use crate::explain::{Cell, DemandTrace, Detail, Explanation, TracedContext};
use crate::plan::{Dims, VarId};
use crate::warehouse::Word;

#[derive(Default)]
pub struct Tracer {
    /// How many times [`TraceEvent::Step`] has come.
    pub steps: u64,
    /// How much an explanation shows, if the run explains its rows.
    detail: Option<Detail>,
    demands: DemandTrace,
    /// The cells of the rows that have started and are not yet explained, oldest first.
    rows: VecDeque<Cell>,
}

impl Tracer {
    pub fn new(detail: Option<Detail>) -> Self {
        Self { detail, ..Self::default() }
    }

    /// Notes that a row starts in the current context.
    pub fn begin_row(&mut self, interpreter: &Interpreter) {
        self.rows.extend(self.detail.map(|_| cell(interpreter, interpreter.code.result(), 0)));
    }

    /// The explanation of the oldest row, which has finished with `value`, if one is wanted.
    pub fn end_row(&mut self, interpreter: &Interpreter, value: &Value) -> Option<Explanation> {
        let row = self.rows.pop_front().filter(|_| *value != Value::Eod)?;
        let print = |context: &TracedContext| interpreter.printed(context.iter().copied());
        Some(self.demands.explain(&row, value, self.detail?, &print))
    }

    /// Takes the event of the instruction before `at`, whose register holds `word`.
    #[cold]
    #[inline(never)]
    pub fn record(
        &mut self,
        interpreter: &Interpreter,
        tasks: &mut Tasks,
        at: Cursor,
        event: TraceEvent,
        word: Word,
    ) {
        let code = interpreter.code;
        let value = || word.is_value().then(|| interpreter.heap.value(word));
        match event {
            TraceEvent::Step => self.steps += 1,
            TraceEvent::Begin(id) => {
                let (variable, cell) = (&code.variables[id], cell(interpreter, id, at.activation));
                // A search or a gathering goes on from where it was, and anything else starts over.
                let resumes = variable.waits && tasks.running().cell.progress.is_some();
                let is_shown = !variable.name.generated || variable.procedure.is_some();
                self.demands.begin(cell, &variable.name, is_shown, variable.waits, resumes);
            }
            TraceEvent::Call => {
                let name = code.site(at.pc - 1).callee.as_ref().expect("a call has a function");
                self.demands.call(name, context(interpreter, &code.site(at.pc - 1).rank));
            }
            TraceEvent::Read(id, home) => {
                let activation = interpreter.find(home, at.activation);
                self.demands.read(&cell(interpreter, id, activation), value());
            }
            TraceEvent::End => self.demands.end(value()),
        }
    }
}

/// A variable's cell in the current context.
fn cell(interpreter: &Interpreter, variable: VarId, activation: usize) -> Cell {
    let context = context(interpreter, &interpreter.code.variables[variable].rank);
    Cell { variable, activation, context }
}

fn context(interpreter: &Interpreter, rank: &Dims) -> TracedContext {
    rank.iter().map(|dim| (dim, interpreter.context[dim])).collect()
}
