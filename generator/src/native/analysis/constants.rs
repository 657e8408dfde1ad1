//! Finds the nodes whose value is known before native code runs.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;
use rustc_hash::FxHashMap;

use crate::intrinsic::{ContextOp, Intrinsic};
use crate::operators;
use crate::plan::{NodeId, NodeKind, Plan, VarId, propagate};

/// An operation on more bytes than this may be slow, and is left until it is demanded.
const MAX_OPERAND: usize = 1 << 12;

/// `known` has the variables that the interpreter has evaluated.
pub fn find(plan: &Plan, known: &FxHashMap<VarId, Value>) -> IndexVec<NodeId, Option<Value>> {
    let mut constants: IndexVec<NodeId, Option<Value>> = index_vec![None; plan.nodes.len()];
    for (&variable, value) in known {
        constants[plan.variables[variable].body] = Some(value.clone());
    }
    propagate(plan, |node| {
        if constants[node].is_some() {
            return false;
        }
        constants[node] = value_of(plan, node, &constants);
        constants[node].is_some()
    });
    constants
}

fn value_of(
    plan: &Plan,
    node: NodeId,
    constants: &IndexVec<NodeId, Option<Value>>,
) -> Option<Value> {
    let all = |nodes: &[NodeId]| -> Option<Vec<Value>> {
        nodes.iter().map(|&node| constants[node].clone()).collect()
    };
    match plan.kind(node) {
        NodeKind::Literal(value) => Some(value.clone()),
        NodeKind::Read(variable) => constants[plan.variables[*variable].body].clone(),
        NodeKind::At { body, tag, .. } if matches!(constants[*tag], Some(Value::Int(_))) => {
            constants[*body].clone()
        }
        NodeKind::Intrinsic(intrinsic, operands)
            if let Intrinsic::Pure(pure @ (ContextOp::RangeLength | ContextOp::Position(_))) =
                &**intrinsic =>
        {
            let operands = all(operands).filter(|it| operators::passed_through(it).is_none())?;
            pure.apply(&operands).ok()
        }
        NodeKind::Record(names, fields) => Some(operators::record(names, &all(fields)?)),
        NodeKind::Apply(primitive, operands) => {
            let operands = all(operands)?;
            let is_quick = match (primitive, &operands[..]) {
                (Primitive::Length | Primitive::Index | Primitive::Array, _) => true,
                (Primitive::Power, [_, Value::Int(65..) | Value::Big(_)]) => false,
                _ if primitive.is_calculus() => false,
                _ => operands.iter().all(|operand| operand.size() <= MAX_OPERAND),
            };
            is_quick.then(|| operators::apply(*primitive, &operands))
        }
        _ => None,
    }
}
