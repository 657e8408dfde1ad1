//! Rank analysis, and what else can be known of an expression without evaluating it.

use std::ops::Index;

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

use super::flow::{inputs, propagate};
use super::movement::{Movement, movements};
use super::{Call, Dim, Dims, INTENSIONAL, Kind, NodeId, Plan, ScopeId};
use crate::native::Native;

#[derive(Clone, Default, PartialEq)]
pub struct Fact {
    /// The dimensions that it can depend on.
    pub rank: Dims,
    /// Whether it can wait for a procedure.
    pub waits: bool,
    /// Whether it can be `eod`.
    pub may_end: bool,
}

pub struct Facts {
    nodes: IndexVec<NodeId, Fact>,
    scopes: IndexVec<ScopeId, Movement>,
    /// Whether a plain procedure depends on every dimension in scope, or on its arguments alone.
    fresh_calls: bool,
}

impl Index<NodeId> for Facts {
    type Output = Fact;

    fn index(&self, node: NodeId) -> &Fact {
        &self.nodes[node]
    }
}

impl Facts {
    /// The facts by which a plan runs, when the dimensions `driven` differ between rows.
    pub fn of(plan: &Plan, driven: &Dims) -> Self {
        Self::solve(plan, driven, true)
    }

    /// The facts when a procedure call counts as depending on its arguments alone.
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

    /// What the callee calls a dimension of the caller, if it moves it.
    pub fn moved_as(&self, plan: &Plan, call: &Call, dim: Dim) -> Option<Dim> {
        self.moves(call.callee).iter().find(|&inner| plan.outside(call, inner) == Some(dim))
    }

    /// The dimensions of a call that its callee leaves alone.
    pub fn frozen(&self, plan: &Plan, node: NodeId) -> Dims {
        self[node].rank.filter(|dim| self.moved_as(plan, plan.call(node), dim).is_none())
    }

    /// Whether a call's activation is of no more use once it has returned.
    pub fn is_transient(&self, plan: &Plan, node: NodeId) -> bool {
        !self[node].waits && self.frozen(plan, node) == self[node].rank
    }

    fn solve(plan: &Plan, driven: &Dims, fresh_calls: bool) -> Self {
        let count = plan.nodes.len();
        let mut facts = Self {
            nodes: index_vec![Fact::default(); count],
            scopes: movements(plan, driven),
            fresh_calls,
        };
        propagate(plan, |node| {
            let fact = facts.derive(plan, node);
            std::mem::replace(&mut facts.nodes[node], fact) != facts[node]
        });
        facts
    }

    fn derive(&self, plan: &Plan, node: NodeId) -> Fact {
        let inputs = inputs(plan, node);
        let ranks = |nodes: &[NodeId]| {
            nodes.iter().flat_map(|&node| self[node].rank.iter()).collect::<Dims>()
        };
        let mut fact = Fact {
            rank: ranks(&inputs),
            waits: inputs.iter().any(|&input| self[input].waits),
            may_end: inputs.iter().any(|&input| self[input].may_end),
        };
        match plan.kind(node) {
            Kind::Literal(value) => fact.may_end = *value == Value::Eod,
            Kind::Apply(Primitive::IsEod | Primitive::IsError | Primitive::Whole, _) => {
                fact.may_end = false
            }
            Kind::Tag(dim) | Kind::Search { dim, .. } => fact.rank = fact.rank.with([*dim]),
            Kind::Native(native, _) => {
                fact.may_end |= matches!(**native, Native::Input(_) | Native::Given(_))
            }
            Kind::At { body, dim, tag } | Kind::Gather { body, dim, count: tag } => {
                fact.rank =
                    self[*body].rank.filter(|other| other != *dim).with(self[*tag].rank.iter());
            }
            Kind::Procedure { procedure, in_scope, .. } => {
                fact.waits = true;
                fact.may_end |= *procedure == INTENSIONAL && plan.intension_may_end;
                fact.rank = fact
                    .rank
                    .with(in_scope.iter().flat_map(Dims::iter).filter(|_| self.fresh_calls));
            }
            Kind::Parameter(index) => {
                let calls =
                    plan.scopes[plan.nodes[node].scope].calls.iter().map(|&call| plan.call(call));
                let given = calls.flat_map(|call| {
                    self[call.arguments[*index]].rank.iter().map(move |dim| (call, dim))
                });
                fact.rank =
                    given.filter_map(|(call, dim)| self.moved_as(plan, call, dim)).collect();
            }
            Kind::Call(call) => {
                let body = &self[plan.scopes[call.callee].body];
                let fresh = self.fresh_calls && self.scopes[call.callee].calls_plain;
                let given = ranks(&call.arguments).with(call.in_scope.iter().filter(|_| fresh));
                let frozen = given.filter(|dim| self.moved_as(plan, call, dim).is_none());
                fact = Fact {
                    rank: frozen.with(body.rank.iter().filter_map(|dim| plan.outside(call, dim))),
                    ..*body
                };
            }
            _ => {}
        }
        fact
    }
}
