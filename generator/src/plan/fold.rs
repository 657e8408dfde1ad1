//! Replaces names for constants and tags, and sums of constants, by what they stand for. Later
//! analyses then see `#.d - lag` as a shift.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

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
    if std::mem::replace(&mut visited[node], true) {
        return;
    }
    let folded = match *plan.kind(node) {
        NodeKind::Read(variable) => {
            let body = plan.variables[variable].body;
            grow_stack(|| fold(plan, body, visited));
            let simple @ (NodeKind::Literal(_) | NodeKind::Tag(_)) = plan.kind(body) else {
                return;
            };
            simple.clone()
        }
        NodeKind::Intrinsic(ref intrinsic, ref operands) => {
            let (intrinsic, operands) = (intrinsic.clone(), operands.clone());
            let Intrinsic::Pure(pure @ (ContextOp::Position(_) | ContextOp::RangeLength)) =
                &*intrinsic
            else {
                return;
            };
            let literal = |&operand: &NodeId| {
                grow_stack(|| fold(plan, operand, visited));
                plan.literal(operand).cloned()
            };
            let values: Option<Vec<Value>> = operands.iter().map(literal).collect();
            let Some(int @ Value::Int(_)) = values.map(|values| pure.apply(&values)) else {
                return;
            };
            NodeKind::Literal(int)
        }
        NodeKind::Apply(primitive, ref operands) => {
            let operation = match primitive {
                Primitive::Add => i64::checked_add,
                Primitive::Subtract => i64::checked_sub,
                Primitive::Multiply => i64::checked_mul,
                _ => return,
            };
            let both = [operands[0], operands[1]];
            grow_stack(|| both.iter().for_each(|&operand| fold(plan, operand, visited)));
            let [Some(left), Some(right)] = both.map(|operand| plan.integer(operand)) else {
                return;
            };
            let Some(int) = operation(left, right) else { return };
            NodeKind::Literal(Value::Int(int))
        }
        _ => return,
    };
    plan.nodes[node].kind = folded;
}
