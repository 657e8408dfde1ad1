//! Finds the tags of one dimension at which each variable can still be demanded.
//!
//! It interprets the plan over [`Range`]s, starting from the work that is unfinished. A cell that
//! has its value demands nothing more, which is what stops a recurrence from reaching back without
//! end. Its value also says where a filter has got to.

use lucid_frontend::core::Primitive;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::range::Range;
use crate::code::Target;
use crate::comparison::Comparison;
use crate::machine::Machine;
use crate::plan::{Dim, Facts, Kind, NodeId, Plan, VarId, deeper};
use crate::warehouse::{Line, Table, Word};

/// A body that is wanted in this many ranges is given wider ones, and then [`Range::Any`].
const MANY_RANGES: usize = 8;
/// A value that has changed this often is taken to be anything.
const MAX_CHANGES: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Bound {
    /// The least tag among the demands whose tags are known.
    pub lowest: Option<i64>,
    /// Whether there are others.
    pub anywhere: bool,
}

/// One body in one range of tags.
struct Evaluation {
    body: NodeId,
    tags: Range,
    value: Range,
    changes: u8,
    /// The evaluations to repeat when the value changes.
    readers: SmallVec<[usize; 2]>,
}

pub struct Reach<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    machine: &'a Machine<'a>,
    dim: Dim,
    /// Whether to pass over what does not vary along the dimension, such as a whole fold.
    pointwise: bool,
    evaluations: Vec<Evaluation>,
    of_body: FxHashMap<NodeId, SmallVec<[usize; 2]>>,
    stale: Vec<usize>,
    running: Option<usize>,
    pub bounds: FxHashMap<Target, Bound>,
    /// The nodes and cells looked at.
    pub work: usize,
}

impl<'a> Reach<'a> {
    /// `unfinished` has the bodies that may yet be evaluated, with their tags.
    pub fn of(
        plan: &'a Plan,
        facts: &'a Facts,
        machine: &'a Machine<'a>,
        dim: Dim,
        pointwise: bool,
        unfinished: &[(NodeId, Range)],
    ) -> Self {
        let mut reach = Self {
            plan,
            facts,
            machine,
            dim,
            pointwise,
            evaluations: Vec::new(),
            of_body: FxHashMap::default(),
            stale: Vec::new(),
            running: None,
            bounds: FxHashMap::default(),
            work: 0,
        };
        for &(body, tags) in unfinished {
            reach.body(body, tags, None);
        }
        while let Some(index) = reach.stale.pop() {
            reach.running = Some(index);
            let Evaluation { body, tags, value: known, .. } = reach.evaluations[index];
            let value = reach.value(body, tags).or(known);
            let evaluation = &mut reach.evaluations[index];
            if value != known {
                evaluation.changes += 1;
                evaluation.value =
                    if evaluation.changes > MAX_CHANGES { Range::Any } else { value };
                reach.stale.extend(&evaluation.readers);
            }
        }
        reach
    }

    fn varies(&self, node: NodeId) -> bool {
        self.facts[node].rank.contains(&self.dim)
    }

    /// What is so far known of a body's value. `line` holds its cells.
    fn body(&mut self, body: NodeId, mut tags: Range, line: Option<&Line>) -> Range {
        if !self.varies(body) {
            tags = Range::Any;
        }
        let known = self.of_body.entry(body).or_default();
        let (crowded, evaluations) = (known.len() / MANY_RANGES, &mut self.evaluations);
        let covers = |wide: Range, narrow: Range| wide.or(narrow) == wide;
        let find = |tags: Range| {
            let fits = |held| if crowded > 0 { covers(held, tags) } else { held == tags };
            known.iter().copied().find(|&index| fits(evaluations[index].tags))
        };
        let index = find(tags).unwrap_or_else(|| {
            // A recurrence that has fallen behind starts again after its last cell.
            let behind = line.zip(tags.lowest()).and_then(|(line, tag)| line.last_before(tag));
            let tags = match crowded {
                0 => tags,
                1 => behind.map_or(tags.onward(), |filled| Range::at(filled + 1).onward()),
                _ => Range::Any,
            };
            let (value, readers) = (Range::Nothing, SmallVec::new());
            evaluations.push(Evaluation { body, tags, value, changes: 0, readers });
            evaluations.len() - 1
        });
        if !known.contains(&index) {
            known.push(index);
            self.stale.push(index);
        }
        let evaluation = &mut evaluations[index];
        if evaluation.readers.last().copied() != self.running {
            evaluation.readers.extend(self.running);
        }
        evaluation.value
    }

    fn note(&mut self, target: Target, tags: Range) {
        let bound = self.bounds.entry(target).or_default();
        bound.lowest = bound.lowest.into_iter().chain(tags.lowest()).min();
        bound.anywhere |= tags == Range::Any;
    }

    fn read(&mut self, variable: VarId, tags: Range) -> Range {
        // A sweep looks at the cell before, and starts again if that is gone, though its body might have
        // found what it needs in another variable.
        let sweeps = &self.machine.code.variables[variable].sweeps;
        if sweeps.iter().any(|sweep| sweep.recurrence.dim == self.dim) {
            self.note(Target::Variable(variable), tags.combine(Range::At(1), i64::checked_sub));
        }
        self.note(Target::Variable(variable), tags);
        let (body, machine) = (self.plan.variables[variable].body, self.machine);
        let code = &machine.code.variables[variable];
        if !code.in_root || !self.plan.variables[variable].cached {
            return self.body(body, tags, None);
        }
        let Table { slot, key } = &code.table;
        let held = machine.warehouse.slots[*slot as usize];
        let (line, mut tag) = match (&key[..], machine.warehouse.line_of(held), tags.lowest()) {
            ([], ..) if held.is_value() => return Range::of(held),
            ([only], Some(line), Some(tag)) if only.dim == self.dim => (line, tag),
            _ => return self.body(body, tags, None),
        };
        let (mut value, mut met_a_task) = (Range::Nothing, false);
        loop {
            self.work += 1;
            value = value.or(match line.get(tag) {
                word if word.is_value() => Range::of(word),
                // Taken alone, since a search in it may be far ahead of where it started.
                Word::Task(task) if !std::mem::replace(&mut met_a_task, true) => {
                    let reached =
                        machine.tasks.all[task].place.tag(self.dim, self.plan, machine.code);
                    self.body(body, reached, Some(line))
                }
                _ => {
                    let rest = if tags == Range::At(tag) { tags } else { Range::From(tag) };
                    return value.or(self.body(body, rest, Some(line)));
                }
            });
            if tags == Range::At(tag) {
                return value;
            }
            tag += 1;
        }
    }

    fn value(&mut self, node: NodeId, tags: Range) -> Range {
        self.work += 1;
        let (plan, along) = (self.plan, self.dim);
        deeper(|| match *plan.kind(node) {
            _ if tags == Range::Nothing => tags,
            Kind::Literal(dmf_core::Value::Eod) => Range::Nothing,
            Kind::Literal(_) => plan.integer(node).map_or(Range::Any, Range::at),
            _ if self.pointwise && !self.varies(node) => Range::Any,
            Kind::Read(variable) => self.read(variable, tags),
            Kind::Tag(dim) if dim == along => tags,
            Kind::At { body, dim, tag } => {
                let moved = self.value(tag, tags);
                self.value(body, if dim == along { moved } else { tags })
            }
            Kind::Search { dim, condition } if dim == along => {
                self.value(condition, tags.onward());
                tags.onward()
            }
            Kind::Gather { dim, count, body } if dim == along => {
                self.value(count, tags);
                self.value(body, Range::From(0));
                Range::Any
            }
            Kind::If { condition, then, otherwise } => match self.holds(condition, tags) {
                Some(holds) => self.value(if holds { then } else { otherwise }, tags),
                None => {
                    self.value(condition, tags);
                    self.value(then, tags).or(self.value(otherwise, tags))
                }
            },
            Kind::Apply(primitive, ref both) if let [left, right] = both[..] => {
                let (left, right) = (self.value(left, tags), self.value(right, tags));
                match (primitive, right) {
                    (Primitive::Add, _) => left.combine(right, i64::checked_add),
                    (Primitive::Subtract, Range::At(_)) => left.combine(right, i64::checked_sub),
                    (Primitive::Multiply, Range::At(0..)) => left.combine(right, i64::checked_mul),
                    (Primitive::Divide, Range::At(1..)) => left.combine(right, i64::checked_div),
                    _ => Range::Any,
                }
            }
            Kind::Call(ref call) => {
                self.note(Target::Call(node), tags);
                self.body(plan.scopes[call.callee].body, tags, None);
                let moves = self.facts.moves(call.callee).contains(&along);
                for &argument in &call.arguments {
                    self.value(argument, if moves { Range::Any } else { tags });
                }
                Range::Any
            }
            ref kind => {
                for child in kind.children() {
                    self.value(child, tags);
                }
                Range::Any
            }
        })
    }

    /// The value of a condition on the tag alone, such as that of `fby`.
    fn holds(&self, condition: NodeId, tags: Range) -> Option<bool> {
        let Kind::Apply(primitive, both) = self.plan.kind(condition) else { return None };
        let comparison = Comparison::of(*primitive)?;
        self.plan.tag(both[0]).filter(|dim| *dim == self.dim)?;
        Some(comparison.holds(tags.compare(self.plan.integer(both[1])?)?))
    }
}
