//! What an expression is sure to demand. That may be evaluated early without changing anything.

use std::cmp::Ordering;
use std::collections::VecDeque;

use index_vec::IndexVec;
use lucid_frontend::core::Primitive;

use super::sorts::{Sort, sorts};
use super::{Dim, Dims, Kind, NodeId, Offsets, Plan, ScopeId, VarId, deeper};
use crate::comparison::Comparison;

/// How many nodes one question may look at. It keeps the analysis linear.
const BUDGET: usize = 600;

/// A variable that is demanded whenever each dimension of `floors` has an integer tag, above the
/// floor if there is one.
#[derive(Clone)]
pub struct SureRead {
    pub variable: VarId,
    pub offsets: Offsets,
    pub floors: Floors,
}

pub type Floors = Vec<(Dim, Option<i64>)>;

/// A variable needs its predecessor along `dim` at every tag above `floor`, so a demand for it can
/// be met by a loop from below.
#[derive(Clone, Debug)]
pub struct Recurrence {
    pub dim: Dim,
    pub floor: i64,
    pub floors: Floors,
}

pub struct Strictness<'a> {
    plan: &'a Plan,
    sorts: IndexVec<NodeId, Sort>,
    /// For each scope and parameter, whether every call demands it in the call's own context.
    parameters: IndexVec<ScopeId, Vec<bool>>,
}

/// An expression that is sure to be demanded.
#[derive(Clone)]
struct Lead {
    node: NodeId,
    offsets: Offsets,
    floors: Floors,
}

impl<'a> Strictness<'a> {
    /// `irregular` are the dimensions to which rows give tags that are not numbers.
    pub fn of(plan: &'a Plan, irregular: Dims) -> Self {
        let parameters =
            plan.scopes.iter().map(|scope| vec![true; scope.parameters.len()]).collect();
        let mut this = Self { plan, sorts: sorts(plan, irregular), parameters };
        // The greatest fixed point: a call that never returns may as well have demanded everything.
        let mut doubted: Vec<ScopeId> = plan.scopes.indices().collect();
        while let Some(id) = doubted.pop() {
            let (scope, mut changed) = (&plan.scopes[id], false);
            let reads = this.sure_reads(scope.body, None);
            for (strict, &parameter) in this.parameters[id].iter_mut().zip(&scope.parameters) {
                if !reads.iter().any(|read| read.variable == parameter && read.floors.is_empty()) {
                    changed |= std::mem::replace(strict, false);
                }
            }
            if changed {
                doubted.extend(scope.calls.iter().map(|&call| plan.nodes[call].scope));
            }
        }
        this
    }

    pub fn is_strict(&self, scope: ScopeId, parameter: usize) -> bool {
        self.parameters[scope][parameter]
    }

    pub fn recurrence(&self, variable: VarId, dim: Dim) -> Option<Recurrence> {
        self.sure_reads(self.plan.variables[variable].body, Some(variable)).into_iter().find_map(
            |read| {
                let floors = read.floors.iter().filter(|(bounded, _)| *bounded == dim);
                let floor = floors.filter_map(|(_, floor)| *floor).max()?;
                let is_predecessor =
                    read.variable == variable && read.offsets.iter().eq([(dim, -1)]);
                is_predecessor.then_some(Recurrence { dim, floor, floors: read.floors })
            },
        )
    }

    /// Some of the variables that `node`, the body of `within`, demands directly or through others.
    pub fn sure_reads(&self, node: NodeId, within: Option<VarId>) -> Vec<SureRead> {
        let mut budget = BUDGET;
        self.follow(
            Lead { node, offsets: Offsets::default(), floors: Floors::new() },
            within,
            &mut budget,
        )
    }

    fn follow(&self, start: Lead, within: Option<VarId>, budget: &mut usize) -> Vec<SureRead> {
        let (plan, mut found, mut forks) = (self.plan, Vec::<SureRead>::new(), Vec::new());
        // Breadth first, so that the budget goes to what is near. Half is kept for the forks.
        let (mut queue, reserve) = (VecDeque::from([start]), *budget / 2);
        while *budget > reserve
            && let Some(mut lead) = queue.pop_front()
        {
            *budget -= 1;
            let next = match *plan.kind(lead.node) {
                Kind::Read(variable) => {
                    let is_new = within != Some(variable)
                        && found.iter().all(|read| read.variable != variable);
                    found.push(SureRead {
                        variable,
                        offsets: lead.offsets.clone(),
                        floors: lead.floors.clone(),
                    });
                    Vec::from_iter(is_new.then_some(plan.variables[variable].body))
                }
                Kind::Apply(_, ref all)
                | Kind::Record(_, ref all)
                | Kind::Native(_, ref all)
                | Kind::Procedure { arguments: ref all, .. } => all.clone(),
                Kind::Logic { left: first, .. }
                | Kind::Search { condition: first, .. }
                | Kind::Gather { count: first, .. } => vec![first],
                Kind::Call(ref call) => {
                    let arguments = call.arguments.iter().zip(&self.parameters[call.callee]);
                    arguments
                        .filter(|(_, strict)| **strict)
                        .map(|(argument, _)| *argument)
                        .collect()
                }
                Kind::If { condition, then, otherwise } => {
                    // Otherwise it may be `eod` or an error, and then neither branch is demanded.
                    if self.sorts[condition] == Sort::Boolean {
                        forks.push([then, otherwise].map(|node| Lead { node, ..lead.clone() }));
                    }
                    let mut floors = lead.floors.clone();
                    if let Some(holds) = far_up(plan, condition, &lead.offsets, &mut floors, 8) {
                        queue.push_back(Lead {
                            node: if holds { then } else { otherwise },
                            offsets: lead.offsets.clone(),
                            floors,
                        });
                    }
                    vec![condition]
                }
                Kind::At { body, dim, tag } => match plan.shift(dim, tag) {
                    Some(by) => {
                        lead.offsets.set(dim, lead.offsets.get(dim) + by);
                        lead.floors.push((dim, None));
                        vec![body]
                    }
                    None => vec![tag],
                },
                _ => vec![],
            };
            queue.extend(next.into_iter().take(BUDGET).map(|node| Lead { node, ..lead.clone() }));
        }
        for [then, otherwise] in forks {
            let (first, second) = deeper(|| {
                (self.follow(then, within, budget), self.follow(otherwise, within, budget))
            });
            for mut read in first {
                if let Some(twin) = second
                    .iter()
                    .find(|twin| twin.variable == read.variable && twin.offsets == read.offsets)
                {
                    read.floors.extend(&twin.floors);
                    found.push(read);
                }
            }
        }
        found
    }
}

/// The value of a condition on tags alone, once they are above the floors that this adds.
fn far_up(
    plan: &Plan,
    node: NodeId,
    offsets: &Offsets,
    floors: &mut Floors,
    depth: u8,
) -> Option<bool> {
    let mut below = |node| far_up(plan, node, offsets, floors, depth.checked_sub(1)?);
    match plan.kind(node) {
        &Kind::Read(variable) => below(plan.variables[variable].body),
        Kind::Apply(Primitive::Not, operand) => below(operand[0]).map(|holds| !holds),
        &Kind::Logic { decisive, left, right } => {
            if below(left)? == decisive {
                Some(decisive)
            } else {
                below(right)
            }
        }
        Kind::Apply(primitive, both) => {
            let comparison = Comparison::of(*primitive)?;
            let dim = plan.tag(both[0])?;
            let bound = i64::from(i32::try_from(plan.integer(both[1])?).ok()?) - offsets.get(dim);
            let holds = comparison.holds(Ordering::Greater);
            floors.push((dim, Some(bound - i64::from(comparison.holds(Ordering::Equal) == holds))));
            Some(holds)
        }
        _ => None,
    }
}
