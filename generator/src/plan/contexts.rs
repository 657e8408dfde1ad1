//! Rewrites `body @ context` as changes of one dimension at a time, gathered if it is a set.
//!
//! This runs once all else is expanded, because it looks at what tags and contexts are made from.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use lucid_frontend::core::Primitive;
use rustc_hash::FxHashSet;

use super::fixed_point::inputs;
use super::{
    Dim, Dimension, Name, Node, NodeId, NodeKind, Plan, ScopeId, VarId, Variable, grow_stack,
};
use crate::intrinsic::{ContextOp, DimensionInfo, Intrinsic};

/// How many nodes `sources` or a `Proof` may look at. Past that, they assume the worst.
const BUDGET: usize = 2000;

/// A `body @ context` whose node, until it is resolved, only lists its operands.
pub struct ContextChange {
    pub node: NodeId,
    pub body: NodeId,
    pub target: NewContext,
}

pub enum NewContext {
    /// Each dimension with its position, or with the first and last positions of its range.
    Literal(Vec<(Dim, NodeId, Option<NodeId>)>),
    /// A context or set, and the dimensions that its names can mean.
    Computed(NodeId, Vec<Dim>),
}

pub fn resolve(plan: &mut Plan, ContextChange { node, body, target }: ContextChange) {
    let Node { span, scope, .. } = plan.nodes[node];
    let mut builder = NodeBuilder { plan, span, scope };
    let built = match target {
        NewContext::Literal(pairs) => builder.literal(body, &pairs),
        NewContext::Computed(context, named) => builder.computed(body, context, named),
    };
    plan.nodes[node].kind =
        std::mem::replace(&mut plan.nodes[built].kind, NodeKind::Literal(Value::Eod));
}

struct NodeBuilder<'a> {
    plan: &'a mut Plan,
    span: Span,
    scope: ScopeId,
}

impl NodeBuilder<'_> {
    /// A range is never built: the tags of each element follow from its index.
    fn literal(&mut self, body: NodeId, pairs: &[(Dim, NodeId, Option<NodeId>)]) -> NodeId {
        let (mut tags, mut index, mut count) = (Vec::new(), None, None);
        let slowest = pairs.iter().position(|(.., last)| last.is_some());
        for (place, &(dim, tag, last)) in pairs.iter().enumerate().rev() {
            let Some(last) = last else {
                tags.push((dim, tag));
                continue;
            };
            let from = self.variable(tag);
            let start = self.add(NodeKind::Read(from));
            let length = self.pure(ContextOp::RangeLength, vec![start, last]);
            let length = self.variable(length);
            let index = *index.get_or_insert_with(|| self.dimension());
            let mut step = self.add(NodeKind::Tag(index));
            if let Some(faster) = count {
                step = self.with(step, Primitive::Divide, faster);
            }
            if slowest != Some(place) {
                step = self.with(step, Primitive::Remainder, length);
            }
            tags.push((dim, self.with(step, Primitive::Add, from)));
            count = Some(count.map_or(length, |faster| {
                let length = self.add(NodeKind::Read(length));
                let product = self.with(length, Primitive::Multiply, faster);
                self.variable(product)
            }));
        }
        tags.reverse();
        let body = self.together(body, tags);
        let (Some(dim), Some(count)) = (index, count) else { return body };
        let count = self.add(NodeKind::Read(count));
        self.add(NodeKind::Gather { dim, count, body })
    }

    fn computed(&mut self, body: NodeId, context: NodeId, mut named: Vec<Dim>) -> NodeId {
        let plan = &*self.plan;
        if let Some(sources) = sources(plan, context) {
            let mentions = |dim: Dim, node: &NodeId| {
                entries(plan, *node).is_some_and(|all| names(all, &plan.dimensions[dim].info))
            };
            named.retain(|&dim| sources.iter().any(|node| mentions(dim, node)));
        }
        let is_single = !named.is_empty() && Proof::of(plan, context, None);
        let index = (!is_single).then(|| self.dimension());
        let contexts = self.variable(context);
        let mut tags = Vec::new();
        for dim in named {
            let info = self.plan.dimensions[dim].info.clone();
            // Falling back on the current tag would make the result depend on it.
            let is_replaced = Proof::of(self.plan, context, Some(&info));
            let zero = || NodeKind::Literal(Value::Int(0));
            let default = if is_replaced { zero() } else { NodeKind::Tag(dim) };
            let operands =
                [NodeKind::Read(contexts), index.map_or_else(zero, NodeKind::Tag), default]
                    .map(|kind| self.add(kind));
            tags.push((dim, self.pure(ContextOp::Pick(info), operands.into())));
        }
        let body = self.together(body, tags);
        let Some(dim) = index else { return body };
        let [counted, unwrapped] = [contexts; 2].map(|contexts| self.add(NodeKind::Read(contexts)));
        let count = self.pure(ContextOp::Count, vec![counted]);
        let values = self.add(NodeKind::Gather { dim, count, body });
        self.pure(ContextOp::Unwrap, vec![unwrapped, values])
    }

    /// `body` with all these tags, each evaluated, from left to right, in the unchanged context.
    fn together(&mut self, mut body: NodeId, tags: Vec<(Dim, NodeId)>) -> NodeId {
        let mut changes = tags.clone();
        if !(1..tags.len()).all(|place| self.ignores(tags[place].1, &tags[..place])) {
            // A later tag depends on an earlier dimension, so all but the last tag are first kept
            // in spare dimensions, and copied from there once all are evaluated.
            for (place, &(dim, tag)) in tags[..tags.len() - 1].iter().enumerate() {
                let spare = self.dimension();
                changes[place] = (spare, tag);
                if tags[place + 1..].iter().all(|&(later, _)| later != dim) {
                    changes.push((dim, self.add(NodeKind::Tag(spare))));
                }
            }
        }
        for (dim, tag) in changes.into_iter().rev() {
            body = self.add(NodeKind::At { body, dim, tag });
        }
        body
    }

    /// Whether a node surely depends on none of the changed dimensions.
    fn ignores(&self, node: NodeId, changes: &[(Dim, NodeId)]) -> bool {
        let is_independent = |node: &NodeId| match self.plan.kind(*node) {
            NodeKind::Tag(dim) | NodeKind::Search { dim, .. } => {
                changes.iter().all(|(changed, _)| changed != dim)
            }
            NodeKind::Parameter(_) | NodeKind::Call(_) | NodeKind::Procedure { .. } => false,
            _ => true,
        };
        sources(self.plan, node).is_some_and(|all| all.iter().all(is_independent))
    }

    fn add(&mut self, kind: NodeKind) -> NodeId {
        self.plan.nodes.push(Node { kind, span: self.span, scope: self.scope })
    }

    fn pure(&mut self, operation: ContextOp, operands: Vec<NodeId>) -> NodeId {
        self.add(NodeKind::Intrinsic(Arc::new(Intrinsic::Pure(operation)), operands))
    }

    fn with(&mut self, left: NodeId, primitive: Primitive, right: VarId) -> NodeId {
        let right = self.add(NodeKind::Read(right));
        self.add(NodeKind::Apply(primitive, vec![left, right]))
    }

    fn variable(&mut self, body: NodeId) -> VarId {
        let name = Name { text: "@".into(), span: self.span, generated: true };
        self.plan.variables.push(Variable { name, scope: self.scope, body, cached: true })
    }

    fn dimension(&mut self) -> Dim {
        self.plan.dimensions.push(Dimension { info: DimensionInfo::default(), scope: self.scope })
    }
}

/// Every node that a node's value can come from, unless there are too many.
fn sources(plan: &Plan, node: NodeId) -> Option<FxHashSet<NodeId>> {
    let (mut seen, mut unseen) = (FxHashSet::default(), vec![node]);
    while let Some(node) = unseen.pop() {
        if seen.len() > BUDGET {
            return None;
        }
        if seen.insert(node) {
            unseen.extend(inputs(plan, node));
        }
    }
    Some(seen)
}

/// The dimensions of a context literal.
fn entries(plan: &Plan, node: NodeId) -> Option<&[(DimensionInfo, bool)]> {
    match plan.kind(node) {
        NodeKind::Intrinsic(intrinsic, _)
            if let Intrinsic::Pure(ContextOp::Context(entries)) = &**intrinsic =>
        {
            Some(entries)
        }
        _ => None,
    }
}

/// The tag that a context literal without ranges gives a dimension, if it is written as an integer.
fn integer_tag(plan: &Plan, node: NodeId, info: &DimensionInfo) -> Option<i64> {
    let entries = entries(plan, node).filter(|all| all.iter().all(|(_, is_range)| !is_range))?;
    let place = entries.iter().rposition(|(entry, _)| entry.name == info.name)?;
    plan.integer(plan.kind(node).children()[place])
}

fn names(entries: &[(DimensionInfo, bool)], info: &DimensionInfo) -> bool {
    entries.iter().any(|(entry, _)| entry.name == info.name)
}

/// Proves that every context in a node's value has a tag for `dimension`. If that is `None`, it
/// proves that the value is never a set.
struct Proof<'a> {
    plan: &'a Plan,
    dimension: Option<&'a DimensionInfo>,
    /// The nodes being proved, for which a recurrence may assume that the claim holds.
    assumed: Vec<NodeId>,
    budget: usize,
}

impl Proof<'_> {
    fn of(plan: &Plan, node: NodeId, dimension: Option<&DimensionInfo>) -> bool {
        Proof { plan, dimension, assumed: Vec::new(), budget: BUDGET }.holds(node)
    }

    fn holds(&mut self, node: NodeId) -> bool {
        if self.budget == 0 || self.assumed.contains(&node) {
            return self.budget > 0;
        }
        self.budget -= 1;
        self.assumed.push(node);
        let holds = grow_stack(|| self.follows(node));
        self.assumed.pop();
        holds
    }

    fn follows(&mut self, node: NodeId) -> bool {
        use Primitive::*;
        let plan = self.plan;
        match (plan.kind(node), self.dimension) {
            (_, Some(info)) if let Some(entries) = entries(plan, node) => names(entries, info),
            (_, None) if let Some(entries) = entries(plan, node) => {
                entries.iter().all(|(_, is_range)| !is_range)
            }
            (NodeKind::Literal(value), _) => *value == Value::Eod,
            (NodeKind::Call(call), _) => self.holds(plan.scopes[call.callee].body),
            (NodeKind::If { then, otherwise, .. }, _) => {
                self.holds(*then) && self.holds(*otherwise)
            }
            (NodeKind::At { body, .. }, _) | (NodeKind::Gather { body, .. }, Some(_)) => {
                self.holds(*body)
            }
            (NodeKind::Apply(Override | Union, both), Some(_)) => {
                self.holds(both[1]) || self.holds(both[0])
            }
            (NodeKind::Apply(operator @ (Projection | Hiding), both), Some(info))
                if let NodeKind::Literal(Value::Set(dimensions)) = plan.kind(both[1]) =>
            {
                let is_named = dimensions.contains(&Value::Word(info.name.clone()));
                is_named == (*operator == Projection) && self.holds(both[0])
            }
            // A range that runs backward drops its dimension.
            (NodeKind::Apply(DirectedRange, both), Some(info)) => {
                let [from, to] = [both[0], both[1]].map(|side| integer_tag(plan, side, info));
                from.is_some() && from <= to
            }
            (NodeKind::Apply(Index, both), Some(_))
            | (NodeKind::Apply(Projection | Hiding, both), None) => self.holds(both[0]),
            (NodeKind::Read(_) | NodeKind::Parameter(_), _)
            | (NodeKind::Apply(Set | Array | UndirectedRange, _), Some(_))
            | (NodeKind::Apply(Override | Difference | Intersection, _), None) => {
                inputs(plan, node).into_iter().all(|input| self.holds(input))
            }
            _ => false,
        }
    }
}
