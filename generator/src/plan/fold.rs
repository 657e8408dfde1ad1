//! Replaces names for constants and tags, and sums of constants, by what they stand for. Later
//! analyses then see `#.d - lag` as a shift.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

use super::{Kind, NodeId, Plan, deeper};
use crate::native::{Native, Pure};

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
        Kind::Read(variable) => {
            let body = plan.variables[variable].body;
            deeper(|| fold(plan, body, visited));
            let simple @ (Kind::Literal(_) | Kind::Tag(_)) = plan.kind(body) else { return };
            simple.clone()
        }
        Kind::Native(ref native, ref operands) => {
            let (native, operands) = (native.clone(), operands.clone());
            let Native::Pure(pure @ (Pure::Position(_) | Pure::RangeLength)) = &*native else {
                return;
            };
            let literal = |&operand: &NodeId| {
                deeper(|| fold(plan, operand, visited));
                if let Kind::Literal(value) = plan.kind(operand) {
                    Some(value.clone())
                } else {
                    None
                }
            };
            let values: Option<Vec<Value>> = operands.iter().map(literal).collect();
            let Some(int @ Value::Int(_)) = values.map(|values| pure.apply(&values)) else {
                return;
            };
            Kind::Literal(int)
        }
        Kind::Apply(primitive, ref operands) => {
            let operation = match primitive {
                Primitive::Add => i64::checked_add,
                Primitive::Subtract => i64::checked_sub,
                Primitive::Multiply => i64::checked_mul,
                _ => return,
            };
            let both = [operands[0], operands[1]];
            deeper(|| both.iter().for_each(|&operand| fold(plan, operand, visited)));
            let [Some(left), Some(right)] = both.map(|operand| plan.integer(operand)) else {
                return;
            };
            let Some(int) = operation(left, right) else { return };
            Kind::Literal(Value::Int(int))
        }
        _ => return,
    };
    plan.nodes[node].kind = folded;
}
