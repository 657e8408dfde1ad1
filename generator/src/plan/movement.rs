//! Which dimensions can change while one activation of a scope lives.
//!
//! The others are *frozen*: they tell activations apart, and key nothing inside one. A function
//! that moves none of the dimensions of its call gives one value and is then thrown away.

use index_vec::{IndexVec, index_vec};

use super::{Dims, Kind, NodeId, Plan, ROOT, ScopeId, deeper};

#[derive(Clone, Default)]
pub struct Movement {
    pub moves: Dims,
    /// Whether it calls a plain procedure, itself or through other scopes.
    pub calls_plain: bool,
}

/// `driven` are the dimensions that differ between rows.
pub fn movements(plan: &Plan, driven: &Dims) -> IndexVec<ScopeId, Movement> {
    let mut all = index_vec![Movement::default(); plan.scopes.len()];
    all[ROOT].moves = driven.clone();
    let bodies = plan
        .variables
        .iter()
        .map(|variable| variable.body)
        .chain(plan.scopes.iter().map(|scope| scope.body));
    for body in bodies {
        scan(plan, body, &mut all);
    }
    let mut changed: Vec<ScopeId> = plan.scopes.indices().collect();
    while let Some(callee) = changed.pop() {
        for &node in &plan.scopes[callee].calls {
            let (caller, inner) = (plan.nodes[node].scope, all[callee].clone());
            let mut grew =
                inner.calls_plain && !std::mem::replace(&mut all[caller].calls_plain, true);
            for dim in inner.moves.iter().filter_map(|dim| plan.outside(plan.call(node), dim)) {
                grew |= all[caller].moves.insert(dim);
            }
            if grew {
                changed.push(caller);
            }
        }
    }
    all
}

/// Records the moves below `node`, and says whether anything there can use an activation.
fn scan(plan: &Plan, node: NodeId, all: &mut IndexVec<ScopeId, Movement>) -> bool {
    let (kind, scope) = (plan.kind(node), plan.nodes[node].scope);
    let children: Vec<bool> =
        deeper(|| kind.children().into_iter().map(|child| scan(plan, child, all)).collect());
    match kind {
        Kind::Read(variable) => return plan.variables[*variable].scope != ROOT,
        Kind::Call(_) => return true,
        Kind::At { dim, .. } | Kind::Gather { dim, .. } | Kind::Search { dim, .. } => {
            // The moved operand is the last child.
            let mover = if children.last() == Some(&true) { scope } else { ROOT };
            all[mover].moves.insert(*dim);
        }
        Kind::Procedure { in_scope: Some(_), .. } => all[scope].calls_plain = true,
        _ => {}
    }
    children.contains(&true)
}
