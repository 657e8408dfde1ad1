//! Retires the results of procedures, and what depends on them, once no row can demand them.

use crate::code::Code;
use crate::machine::Machine;
use crate::plan::{Dim, Reach};
use crate::warehouse::Table;

pub struct Retirement<'a> {
    dim: Dim,
    /// The tag from which the offsets hold.
    from: i64,
    /// Tables that no row demands further back than this offset.
    tables: Vec<(&'a Table, i64)>,
    rows_since_last: usize,
}

impl<'a> Retirement<'a> {
    pub fn new(reach: &Reach, code: &'a Code, machine: &mut Machine) -> Self {
        machine.warehouse.oldest_row = Some((reach.dim, reach.start));
        let mut tables = Vec::new();
        for &(variable, offset) in &reach.variables {
            let calls = code.calls.iter().filter(|call| call.holder == Some(variable));
            let own = calls
                .filter_map(|call| call.table.as_ref())
                .chain([&code.variables[variable].table]);
            let along =
                own.filter(|table| table.key.first().is_some_and(|level| level.dim == reach.dim));
            tables.extend(along.map(|table| (table, offset)));
        }
        Self { dim: reach.dim, from: reach.from, tables, rows_since_last: 0 }
    }

    /// Notes that every row up to one with this tag has finished.
    pub fn row_finished(&mut self, tag: i64, machine: &mut Machine) {
        // Finding the oldest task means looking at all of them, so enough rows must pay for it.
        self.rows_since_last += 1;
        if self.rows_since_last < machine.tasks.all.len() / 8 {
            return;
        }
        self.rows_since_last = 0;
        let oldest = machine.tasks.oldest_origin().map_or(tag, |origin| origin.min(tag));
        machine.warehouse.oldest_row = Some((self.dim, oldest));
        if oldest >= self.from {
            for (table, offset) in &self.tables {
                machine.warehouse.retire_below(table, oldest.saturating_add(*offset));
            }
        }
    }
}
