//! What an expression is sure to demand. That may be evaluated early without changing anything.

use std::cmp::Ordering;

use lucid_frontend::core::Primitive;

use super::{Dim, Kind, NodeId, Offsets, Plan, ScopeId, VarId};
use crate::comparison::Comparison;

/// How many nodes one question may look at. It keeps the analysis linear.
const BUDGET: usize = 400;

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

pub fn recurrence(plan: &Plan, variable: VarId, dim: Dim) -> Option<Recurrence> {
    sure_reads(plan, plan.variables[variable].body, Some(variable)).into_iter().find_map(|read| {
        let floor = read
            .floors
            .iter()
            .filter(|(bounded, _)| *bounded == dim)
            .filter_map(|(_, floor)| *floor)
            .max()?;
        let is_predecessor = read.variable == variable && read.offsets.iter().eq([(dim, -1)]);
        is_predecessor.then_some(Recurrence { dim, floor, floors: read.floors })
    })
}

/// For each parameter, whether every call demands it in the call's own context.
pub fn strict_parameters(plan: &Plan, scope: ScopeId) -> Vec<bool> {
    let reads = sure_reads(plan, plan.scopes[scope].body, None);
    let is_sure = |&parameter: &VarId| {
        reads.iter().any(|read| read.variable == parameter && read.floors.is_empty())
    };
    plan.scopes[scope].parameters.iter().map(is_sure).collect()
}

/// Some of the variables that `node`, the body of `within`, demands directly or through others.
pub fn sure_reads(plan: &Plan, node: NodeId, within: Option<VarId>) -> Vec<SureRead> {
    let mut found = Vec::new();
    // Breadth first, so that the budget goes to what is near.
    let mut queue = std::collections::VecDeque::from([(node, Offsets::default(), Floors::new())]);
    for _ in 0..BUDGET {
        let Some((node, mut offsets, mut floors)) = queue.pop_front() else { break };
        let next = match plan.kind(node) {
            &Kind::Read(variable) => {
                let is_new = within != Some(variable)
                    && !found.iter().any(|read: &SureRead| read.variable == variable);
                found.push(SureRead { variable, offsets: offsets.clone(), floors: floors.clone() });
                Vec::from_iter(is_new.then_some(plan.variables[variable].body))
            }
            Kind::Apply(_, all)
            | Kind::Record(_, all)
            | Kind::Native(_, all)
            | Kind::Procedure { arguments: all, .. } => all.clone(),
            Kind::Logic { left: first, .. }
            | Kind::Search { condition: first, .. }
            | Kind::Gather { count: first, .. } => vec![*first],
            &Kind::If { condition, then, otherwise } => {
                let mut higher = floors.clone();
                match far_up(plan, condition, &offsets, &mut higher, 8) {
                    Some(holds) => {
                        floors = higher;
                        vec![if holds { then } else { otherwise }]
                    }
                    // It may be `eod` or an error, and then neither branch is demanded.
                    None => vec![condition],
                }
            }
            &Kind::At { body, dim, tag } => match plan.shift(dim, tag) {
                Some(by) => {
                    offsets.set(dim, offsets.get(dim) + by);
                    floors.push((dim, None));
                    vec![body]
                }
                None => vec![tag],
            },
            _ => vec![],
        };
        queue.extend(
            next.into_iter().take(BUDGET).map(|child| (child, offsets.clone(), floors.clone())),
        );
    }
    found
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
