//! Meets a demand for a recurrence by a loop from its last filled cell, so that the stack stays
//! shallow.

use super::{Cursor, Interpreter};
use crate::code::{Pc, RecurrenceLoop};
use crate::plan::{Dim, Recurrence, VarId};
use crate::warehouse::tags::is_shiftable;
use crate::warehouse::{CellMap, CellTable, Word};

impl Interpreter<'_> {
    /// The tag at which a loop should start, if the current cell needs a predecessor that is empty.
    #[inline(always)]
    pub fn loop_start(
        &mut self,
        table: &CellTable,
        along: &RecurrenceLoop,
        activation: usize,
    ) -> Option<i64> {
        let dim = along.recurrence.dim;
        let tag = self.context[dim];
        if tag <= along.recurrence.floor || !self.is_empty_at(table, activation, dim, tag - 1) {
            return None;
        }
        self.lowest_missing(table, along, activation)
    }

    #[inline(never)]
    fn lowest_missing(
        &mut self,
        table: &CellTable,
        along: &RecurrenceLoop,
        activation: usize,
    ) -> Option<i64> {
        let Recurrence { dim, floor, ref floors } = along.recurrence;
        let tag = self.context[dim];
        let is_above = |&(dim, floor): &(Dim, Option<i64>)| {
            is_shiftable(self.context[dim]) && Some(self.context[dim]) > floor
        };
        if !floors.iter().all(is_above) || !self.is_empty_at(table, activation, dim, tag) {
            return None;
        }
        let map = self.warehouse.get(table, along.level, activation, &self.context);
        let covered = self.warehouse.map_of(map).map_or(0..0, CellMap::covered);
        let mut below = (covered.start.max(floor)..covered.end.min(tag)).rev();
        let last_filled = below.find(|&tag| !self.is_empty_at(table, activation, dim, tag));
        let mut start = last_filled.map_or(floor, |filled| filled + 1);
        while !self.is_empty_at(table, activation, dim, start) {
            start += 1;
        }
        Some(start)
    }

    #[inline(always)]
    fn is_empty_at(&mut self, table: &CellTable, activation: usize, dim: Dim, tag: i64) -> bool {
        let here = std::mem::replace(&mut self.context[dim], tag);
        let word = self.warehouse.get(table, table.key.len(), activation, &self.context);
        self.context[dim] = here;
        word == Word::Empty
    }

    /// Performs [`Instruction::Advance`](crate::code::Instruction::Advance).
    #[inline(always)]
    pub fn advance(&mut self, at: &mut Cursor, variable: VarId, dim: Dim, again: Pc) {
        let table = &self.code.variables[variable].table;
        let (last, mut word) = (self.registers[at.base].raw(), self.registers[at.base + 1]);
        let map = self.warehouse.map(table, at.activation, &self.context);
        let (level, mut tag) = (&table.key[table.key.len() - 1], self.context[dim]);
        *self.warehouse.cell_in(map, level, tag) = word;
        while tag != last {
            tag += 1;
            let cell = self.warehouse.cell_in(map, level, tag);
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
