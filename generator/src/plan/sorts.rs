//! Which expressions are sure to be numbers or booleans, and so never `eod` or an error.
//!
//! It overlooks the errors for a cycle and for an integer of 256 MiB.

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive::{self, *};

use super::flow::{inputs, propagate};
use super::{Dims, Kind, NodeId, Plan};

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    /// No value has been found for it.
    Nothing,
    Number,
    Boolean,
    Anything,
}

impl Sort {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Int(_) | Value::Big(_) | Value::Float(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            _ => Self::Anything,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, sort) | (sort, Self::Nothing) => sort,
            _ if self == other => self,
            _ => Self::Anything,
        }
    }

    fn fits(self, wanted: Self) -> bool {
        self.or(wanted) == wanted
    }
}

/// `irregular` are the dimensions to which rows give tags that are not numbers.
pub fn sorts(plan: &Plan, mut irregular: Dims) -> IndexVec<NodeId, Sort> {
    let mut sorts = index_vec![Sort::Nothing; plan.nodes.len()];
    for round in 1.. {
        propagate(plan, |node| {
            let sort = derive(plan, node, &sorts, &irregular).or(sorts[node]);
            std::mem::replace(&mut sorts[node], sort) != sort
        });
        let mut more = irregular.clone();
        for node in &plan.nodes {
            match &node.kind {
                Kind::At { dim, tag, .. } if !sorts[*tag].fits(Sort::Number) => {
                    _ = more.insert(*dim)
                }
                Kind::Call(call) => {
                    let bound = plan.scopes[call.callee].dims.iter().zip(&call.dims);
                    for (&parameter, &given) in bound.filter(|(parameter, given)| {
                        irregular.contains(parameter) || irregular.contains(given)
                    }) {
                        more = more.with([parameter, given]);
                    }
                }
                _ => {}
            }
        }
        if more == irregular {
            break;
        }
        irregular = if round < 4 { more } else { plan.dimensions.indices().collect() };
    }
    sorts
}

fn derive(plan: &Plan, node: NodeId, sorts: &IndexVec<NodeId, Sort>, irregular: &Dims) -> Sort {
    let given = |holds: bool, sort| if holds { sort } else { Sort::Anything };
    let joined =
        || inputs(plan, node).iter().fold(Sort::Nothing, |sort, &input| sort.or(sorts[input]));
    match *plan.kind(node) {
        Kind::Literal(ref value) => Sort::of(value),
        Kind::Read(_) | Kind::Parameter(_) | Kind::Apply(Whole, _) => joined(),
        Kind::Call(ref call) => sorts[plan.scopes[call.callee].body],
        Kind::Apply(IsEod | IsError, _) => Sort::Boolean,
        Kind::Apply(Not, _) | Kind::Logic { .. } => {
            given(joined().fits(Sort::Boolean), Sort::Boolean)
        }
        Kind::Apply(primitive, ref operands) => {
            given(joined().fits(Sort::Number), on_numbers(plan, primitive, operands))
        }
        Kind::If { condition, then, otherwise } => {
            given(sorts[condition].fits(Sort::Boolean), sorts[then].or(sorts[otherwise]))
        }
        Kind::Tag(dim) => given(!irregular.contains(&dim), Sort::Number),
        Kind::At { body, tag, .. } => given(sorts[tag] != Sort::Anything, sorts[body]),
        Kind::Search { dim, condition } => {
            given(sorts[condition].fits(Sort::Boolean) && !irregular.contains(&dim), Sort::Number)
        }
        _ => Sort::Anything,
    }
}

fn on_numbers(plan: &Plan, primitive: Primitive, operands: &[NodeId]) -> Sort {
    let is_divisor = |node| match plan.kind(node) {
        Kind::Literal(Value::Int(int)) => *int != 0,
        Kind::Literal(Value::Float(float)) => *float != 0.0,
        _ => false,
    };
    match primitive {
        Add | Subtract | Multiply | Negate | Abs | Sqrt | Exp | Sin | Cos | Float => Sort::Number,
        Min | Max if operands.len() > 1 => Sort::Number,
        Divide | Remainder if is_divisor(operands[1]) => Sort::Number,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => Sort::Boolean,
        _ => Sort::Anything,
    }
}
