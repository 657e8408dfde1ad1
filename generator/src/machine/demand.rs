//! Demands for variables, and the loops that meet a recurrence's demand from below.

use super::{Cursor, Machine};
use crate::code::{Home, Pc, Register, Sweep, VariableCode};
use crate::plan::{Dim, VarId};
use crate::warehouse::Word;
use crate::warehouse::tags::is_shiftable;

impl Machine<'_> {
    /// Puts a cell's value or task in `dst`, or goes into the unit that will.
    #[inline(always)]
    pub(super) fn demand(&mut self, at: &mut Cursor, dst: Register, id: VarId, home: Home) {
        let (variable, activation) = (&self.code.variables[id], self.find(home, at.activation));
        let register = at.base + dst as usize;
        if let Some(dim) = variable.advances {
            self.registers[register] = Word::Int(self.context[dim]);
        }
        for sweep in &variable.sweeps {
            let dim = sweep.recurrence.dim;
            if let Some(start) = self.sweep_start(variable, sweep, activation) {
                self.registers[register] =
                    Word::Int(std::mem::replace(&mut self.context[dim], start));
                if variable.advances == Some(dim) {
                    break;
                }
                return self.enter(at, sweep.entry, dst, activation);
            }
        }
        let depth = self.frames.len();
        let cell = self.warehouse.cell(&variable.table, activation, &self.context);
        match *cell {
            Word::Empty if variable.waits => {
                let task = self.begin_task(id, activation);
                *self.warehouse.cell(&variable.table, activation, &self.context) = Word::Task(task);
            }
            Word::Empty => *cell = Word::Running(depth),
            // An evaluation that waits for an input has it. Computing it twice is harmless.
            Word::Running(parked) if parked < self.floor.frames => *cell = Word::Running(depth),
            word => return self.registers[register] = self.unless_cycle(at.pc - 1, word),
        }
        self.enter(at, variable.entry, dst, activation);
    }

    /// What a cell that is not empty gives to the demand at `pc`.
    #[inline(always)]
    fn unless_cycle(&mut self, pc: usize, word: Word) -> Word {
        match word {
            Word::Running(depth) => self.cycle_on_stack(pc, depth),
            // One that a parked evaluation is computing is not on this path, and can be joined.
            Word::Task(task)
                if let Some(depth) = self.tasks.depth(task)
                    && depth >= self.floor.frames =>
            {
                self.cycle_on_stack(pc, depth)
            }
            _ => word,
        }
    }

    /// The tag of an empty cell from which to fill up to the current one, if its predecessor is
    /// needed and missing.
    #[inline(always)]
    fn sweep_start(
        &mut self,
        variable: &VariableCode,
        sweep: &Sweep,
        activation: usize,
    ) -> Option<i64> {
        let tag = self.context[sweep.recurrence.dim];
        if tag <= sweep.recurrence.floor
            || !self.is_empty_at(variable, activation, sweep.recurrence.dim, tag - 1)
        {
            return None;
        }
        self.lowest_missing(variable, sweep, activation)
    }

    #[inline(never)]
    fn lowest_missing(
        &mut self,
        variable: &VariableCode,
        sweep: &Sweep,
        activation: usize,
    ) -> Option<i64> {
        let (dim, floor) = (sweep.recurrence.dim, sweep.recurrence.floor);
        let tag = self.context[dim];
        let is_above = |&(dim, floor): &(Dim, Option<i64>)| {
            is_shiftable(self.context[dim]) && Some(self.context[dim]) > floor
        };
        if !sweep.recurrence.floors.iter().all(is_above)
            || !self.is_empty_at(variable, activation, dim, tag)
        {
            return None;
        }
        let covered =
            self.warehouse.covered(&variable.table, sweep.level, activation, &self.context);
        let mut below = (covered.start.max(floor)..covered.end.min(tag)).rev();
        let mut start = below
            .find(|&tag| !self.is_empty_at(variable, activation, dim, tag))
            .map_or(floor, |filled| filled + 1);
        while !self.is_empty_at(variable, activation, dim, start) {
            start += 1;
        }
        Some(start)
    }

    #[inline(always)]
    fn is_empty_at(
        &mut self,
        variable: &VariableCode,
        activation: usize,
        dim: Dim,
        tag: i64,
    ) -> bool {
        let here = std::mem::replace(&mut self.context[dim], tag);
        let word = self.warehouse.get(
            &variable.table,
            variable.table.key.len(),
            activation,
            &self.context,
        );
        self.context[dim] = here;
        word == Word::Empty
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, at: &mut Cursor, variable: VarId, dim: Dim, again: Pc) {
        let table = &self.code.variables[variable].table;
        let (last, mut word) = (self.registers[at.base].raw(), self.registers[at.base + 1]);
        let line = self.warehouse.line(table, at.activation, &self.context);
        let (level, mut tag) = (&table.key[table.key.len() - 1], self.context[dim]);
        *self.warehouse.cell_in(line, level, tag) = word;
        while tag != last {
            tag += 1;
            let cell = self.warehouse.cell_in(line, level, tag);
            word = *cell;
            if word == Word::Empty {
                *cell = Word::Running(self.frames.len() - 1);
                (self.context[dim], at.pc) = (tag, again as usize);
                return;
            }
        }
        self.context[dim] = last;
        self.leave(at, word);
    }
}
