//! Which dimensions can change while one activation of a scope lives.
//!
//! The others are *frozen*: they tell activations apart, and are in no key inside one. If all the
//! dimensions of a call are frozen, its activation gives one value and is then freed.

use index_vec::{IndexVec, index_vec};

use super::{Dims, NodeId, NodeKind, Plan, ROOT, ScopeId, grow_stack};

#[derive(Clone, Default)]
pub struct Movement {
    pub moves: Dims,
    /// Whether it calls a plain procedure, itself or through other scopes.
    pub calls_plain: bool,
}

/// `row_dims` are the dimensions that differ between rows.
pub fn movements(plan: &Plan, row_dims: &Dims) -> IndexVec<ScopeId, Movement> {
    let mut all = index_vec![Movement::default(); plan.scopes.len()];
    all[ROOT].moves = row_dims.clone();
    let variables = plan.variables.iter().map(|variable| variable.body);
    for body in variables.chain(plan.scopes.iter().map(|scope| scope.body)) {
        scan(plan, body, &mut all);
    }
    let mut changed: Vec<ScopeId> = plan.scopes.indices().collect();
    while let Some(callee) = changed.pop() {
        for &node in &plan.scopes[callee].calls {
            let (caller, inner) = (plan.nodes[node].scope, all[callee].clone());
            let mut grew =
                inner.calls_plain && !std::mem::replace(&mut all[caller].calls_plain, true);
            for dim in inner.moves.iter().filter_map(|dim| plan.in_caller(plan.call(node), dim)) {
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
        grow_stack(|| kind.children().into_iter().map(|child| scan(plan, child, all)).collect());
    match kind {
        NodeKind::Read(variable) => return plan.variables[*variable].scope != ROOT,
        NodeKind::Call(_) => return true,
        NodeKind::At { dim, .. } | NodeKind::Gather { dim, .. } | NodeKind::Search { dim, .. } => {
            // The moved operand is the last child.
            let mover = if children.last() == Some(&true) { scope } else { ROOT };
            all[mover].moves.insert(*dim);
        }
        NodeKind::Procedure { in_scope: Some(_), .. } => all[scope].calls_plain = true,
        _ => {}
    }
    children.contains(&true)
}
