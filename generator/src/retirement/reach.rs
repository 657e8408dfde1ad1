//! Finds the tags of one dimension at which each variable can still be demanded.
//!
//! It interprets the plan over [`TagRange`]s, starting from the work that is unfinished. A cell
//! that has its value demands nothing more, which is what stops a recurrence from reaching back
//! without end. Its value also says which tag a filter has reached.

use lucid_frontend::core::Primitive;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::range::TagRange;
use crate::code::{Bytecode, TableOwner};
use crate::comparison::Comparison;
use crate::machine::{Interpreter, TaskCell, Tasks};
use crate::plan::{Analysis, Dim, NodeId, NodeKind, Plan, VarId, grow_stack};
use crate::warehouse::{CellMap, CellTable, Word};

/// A body that is wanted in this many ranges is given wider ones, and then [`TagRange::Any`].
const MANY_RANGES: usize = 8;
/// A value that has changed this often is taken to be anything.
const MAX_CHANGES: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Bound {
    /// The least tag among the demands whose tags are known.
    pub lowest: Option<i64>,
    /// Whether there are also demands whose tags are not known.
    pub anywhere: bool,
}

type Bounds = FxHashMap<TableOwner, Bound>;

/// One body in one range of tags.
struct BodyInRange {
    body: NodeId,
    tags: TagRange,
    value: TagRange,
    changes: u8,
    /// The evaluations to repeat when the value changes.
    readers: SmallVec<[usize; 2]>,
}

pub struct Reach<'a> {
    plan: &'a Plan,
    analysis: &'a Analysis,
    interpreter: &'a Interpreter<'a>,
    tasks: &'a Tasks,
    dim: Dim,
    /// Whether to pass over what does not vary along the dimension, such as a whole fold.
    skips_constants: bool,
    evaluations: Vec<BodyInRange>,
    of_body: FxHashMap<NodeId, SmallVec<[usize; 2]>>,
    stale: Vec<usize>,
    running: Option<usize>,
    bounds: Bounds,
    /// The nodes and cells looked at.
    work: usize,
}

impl<'a> Reach<'a> {
    pub fn new(
        plan: &'a Plan,
        analysis: &'a Analysis,
        interpreter: &'a Interpreter<'a>,
        tasks: &'a Tasks,
        dim: Dim,
        skips_constants: bool,
    ) -> Self {
        Self {
            plan,
            analysis,
            interpreter,
            tasks,
            dim,
            skips_constants,
            evaluations: Vec::new(),
            of_body: FxHashMap::default(),
            stale: Vec::new(),
            running: None,
            bounds: FxHashMap::default(),
            work: 0,
        }
    }

    /// Returns the bounds, and the work that they took. `unfinished` has the bodies that may yet be
    /// evaluated, with their tags.
    pub fn solve(mut self, unfinished: &[(NodeId, TagRange)]) -> (Bounds, usize) {
        for &(body, tags) in unfinished {
            self.body(body, tags, None);
        }
        while let Some(index) = self.stale.pop() {
            self.running = Some(index);
            let BodyInRange { body, tags, value: known, .. } = self.evaluations[index];
            let value = self.value(body, tags).or(known);
            let evaluation = &mut self.evaluations[index];
            if value != known {
                evaluation.changes += 1;
                evaluation.value =
                    if evaluation.changes > MAX_CHANGES { TagRange::Any } else { value };
                self.stale.extend(&evaluation.readers);
            }
        }
        (self.bounds, self.work)
    }

    fn varies(&self, node: NodeId) -> bool {
        self.analysis[node].rank.contains(&self.dim)
    }

    /// What is so far known of a body's value. `map` holds its cells.
    fn body(&mut self, body: NodeId, mut tags: TagRange, map: Option<&CellMap>) -> TagRange {
        if !self.varies(body) {
            tags = TagRange::Any;
        }
        let known = self.of_body.entry(body).or_default();
        let (widening, evaluations) = (known.len() / MANY_RANGES, &mut self.evaluations);
        let covers = |wide: TagRange, narrow: TagRange| wide.or(narrow) == wide;
        let find = |tags: TagRange| {
            let fits = |held| if widening > 0 { covers(held, tags) } else { held == tags };
            known.iter().copied().find(|&index| fits(evaluations[index].tags))
        };
        let index = find(tags).unwrap_or_else(|| {
            // A recurrence that has fallen behind starts again after its last cell.
            let behind = map.zip(tags.lowest()).and_then(|(map, tag)| map.last_before(tag));
            let tags = match widening {
                0 => tags,
                1 => behind.map_or(tags.onward(), |filled| TagRange::at(filled + 1).onward()),
                _ => TagRange::Any,
            };
            let (value, readers) = (TagRange::Nothing, SmallVec::new());
            evaluations.push(BodyInRange { body, tags, value, changes: 0, readers });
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

    fn note(&mut self, target: TableOwner, tags: TagRange) {
        let bound = self.bounds.entry(target).or_default();
        bound.lowest = bound.lowest.into_iter().chain(tags.lowest()).min();
        bound.anywhere |= tags == TagRange::Any;
    }

    fn read(&mut self, variable: VarId, tags: TagRange) -> TagRange {
        // A recurrence's loop looks at the cell before the demanded one, and starts over if that is
        // gone. So that cell must stay, even if the body itself would not read it.
        let loops = &self.interpreter.code.variables[variable].loops;
        if loops.iter().any(|it| it.recurrence.dim == self.dim) {
            self.note(
                TableOwner::Variable(variable),
                tags.combine(TagRange::At(1), i64::checked_sub),
            );
        }
        self.note(TableOwner::Variable(variable), tags);
        let (body, warehouse) = (self.plan.variables[variable].body, &self.interpreter.warehouse);
        let code = &self.interpreter.code.variables[variable];
        if !code.in_root || !self.plan.variables[variable].cached {
            return self.body(body, tags, None);
        }
        let CellTable { slot, key } = &code.table;
        let held = warehouse.slots[*slot as usize];
        let (map, mut tag) = match (&key[..], warehouse.map_of(held), tags.lowest()) {
            ([], ..) if held.is_value() => return TagRange::of(held),
            ([only], Some(map), Some(tag)) if only.dim == self.dim => (map, tag),
            _ => return self.body(body, tags, None),
        };
        let (mut value, mut met_a_task) = (TagRange::Nothing, false);
        loop {
            self.work += 1;
            value = value.or(match map.get(tag) {
                word if word.is_value() => TagRange::of(word),
                // The first task is followed by itself, since its search may be far past its own
                // tag.
                Word::Task(task) if !std::mem::replace(&mut met_a_task, true) => {
                    let cell = &self.tasks.all[task].cell;
                    let reached = tag_reached(cell, self.dim, self.plan, self.interpreter.code);
                    self.body(body, reached, Some(map))
                }
                _ => {
                    let rest = if tags == TagRange::At(tag) { tags } else { TagRange::From(tag) };
                    return value.or(self.body(body, rest, Some(map)));
                }
            });
            if tags == TagRange::At(tag) {
                return value;
            }
            tag += 1;
        }
    }

    fn value(&mut self, node: NodeId, tags: TagRange) -> TagRange {
        self.work += 1;
        let (plan, along) = (self.plan, self.dim);
        grow_stack(|| match *plan.kind(node) {
            _ if tags == TagRange::Nothing => tags,
            NodeKind::Literal(dmf_core::Value::Eod) => TagRange::Nothing,
            NodeKind::Literal(_) => plan.integer(node).map_or(TagRange::Any, TagRange::at),
            _ if self.skips_constants && !self.varies(node) => TagRange::Any,
            NodeKind::Read(variable) => self.read(variable, tags),
            NodeKind::Tag(dim) if dim == along => tags,
            NodeKind::At { body, dim, tag } => {
                let moved = self.value(tag, tags);
                self.value(body, if dim == along { moved } else { tags })
            }
            NodeKind::Search { dim, condition } if dim == along => {
                self.value(condition, tags.onward());
                tags.onward()
            }
            NodeKind::Gather { dim, count, body } if dim == along => {
                self.value(count, tags);
                self.value(body, TagRange::From(0));
                TagRange::Any
            }
            NodeKind::If { condition, then, otherwise } => match self.holds(condition, tags) {
                Some(holds) => self.value(if holds { then } else { otherwise }, tags),
                None => {
                    self.value(condition, tags);
                    self.value(then, tags).or(self.value(otherwise, tags))
                }
            },
            NodeKind::Apply(primitive, ref both) if let [left, right] = both[..] => {
                let (left, right) = (self.value(left, tags), self.value(right, tags));
                match (primitive, right) {
                    (Primitive::Add, _) => left.combine(right, i64::checked_add),
                    (Primitive::Subtract, TagRange::At(_)) => left.combine(right, i64::checked_sub),
                    (Primitive::Multiply, TagRange::At(0..)) => {
                        left.combine(right, i64::checked_mul)
                    }
                    (Primitive::Divide, TagRange::At(1..)) => left.combine(right, i64::checked_div),
                    _ => TagRange::Any,
                }
            }
            NodeKind::Call(ref call) => {
                self.note(TableOwner::Call(node), tags);
                self.body(plan.scopes[call.callee].body, tags, None);
                let moves = self.analysis.moves(call.callee).contains(&along);
                for &argument in &call.arguments {
                    self.value(argument, if moves { TagRange::Any } else { tags });
                }
                TagRange::Any
            }
            ref kind => {
                for child in kind.children() {
                    self.value(child, tags);
                }
                TagRange::Any
            }
        })
    }

    /// The value of a condition on the tag alone, such as that of `fby`.
    fn holds(&self, condition: NodeId, tags: TagRange) -> Option<bool> {
        let NodeKind::Apply(primitive, both) = self.plan.kind(condition) else { return None };
        let comparison = Comparison::of(*primitive)?;
        self.plan.tag(both[0]).filter(|dim| *dim == self.dim)?;
        Some(comparison.holds(tags.compare(self.plan.integer(both[1])?)?))
    }
}

/// The body of a variable or of the result, which is the one variable that a plan does not list.
pub fn body_of(plan: &Plan, variable: VarId) -> NodeId {
    plan.variables.get(variable).map_or(plan.result(), |variable| variable.body)
}

/// The tag of `dim` from which a task's evaluation goes on.
pub fn tag_reached(cell: &TaskCell, dim: Dim, plan: &Plan, code: &Bytecode) -> TagRange {
    let body = plan.kind(body_of(plan, cell.variable));
    let searches = matches!(body, NodeKind::Search { dim: along, .. } if *along == dim);
    let own = cell.context(code).find_map(|(other, tag)| (other == dim).then_some(tag));
    cell.progress.filter(|_| searches).or(own).map_or(TagRange::Any, TagRange::at)
}
