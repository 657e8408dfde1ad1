//! Finds the filters that may test later tags while they wait for an earlier one.
//!
//! Those tests may turn out not to be wanted, so they must have no effects and be sure to end. The
//! condition may call only immutable procedures, and along the search's dimension it may use only
//! `next`, `prev` and recurrences through `fby` that call none.

use lucid_frontend::core::Primitive;
use rustc_hash::FxHashSet;

use super::caching::lift;
use super::{Dim, Facts, Kind, Name, NodeId, Plan, ROOT, VarId, deeper};
use crate::native::Native;

/// How many nodes of one condition are looked at before it is given up.
const BUDGET: usize = 2000;

#[derive(Clone)]
pub struct Lookahead {
    /// The variable whose body is the search.
    pub search: VarId,
    pub dim: Dim,
    /// The variable that holds its condition.
    pub condition: VarId,
    /// What the condition reads that is the same at every tag. It must have its value already.
    pub constants: Vec<VarId>,
    /// The inputs that it reads, each with an offset from its own tag.
    pub inputs: Vec<(usize, i64)>,
}

/// Gives their conditions cells, so that the plan's facts must be derived again.
pub fn find_lookaheads(plan: &mut Plan, facts: &Facts) {
    let mut found = Vec::new();
    // An `asa` starts its search at 0. It stops early, and its guesses would then only be in the way.
    let filters: FxHashSet<VarId> = plan
        .nodes
        .iter()
        .filter_map(|node| match node.kind {
            Kind::At { body, tag, .. }
                if let (&Kind::Read(search), None) = (plan.kind(body), plan.integer(tag)) =>
            {
                Some(search)
            }
            _ => None,
        })
        .collect();
    for (search, variable) in plan.variables.iter_enumerated() {
        let Kind::Search { dim, condition } = *plan.kind(variable.body) else { continue };
        if variable.scope != ROOT || !filters.contains(&search) || !facts[condition].waits {
            continue;
        }
        let lookahead =
            Lookahead { search, dim, condition: search, constants: vec![], inputs: vec![] };
        let mut walk = Walk { plan, facts, lookahead, path: vec![], budget: BUDGET };
        if facts[condition].rank.contains(&dim) && walk.is_safe(condition, Point::default()) {
            found.push((walk.lookahead, condition));
        }
    }
    let give_a_cell = |(lookahead, node): (Lookahead, NodeId)| {
        let name = Name { generated: true, ..plan.variables[lookahead.search].name.clone() };
        Lookahead { condition: lift(plan, node, name), ..lookahead }
    };
    plan.lookaheads = found.into_iter().map(give_a_cell).collect();
}

/// How a walk came to a node.
#[derive(Clone, Copy, Default)]
struct Point {
    offset: i64,
    /// How many tests of the tag, such as that of `fby`, it has passed.
    floors: usize,
}

struct Walk<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    lookahead: Lookahead,
    path: Vec<(VarId, Point)>,
    budget: usize,
}

impl Walk<'_> {
    fn is_safe(&mut self, node: NodeId, at: Point) -> bool {
        let (plan, along) = (self.plan, self.lookahead.dim);
        let Some(left) = self.budget.checked_sub(1) else { return false };
        self.budget = left;
        deeper(|| match *plan.kind(node) {
            Kind::Read(variable) => self.is_safe_to_read(variable, at),
            Kind::At { body, dim, tag } => plan.shift(dim, tag).is_some_and(|by| {
                dim == along && self.is_safe(body, Point { offset: at.offset + by, ..at })
            }),
            Kind::If { condition, then, otherwise } if self.is_floor(condition) => {
                self.is_safe(then, at)
                    && self.is_safe(otherwise, Point { floors: at.floors + 1, ..at })
            }
            Kind::Native(ref native, ref index) if let Native::Input(input) = **native => {
                self.lookahead.inputs.push((input, at.offset));
                plan.tag(index[0]) == Some(along)
            }
            Kind::Procedure { in_scope: Some(_), .. }
            | Kind::Search { .. }
            | Kind::Gather { .. }
            | Kind::Call(_) => false,
            ref kind => kind.children().into_iter().all(|child| self.is_safe(child, at)),
        })
    }

    fn is_safe_to_read(&mut self, id: VarId, at: Point) -> bool {
        let variable = &self.plan.variables[id];
        let fact = &self.facts[variable.body];
        if variable.cached && !fact.rank.contains(&self.lookahead.dim) {
            self.lookahead.constants.push(id);
            return true;
        }
        if let Some((_, before)) = self.path.iter().find(|(outer, _)| *outer == id) {
            return !fact.waits && at.offset < before.offset && at.floors > before.floors;
        }
        self.path.push((id, at));
        let is_safe = self.is_safe(variable.body, at);
        self.path.pop();
        is_safe
    }

    fn is_floor(&self, condition: NodeId) -> bool {
        matches!(self.plan.kind(condition), Kind::Apply(Primitive::LessOrEqual, both)
            if self.plan.tag(both[0]) == Some(self.lookahead.dim) && self.plan.integer(both[1]) == Some(0))
    }
}
