//! Retires the results of procedures, and the values that depend on them, once nothing can demand
//! them. To retire a cell is to drop it from the warehouse.
//!
//! That takes proof, since computing such a value again would run a procedure twice. The same
//! analysis keeps the warehouse from retiring other values that a waiting task will read again.

mod range;
mod reach;
mod readers;
mod tag_form;

use rustc_hash::FxHashMap;

use range::TagRange;
use reach::{Reach, body_of, tag_reached};

use crate::Optimisations;
use crate::code::{Bytecode, TableOwner};
use crate::machine::{Interpreter, Tasks};
use crate::native::Source;
use crate::plan::{Dim, Dims, NodeId, VarId};
use crate::rows::RowQueue;
use crate::warehouse::{CellTable, Word};

/// What one pass costs besides the nodes and cells that it visits, counted in such visits.
const FIXED_COST: usize = 1024;
/// Passes are spaced so that their cost stays in proportion to the run's. Each new task allows one
/// more visit, and each tick of the clock this many.
const PAID_BY_TICK: usize = 4096;

/// A smaller value is not worth a proof of its own.
const LEAST_FREED: usize = 256;

pub struct Retirement<'a> {
    source: &'a Source,
    /// [`Optimisations::retained`]. If that is below its default, passes come more often.
    retained: usize,
    /// The root's tables that hold results.
    waiting: Vec<(TableOwner, &'a CellTable)>,
    /// The first dimensions of their keys, and the first axis.
    dims: Dims,
    /// The dimensions along which rows advance, slowest first.
    axes: Vec<Dim>,
    ticks: usize,
    /// How many visits must have been allowed before the next pass.
    due: usize,
}

impl<'a> Retirement<'a> {
    pub fn new(source: &'a Source, retained: usize, code: &'a Bytecode, axes: Vec<Dim>) -> Self {
        let first_axis = axes.first().copied();
        let waiting: Vec<_> =
            code.waiting_tables().filter(|(_, table)| !table.key.is_empty()).collect();
        let dims = waiting.iter().map(|(_, table)| table.key[0].dim).chain(first_axis).collect();
        Self { source, retained, waiting, dims, axes, ticks: 0, due: 0 }
    }

    pub fn tick(&mut self) {
        self.ticks += 1;
    }

    /// Retires what it can, if enough has happened since it last did.
    pub fn run_if_due(&mut self, interpreter: &mut Interpreter, tasks: &Tasks, rows: &RowQueue) {
        if self.paid(tasks) >= self.due {
            self.run(interpreter, tasks, rows);
            // Tests retain few cells, and have the proof about readers tried on every value.
            if self.retained < Optimisations::RETAINED {
                readers::free_read_values(
                    &self.source.plan,
                    interpreter,
                    tasks,
                    (rows, &self.axes),
                    0,
                );
            }
        }
    }

    fn paid(&self, tasks: &Tasks) -> usize {
        tasks.begun + self.ticks * PAID_BY_TICK
    }

    fn run(&mut self, interpreter: &mut Interpreter, tasks: &Tasks, rows: &RowQueue) {
        let along = |dim| self.retire_along(dim, interpreter, tasks, rows);
        let work: usize = self.dims.iter().map(along).sum();
        let scaled = |cost: usize| cost * self.retained / Optimisations::RETAINED;
        self.due = self.paid(tasks) + scaled(scaled(FIXED_COST) + work);
    }

    /// Retires what it can, and frees the large values whose readers have all finished.
    pub fn free_all(&mut self, interpreter: &mut Interpreter, tasks: &Tasks, rows: &RowQueue) {
        self.run(interpreter, tasks, rows);
        readers::free_read_values(
            &self.source.plan,
            interpreter,
            tasks,
            (rows, &self.axes),
            LEAST_FREED,
        );
    }

    /// Retires the cells of the tables whose keys start with `dim`. Returns how many visits that
    /// took.
    fn retire_along(
        &self,
        dim: Dim,
        interpreter: &mut Interpreter,
        tasks: &Tasks,
        rows: &RowQueue,
    ) -> usize {
        let (Source { plan, analysis, .. }, code) = (self.source, interpreter.code);
        let unfinished = self.unfinished(dim, code, tasks, rows);
        let reach = |skips_constants| {
            Reach::new(plan, analysis, interpreter, tasks, dim, skips_constants).solve(&unfinished)
        };
        // Cells that can be computed again need no proof. They are only told which tags are still
        // wanted.
        let (near, mut work) = reach(true);
        for (id, variable) in code.variables.iter_enumerated().filter(|(_, code)| !code.waits) {
            let lowest = near.get(&TableOwner::Variable(id)).and_then(|bound| bound.lowest);
            // A table that is still empty may be filled before the next pass, and read by tasks.
            let is_unused = variable.in_root
                && interpreter.warehouse.slots[variable.table.slot as usize] == Word::Empty;
            let lowest = lowest.unwrap_or(if is_unused { i64::MIN } else { i64::MAX });
            for level in variable.table.key.iter().filter(|level| level.dim == dim) {
                level.wanted_from.set(lowest);
            }
        }
        let (bounds, more_work) = reach(false);
        work += more_work + code.variables.len() + tasks.all.len();
        for (target, table) in self.waiting.iter().filter(|(_, table)| table.key[0].dim == dim) {
            let bound = bounds.get(target).copied().unwrap_or_default();
            if !bound.anywhere {
                // A loop looks for its start only in a map's array, so a recurrence must keep all
                // its scattered cells.
                let loops = matches!(target, TableOwner::Variable(id) if !code.variables[*id].loops.is_empty());
                let lowest = bound.lowest.unwrap_or(i64::MAX);
                work += interpreter.warehouse.retire_below(table, lowest, !loops);
            }
        }
        work
    }

    /// The bodies of the tasks and of the rows to come, with the tags that they have reached.
    fn unfinished(
        &self,
        dim: Dim,
        code: &Bytecode,
        tasks: &Tasks,
        rows: &RowQueue,
    ) -> Vec<(NodeId, TagRange)> {
        let plan = &self.source.plan;
        let mut tags = FxHashMap::<VarId, TagRange>::default();
        if let Some(next) = rows.remaining() {
            let ascends = next.filter(|_| self.axes.first() == Some(&dim));
            tags.insert(
                code.result(),
                ascends.map_or(TagRange::Any, |tag| TagRange::at(tag).onward()),
            );
        }
        for cell in tasks.root_cells() {
            let known = tags.entry(cell.variable).or_insert(TagRange::Nothing);
            *known = known.or(tag_reached(cell, dim, plan, code));
        }
        tags.into_iter().map(|(variable, tags)| (body_of(plan, variable), tags)).collect()
    }
}
