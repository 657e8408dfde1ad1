//! Replaces names for constants and tags, and sums of constants, by what they stand for. Later
//! analyses then see `#.d - lag` as a shift.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

use super::fixed_point::inputs;
use super::{NodeId, NodeKind, Plan, grow_stack};
use crate::intrinsic::{ContextOp, Intrinsic};

pub fn fold_constants(plan: &mut Plan) {
    super::objects::fold_homes(plan);
    let mut visited = index_vec![false; plan.nodes.len()];
    for node in plan.nodes.indices() {
        fold(plan, node, &mut visited);
    }
}

fn fold(plan: &mut Plan, node: NodeId, visited: &mut IndexVec<NodeId, bool>) {
    if !std::mem::replace(&mut visited[node], true)
        && let Some(kind) = grow_stack(|| folded(plan, node, visited))
    {
        plan.nodes[node].kind = kind;
    }
}

/// What a node stands for, if that is a constant or a tag. This folds its inputs first.
fn folded(plan: &mut Plan, node: NodeId, visited: &mut IndexVec<NodeId, bool>) -> Option<NodeKind> {
    let inputs = inputs(plan, node);
    let mut fold_inputs = |plan: &mut Plan| inputs.iter().for_each(|&it| fold(plan, it, visited));
    match *plan.kind(node) {
        NodeKind::Read(_) => {
            fold_inputs(plan);
            let body = plan.kind(inputs[0]);
            matches!(body, NodeKind::Literal(_) | NodeKind::Tag(_)).then(|| body.clone())
        }
        NodeKind::Intrinsic(ref intrinsic, _)
            if let Intrinsic::Pure(pure @ (ContextOp::Position(_) | ContextOp::RangeLength)) =
                &**intrinsic =>
        {
            let pure = pure.clone();
            fold_inputs(plan);
            let values: Option<Vec<_>> =
                inputs.iter().map(|&it| plan.literal(it).cloned()).collect();
            let value = pure.apply(&values?).ok()?;
            matches!(value, Value::Int(_)).then_some(NodeKind::Literal(value))
        }
        NodeKind::Apply(primitive, _) => {
            let operation = match primitive {
                Primitive::Add => i64::checked_add,
                Primitive::Subtract => i64::checked_sub,
                Primitive::Multiply => i64::checked_mul,
                _ => return None,
            };
            fold_inputs(plan);
            let int = operation(plan.integer(inputs[0])?, plan.integer(inputs[1])?)?;
            Some(NodeKind::Literal(Value::Int(int)))
        }
        _ => None,
    }
}
