//! Finds each node's rank, and whether it can wait or be `eod`, without evaluating it.

use std::ops::Index;

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

use super::fixed_point::{inputs, propagate};
use super::movement::{Movement, movements};
use super::{Call, Dim, Dims, INTENSIONAL, NodeId, NodeKind, Plan, ScopeId};
use crate::intrinsic::Intrinsic;

#[derive(Clone, Default, PartialEq)]
pub struct Properties {
    /// The dimensions that it can depend on.
    pub rank: Dims,
    /// Whether it can wait for a procedure.
    pub waits: bool,
    /// Whether it can be `eod`.
    pub may_end: bool,
}

pub struct Analysis {
    nodes: IndexVec<NodeId, Properties>,
    scopes: IndexVec<ScopeId, Movement>,
    /// Whether a plain procedure depends on every dimension in scope, or on its arguments alone.
    fresh_calls: bool,
}

impl Index<NodeId> for Analysis {
    type Output = Properties;

    fn index(&self, node: NodeId) -> &Properties {
        &self.nodes[node]
    }
}

impl Analysis {
    /// The analysis by which a plan runs, when the dimensions `row_dims` differ between rows.
    pub fn of(plan: &Plan, row_dims: &Dims) -> Self {
        Self::solve(plan, row_dims, true)
    }

    /// The analysis as a user sees the program: a procedure call depends on its arguments alone.
    pub fn visible(plan: &Plan) -> Self {
        Self::solve(plan, &Dims::default(), false)
    }

    /// The dimensions that can change within one activation.
    pub fn moves(&self, scope: ScopeId) -> &Dims {
        &self.scopes[scope].moves
    }

    /// The dimensions that tell a node's values apart within one activation.
    pub fn key(&self, plan: &Plan, node: NodeId) -> Dims {
        self[node].rank.filter(|dim| self.moves(plan.nodes[node].scope).contains(&dim))
    }

    /// The callee's dimension for one of the caller's, if the callee changes its tag.
    pub fn moved_as(&self, plan: &Plan, call: &Call, dim: Dim) -> Option<Dim> {
        self.moves(call.callee).iter().find(|&inner| plan.in_caller(call, inner) == Some(dim))
    }

    /// The dimensions in a call's rank whose tags the callee never changes.
    pub fn frozen(&self, plan: &Plan, node: NodeId) -> Dims {
        self[node].rank.filter(|dim| self.moved_as(plan, plan.call(node), dim).is_none())
    }

    /// Whether a call's activation is of no more use once it has returned.
    pub fn is_transient(&self, plan: &Plan, node: NodeId) -> bool {
        !self[node].waits && self.frozen(plan, node) == self[node].rank
    }

    fn solve(plan: &Plan, row_dims: &Dims, fresh_calls: bool) -> Self {
        let count = plan.nodes.len();
        let mut analysis = Self {
            nodes: index_vec![Properties::default(); count],
            scopes: movements(plan, row_dims),
            fresh_calls,
        };
        propagate(plan, |node| {
            let properties = analysis.derive(plan, node);
            std::mem::replace(&mut analysis.nodes[node], properties) != analysis[node]
        });
        analysis
    }

    fn derive(&self, plan: &Plan, node: NodeId) -> Properties {
        let inputs = inputs(plan, node);
        let ranks = |nodes: &[NodeId]| {
            nodes.iter().flat_map(|&node| self[node].rank.iter()).collect::<Dims>()
        };
        let mut properties = Properties {
            rank: ranks(&inputs),
            waits: inputs.iter().any(|&input| self[input].waits),
            may_end: inputs.iter().any(|&input| self[input].may_end),
        };
        match plan.kind(node) {
            NodeKind::Literal(value) => properties.may_end = *value == Value::Eod,
            NodeKind::Apply(Primitive::IsEod | Primitive::IsError | Primitive::Whole, _) => {
                properties.may_end = false
            }
            NodeKind::Tag(dim) | NodeKind::Search { dim, .. } => {
                properties.rank = properties.rank.with([*dim])
            }
            NodeKind::Intrinsic(intrinsic, _) => {
                properties.may_end |=
                    matches!(**intrinsic, Intrinsic::Input(_) | Intrinsic::Given(_))
            }
            NodeKind::At { body, dim, tag } | NodeKind::Gather { body, dim, count: tag } => {
                properties.rank =
                    self[*body].rank.filter(|other| other != *dim).with(self[*tag].rank.iter());
            }
            NodeKind::Procedure { procedure, in_scope, .. } => {
                properties.waits = true;
                properties.may_end |= *procedure == INTENSIONAL && plan.intension_may_end;
                let in_scope = in_scope.iter().flat_map(Dims::iter).filter(|_| self.fresh_calls);
                properties.rank = properties.rank.with(in_scope);
            }
            NodeKind::Parameter(index) => {
                let calls =
                    plan.scopes[plan.nodes[node].scope].calls.iter().map(|&call| plan.call(call));
                let given = calls.flat_map(|call| {
                    self[call.arguments[*index]].rank.iter().map(move |dim| (call, dim))
                });
                properties.rank =
                    given.filter_map(|(call, dim)| self.moved_as(plan, call, dim)).collect();
            }
            NodeKind::Call(call) => {
                let body = &self[plan.scopes[call.callee].body];
                let fresh = self.fresh_calls && self.scopes[call.callee].calls_plain;
                let given = ranks(&call.arguments).with(call.in_scope.iter().filter(|_| fresh));
                let frozen = given.filter(|dim| self.moved_as(plan, call, dim).is_none());
                properties = Properties {
                    rank: frozen.with(body.rank.iter().filter_map(|dim| plan.in_caller(call, dim))),
                    ..*body
                };
            }
            _ => {}
        }
        properties
    }
}
