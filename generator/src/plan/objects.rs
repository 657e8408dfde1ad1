//! Removes the questions to workers about fields and methods where the value cannot be an object.
//!
//! In a program that has objects, `x.name` is `if home(x, "name") == … then A CALL else … fi`. Only
//! a procedure makes objects, so for a row of an input that is a plain index, which does not wait.

use dmf_core::Value;
use index_vec::index_vec;
use lucid_frontend::core::Primitive;

use super::flow::{inputs, propagate};
use super::{Kind, NodeId, Plan};

pub fn fold_homes(plan: &mut Plan) {
    let mut has_objects = index_vec![false; plan.nodes.len()];
    propagate(plan, |node| {
        let found = match (question(plan, node), plan.kind(node)) {
            (Some((asked, otherwise)), _) => has_objects[asked] || has_objects[otherwise],
            (_, Kind::Procedure { .. }) => true,
            (_, Kind::Apply(Primitive::Index, whole)) => has_objects[whole[0]],
            (_, Kind::Apply(Primitive::Put, all)) => has_objects[all[0]] || has_objects[all[2]],
            (_, &Kind::If { then, otherwise, .. }) => has_objects[then] || has_objects[otherwise],
            (_, &Kind::At { body, .. } | &Kind::Gather { body, .. }) => has_objects[body],
            _ => inputs(plan, node).iter().any(|&input| has_objects[input]),
        };
        std::mem::replace(&mut has_objects[node], found) != found
    });
    for node in plan.nodes.indices() {
        while let Some((asked, otherwise)) = question(plan, node)
            && !has_objects[asked]
        {
            let kept = std::mem::replace(&mut plan.nodes[otherwise].kind, UNUSED);
            if let Kind::If { then, .. } = *plan.kind(node)
                && let Kind::Read(call) = *plan.kind(then)
            {
                erase(plan, plan.variables[call].body);
            }
            erase(plan, node);
            plan.nodes[node].kind = kept;
        }
    }
}

const UNUSED: Kind = Kind::Literal(Value::Int(0));

/// Blanks an expression, so that it counts as no read and needs no worker.
fn erase(plan: &mut Plan, node: NodeId) {
    let kind = std::mem::replace(&mut plan.nodes[node].kind, UNUSED);
    kind.children().into_iter().for_each(|child| erase(plan, child));
}

/// For an `if` that asks for a home, its condition and its `else`.
fn question(plan: &Plan, node: NodeId) -> Option<(NodeId, NodeId)> {
    let Kind::If { condition, otherwise, .. } = *plan.kind(node) else { return None };
    let Kind::Apply(Primitive::Equal, both) = plan.kind(condition) else { return None };
    matches!(plan.kind(both[0]), Kind::Apply(Primitive::Home, _)).then_some((condition, otherwise))
}
