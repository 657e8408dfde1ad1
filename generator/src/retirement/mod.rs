//! Retires the results of procedures, and what depends on them, once nothing can demand them.
//!
//! That takes proof, since computing such a value again would run a procedure twice. The same
//! analysis keeps the warehouse from retiring other values that a waiting task will read again.

mod range;
mod reach;

use rustc_hash::FxHashMap;

use range::Range;
use reach::Reach;

use crate::Optimisations;
use crate::code::{Code, Target};
use crate::machine::{Machine, Place};
use crate::plan::{Dim, Dims, Facts, Kind, NodeId, Plan, VarId};
use crate::rows::Rows;
use crate::warehouse::{Table, Word};

/// What one look costs besides its walks, in their steps.
const FIXED_COST: usize = 1024;
/// How many of those steps a tick of the clock pays for. A new task pays for one.
const PAID_BY_TICK: usize = 4096;

/// What retirement needs of a compiled program.
pub struct Analysed {
    plan: Plan,
    facts: Facts,
    /// How many old cells are tolerated. With fewer than usual, looks come more often.
    retained: usize,
}

impl Analysed {
    /// Nothing, if the program never waits or is to keep everything.
    pub fn new(plan: Plan, facts: Facts, optimisations: &Optimisations) -> Option<Self> {
        let retained = optimisations.retained.filter(|_| facts[plan.result()].waits)?;
        Some(Self { plan, facts, retained })
    }
}

pub struct Retirement<'a> {
    analysed: Analysed,
    /// The root's tables that hold results.
    waiting: Vec<(Target, &'a Table)>,
    /// The dimensions that they start with.
    dims: Dims,
    /// The dimension along which rows ascend.
    first_axis: Option<Dim>,
    ticks: usize,
    /// When the next look has been paid for.
    due: usize,
}

impl<'a> Retirement<'a> {
    pub fn new(analysed: Analysed, code: &'a Code, first_axis: Option<Dim>) -> Self {
        let waiting: Vec<_> =
            code.waiting_tables().filter(|(_, table)| !table.key.is_empty()).collect();
        let dims = waiting.iter().map(|(_, table)| table.key[0].dim).chain(first_axis).collect();
        Self { analysed, waiting, dims, first_axis, ticks: 0, due: 0 }
    }

    pub fn tick(&mut self) {
        self.ticks += 1;
    }

    /// Retires what it can, if enough has happened since it last did.
    pub fn look(&mut self, machine: &mut Machine, rows: &Rows) {
        let paid = machine.tasks.begun + self.ticks * PAID_BY_TICK;
        if paid >= self.due {
            let work: usize = self.dims.iter().map(|dim| self.look_along(dim, machine, rows)).sum();
            let scaled = |cost: usize| cost * self.analysed.retained / Optimisations::RETAINED;
            self.due = paid + scaled(scaled(FIXED_COST) + work);
        }
    }

    /// Returns the work that it took.
    fn look_along(&self, dim: Dim, machine: &mut Machine, rows: &Rows) -> usize {
        let (Analysed { plan, facts, .. }, code) = (&self.analysed, machine.code);
        let unfinished = self.unfinished(dim, machine, rows);
        let near = Reach::of(plan, facts, machine, dim, true, &unfinished);
        for (id, variable) in code.variables.iter_enumerated().filter(|(_, code)| !code.waits) {
            let lowest = near.bounds.get(&Target::Variable(id)).and_then(|bound| bound.lowest);
            // A table that is started before the next look may be one that tasks read.
            let is_unused = variable.in_root
                && machine.warehouse.slots[variable.table.slot as usize] == Word::Empty;
            for level in variable.table.key.iter().filter(|level| level.dim == dim) {
                level.wanted_from.set(lowest.unwrap_or(if is_unused {
                    i64::MIN
                } else {
                    i64::MAX
                }));
            }
        }
        let mut work = near.work + code.variables.len() + machine.tasks.all.len();
        let Reach { bounds, work: walked, .. } =
            Reach::of(plan, facts, machine, dim, false, &unfinished);
        for (target, table) in self.waiting.iter().filter(|(_, table)| table.key[0].dim == dim) {
            let bound = bounds.get(target).copied().unwrap_or_default();
            if !bound.anywhere {
                // A sweep finds its start in the array, so a recurrence outside that must be whole.
                let sweeps = matches!(target, Target::Variable(id) if !code.variables[*id].sweeps.is_empty());
                work += machine.warehouse.retire_below(
                    table,
                    bound.lowest.unwrap_or(i64::MAX),
                    !sweeps,
                );
            }
        }
        work + walked
    }

    /// The bodies of the tasks and of the rows to come, with the tags that they have reached.
    fn unfinished(&self, dim: Dim, machine: &Machine, rows: &Rows) -> Vec<(NodeId, Range)> {
        let (plan, code) = (&self.analysed.plan, machine.code);
        let mut tags = FxHashMap::<VarId, Range>::default();
        if let Some(next) = rows.remaining() {
            let ascends = next.filter(|_| self.first_axis == Some(dim));
            tags.insert(code.result(), ascends.map_or(Range::Any, |tag| Range::at(tag).onward()));
        }
        for place in machine.tasks.places() {
            let known = tags.entry(place.variable).or_insert(Range::Nothing);
            *known = known.or(place.tag(dim, plan, code));
        }
        tags.into_iter().map(|(variable, tags)| (body(plan, variable), tags)).collect()
    }
}

/// The result is the one variable that a plan does not list.
fn body(plan: &Plan, variable: VarId) -> NodeId {
    plan.variables.get(variable).map_or(plan.result(), |variable| variable.body)
}

impl Place {
    /// The tag from which its evaluation goes on.
    fn tag(&self, dim: Dim, plan: &Plan, code: &Code) -> Range {
        let searches = matches!(plan.kind(body(plan, self.variable)), Kind::Search { dim: along, .. } if *along == dim);
        let own = code.variables[self.variable].rank.binary_search(&dim).map(|at| self.tags[at]);
        self.position.filter(|_| searches).or(own.ok()).map_or(Range::Any, Range::at)
    }
}
