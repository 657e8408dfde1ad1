//! Infers which expressions are sure to be numbers or booleans, and so never `eod` or an error.
//!
//! It overlooks the errors for a cycle and for an integer of 256 MiB.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive::{self, *};

use super::fixed_point::{inputs, propagate};
use super::{Dims, NodeId, NodeKind, Plan};

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    /// No value has been found for the expression so far.
    Nothing,
    Number,
    Boolean,
    Anything,
}

impl ValueType {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Int(_) | Value::Big(_) | Value::Float(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            _ => Self::Anything,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, ty) | (ty, Self::Nothing) => ty,
            _ if self == other => self,
            _ => Self::Anything,
        }
    }

    fn fits(self, wanted: Self) -> bool {
        self.or(wanted) == wanted
    }
}

/// `non_numeric` are the dimensions to which rows give tags that are not numbers.
pub fn types(plan: &Plan, mut non_numeric: Dims) -> IndexVec<NodeId, ValueType> {
    let mut types = index_vec![ValueType::Nothing; plan.nodes.len()];
    for round in 1.. {
        propagate(plan, |node| {
            let ty = derive(plan, node, &types, &non_numeric).or(types[node]);
            std::mem::replace(&mut types[node], ty) != ty
        });
        let mut more = non_numeric.clone();
        for node in &plan.nodes {
            match &node.kind {
                NodeKind::At { dim, tag, .. } if !types[*tag].fits(ValueType::Number) => {
                    _ = more.insert(*dim)
                }
                NodeKind::Call(call) => {
                    for (&parameter, &given) in plan.scopes[call.callee].dims.iter().zip(&call.dims)
                    {
                        if non_numeric.contains(&parameter) || non_numeric.contains(&given) {
                            more = more.with([parameter, given]);
                        }
                    }
                }
                _ => {}
            }
        }
        if more == non_numeric {
            break;
        }
        non_numeric = if round < 4 { more } else { plan.dimensions.indices().collect() };
    }
    types
}

fn derive(
    plan: &Plan,
    node: NodeId,
    types: &IndexVec<NodeId, ValueType>,
    non_numeric: &Dims,
) -> ValueType {
    let given = |holds: bool, ty| if holds { ty } else { ValueType::Anything };
    let joined =
        || inputs(plan, node).iter().fold(ValueType::Nothing, |ty, &input| ty.or(types[input]));
    match *plan.kind(node) {
        NodeKind::Literal(ref value) => ValueType::of(value),
        NodeKind::Read(_) | NodeKind::Parameter(_) | NodeKind::Apply(Whole, _) => joined(),
        NodeKind::Call(ref call) => types[plan.scopes[call.callee].body],
        NodeKind::Apply(IsEod | IsError, _) => ValueType::Boolean,
        NodeKind::Apply(Not, _) | NodeKind::Logic { .. } => {
            given(joined().fits(ValueType::Boolean), ValueType::Boolean)
        }
        NodeKind::Apply(primitive, ref operands) => {
            given(joined().fits(ValueType::Number), on_numbers(plan, primitive, operands))
        }
        NodeKind::If { condition, then, otherwise } => {
            given(types[condition].fits(ValueType::Boolean), types[then].or(types[otherwise]))
        }
        NodeKind::Tag(dim) => given(!non_numeric.contains(&dim), ValueType::Number),
        NodeKind::At { body, tag, .. } => given(types[tag] != ValueType::Anything, types[body]),
        NodeKind::Search { dim, condition } => given(
            types[condition].fits(ValueType::Boolean) && !non_numeric.contains(&dim),
            ValueType::Number,
        ),
        _ => ValueType::Anything,
    }
}

fn on_numbers(plan: &Plan, primitive: Primitive, operands: &[NodeId]) -> ValueType {
    let is_divisor = |node| match plan.kind(node) {
        NodeKind::Literal(Value::Int(int)) => *int != 0,
        NodeKind::Literal(Value::Float(float)) => *float != 0.0,
        _ => false,
    };
    match primitive {
        Add | Subtract | Multiply | Negate | Abs | Sqrt | Exp | Sin | Cos | Float => {
            ValueType::Number
        }
        Min | Max if operands.len() > 1 => ValueType::Number,
        Divide | Remainder if is_divisor(operands[1]) => ValueType::Number,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => ValueType::Boolean,
        _ => ValueType::Anything,
    }
}
