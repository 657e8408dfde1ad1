//! Removes the calls that ask a worker for a field or method, where the value cannot be an object.
//!
//! In a program that has objects, `x.name` is `if home(x, "name") == … then A CALL else … fi`. Only
//! a procedure makes objects, so if `x` comes from none, only the `else` is kept, which does not
//! wait.

use dmf_core::Value;
use lucid_frontend::core::Primitive;

use super::fixed_point::{inputs, mark};
use super::{NodeId, NodeKind, Plan};

pub fn fold_homes(plan: &mut Plan) {
    let has_objects =
        mark(plan, |node, has_objects| match (home_test(plan, node), plan.kind(node)) {
            (Some((test, otherwise)), _) => has_objects[test] || has_objects[otherwise],
            (_, NodeKind::Procedure { .. }) => true,
            (_, NodeKind::Apply(Primitive::Index, whole)) => has_objects[whole[0]],
            (_, NodeKind::Apply(Primitive::Put, all)) => has_objects[all[0]] || has_objects[all[2]],
            (_, &NodeKind::If { then, otherwise, .. }) => {
                has_objects[then] || has_objects[otherwise]
            }
            (_, &NodeKind::At { body, .. } | &NodeKind::Gather { body, .. }) => has_objects[body],
            _ => inputs(plan, node).iter().any(|&input| has_objects[input]),
        });
    for node in plan.nodes.indices() {
        while let Some((test, otherwise)) = home_test(plan, node)
            && !has_objects[test]
        {
            let kept = std::mem::replace(&mut plan.nodes[otherwise].kind, UNUSED);
            if let NodeKind::If { then, .. } = *plan.kind(node)
                && let NodeKind::Read(call) = *plan.kind(then)
            {
                erase(plan, plan.variables[call].body);
            }
            erase(plan, node);
            plan.nodes[node].kind = kept;
        }
    }
}

const UNUSED: NodeKind = NodeKind::Literal(Value::Int(0));

/// Blanks an expression, so that it counts as no read and needs no worker.
fn erase(plan: &mut Plan, node: NodeId) {
    let kind = std::mem::replace(&mut plan.nodes[node].kind, UNUSED);
    kind.children().into_iter().for_each(|child| erase(plan, child));
}

/// For an `if` that tests an object's home, its condition and its `else`.
fn home_test(plan: &Plan, node: NodeId) -> Option<(NodeId, NodeId)> {
    let NodeKind::If { condition, otherwise, .. } = *plan.kind(node) else { return None };
    let NodeKind::Apply(Primitive::Equal, both) = plan.kind(condition) else { return None };
    matches!(plan.kind(both[0]), NodeKind::Apply(Primitive::Home, _))
        .then_some((condition, otherwise))
}
