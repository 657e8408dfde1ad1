//! Finds the filters that may test later tags while they wait for an earlier one.
//!
//! Those tests may turn out not to be wanted, so they must have no effects and be sure to end. The
//! condition may call only immutable procedures, and along the search's dimension it may use only
//! `next`, `prev` and recurrences through `fby` that call none.

use lucid_frontend::core::Primitive;
use rustc_hash::FxHashSet;

use super::caching::lift;
use super::{Analysis, Lookahead, Name, Node, NodeId, NodeKind, Plan, ROOT, VarId, grow_stack};
use crate::intrinsic::Intrinsic;

/// How many nodes of one condition are looked at before it is given up.
const BUDGET: usize = 2000;

/// Fills in `plan.lookaheads`. Their conditions become variables, so the plan must be analysed
/// again.
pub fn find_lookaheads(plan: &mut Plan, analysis: &Analysis) {
    let mut found = Vec::new();
    // An `asa`, which starts its search at a constant tag, is left out. It ends at its first match,
    // and tests of later tags would then only delay the run.
    let filtering_search = |node: &Node| {
        let NodeKind::At { body, tag, .. } = node.kind else { return None };
        let NodeKind::Read(search) = *plan.kind(body) else { return None };
        plan.integer(tag).is_none().then_some(search)
    };
    let filters: FxHashSet<VarId> = plan.nodes.iter().filter_map(filtering_search).collect();
    for (search, variable) in plan.variables.iter_enumerated() {
        let NodeKind::Search { dim, condition } = *plan.kind(variable.body) else { continue };
        if variable.scope != ROOT || !filters.contains(&search) || !analysis[condition].waits {
            continue;
        }
        let lookahead =
            Lookahead { search, dim, condition: search, constants: vec![], inputs: vec![] };
        let mut check = SafetyCheck { plan, analysis, lookahead, path: vec![], budget: BUDGET };
        if analysis[condition].rank.contains(&dim) && check.is_safe(condition, Route::default()) {
            found.push((check.lookahead, condition));
        }
    }
    let cache_condition = |(lookahead, node): (Lookahead, NodeId)| {
        let name = Name { generated: true, ..plan.variables[lookahead.search].name.clone() };
        Lookahead { condition: lift(plan, node, name), ..lookahead }
    };
    plan.lookaheads = found.into_iter().map(cache_condition).collect();
}

/// How the check came from the condition to a node.
#[derive(Clone, Copy, Default)]
struct Route {
    offset: i64,
    /// How many tests of the tag, such as that of `fby`, it has passed.
    floors: usize,
}

struct SafetyCheck<'a> {
    plan: &'a Plan,
    analysis: &'a Analysis,
    lookahead: Lookahead,
    path: Vec<(VarId, Route)>,
    budget: usize,
}

impl SafetyCheck<'_> {
    fn is_safe(&mut self, node: NodeId, at: Route) -> bool {
        let (plan, along) = (self.plan, self.lookahead.dim);
        let Some(left) = self.budget.checked_sub(1) else { return false };
        self.budget = left;
        grow_stack(|| match *plan.kind(node) {
            NodeKind::Read(variable) => self.is_safe_to_read(variable, at),
            NodeKind::At { body, dim, tag } => plan.shift(dim, tag).is_some_and(|by| {
                dim == along && self.is_safe(body, Route { offset: at.offset + by, ..at })
            }),
            NodeKind::If { condition, then, otherwise } if self.is_floor(condition) => {
                self.is_safe(then, at)
                    && self.is_safe(otherwise, Route { floors: at.floors + 1, ..at })
            }
            NodeKind::Intrinsic(ref intrinsic, ref index)
                if let Intrinsic::Input(input) = **intrinsic =>
            {
                self.lookahead.inputs.push((input, at.offset));
                plan.tag(index[0]) == Some(along)
            }
            NodeKind::Procedure { in_scope: Some(_), .. }
            | NodeKind::Search { .. }
            | NodeKind::Gather { .. }
            | NodeKind::Call(_) => false,
            ref kind => kind.children().into_iter().all(|child| self.is_safe(child, at)),
        })
    }

    fn is_safe_to_read(&mut self, id: VarId, at: Route) -> bool {
        let variable = &self.plan.variables[id];
        let properties = &self.analysis[variable.body];
        if variable.cached && !properties.rank.contains(&self.lookahead.dim) {
            self.lookahead.constants.push(id);
            return true;
        }
        if let Some((_, before)) = self.path.iter().find(|(outer, _)| *outer == id) {
            return !properties.waits && at.offset < before.offset && at.floors > before.floors;
        }
        self.path.push((id, at));
        let is_safe = self.is_safe(variable.body, at);
        self.path.pop();
        is_safe
    }

    fn is_floor(&self, condition: NodeId) -> bool {
        matches!(self.plan.kind(condition), NodeKind::Apply(Primitive::LessOrEqual, both)
            if self.plan.tag(both[0]) == Some(self.lookahead.dim) && self.plan.integer(both[1]) == Some(0))
    }
}
