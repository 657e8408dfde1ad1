//! Rewrites `body @ context` as changes of one dimension at a time, gathered if it is a set.
//!
//! This runs once all else is expanded, because it looks at what tags and contexts are made from.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use lucid_frontend::core::Primitive;
use rustc_hash::FxHashSet;

use super::flow::inputs;
use super::{Dim, Dimension, Kind, Name, Node, NodeId, Plan, ScopeId, VarId, Variable, deeper};
use crate::native::{Label, Native, Pure};

/// How many nodes one question may look at. Past that, it assumes the worst.
const BUDGET: usize = 2000;

/// A `body @ context` whose node, until it is resolved, only lists its operands.
pub struct Change {
    pub node: NodeId,
    pub body: NodeId,
    pub target: Target,
}

pub enum Target {
    /// Each dimension with its position, and the last of them if it has a range.
    Literal(Vec<(Dim, NodeId, Option<NodeId>)>),
    /// A context or set, and the dimensions that its names can mean.
    Computed(NodeId, Vec<Dim>),
}

pub fn resolve(plan: &mut Plan, Change { node, body, target }: Change) {
    let Node { span, scope, .. } = plan.nodes[node];
    let mut builder = Builder { plan, span, scope };
    let built = match target {
        Target::Literal(pairs) => builder.literal(body, &pairs),
        Target::Computed(context, named) => builder.computed(body, context, named),
    };
    plan.nodes[node].kind =
        std::mem::replace(&mut plan.nodes[built].kind, Kind::Literal(Value::Eod));
}

struct Builder<'a> {
    plan: &'a mut Plan,
    span: Span,
    scope: ScopeId,
}

impl Builder<'_> {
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
            let start = self.add(Kind::Read(from));
            let length = self.pure(Pure::RangeLength, vec![start, last]);
            let length = self.variable(length);
            let index = *index.get_or_insert_with(|| self.dimension());
            let mut step = self.add(Kind::Tag(index));
            if let Some(faster) = count {
                step = self.with(step, Primitive::Divide, faster);
            }
            if slowest != Some(place) {
                step = self.with(step, Primitive::Remainder, length);
            }
            tags.push((dim, self.with(step, Primitive::Add, from)));
            count = Some(count.map_or(length, |faster| {
                let length = self.add(Kind::Read(length));
                let product = self.with(length, Primitive::Multiply, faster);
                self.variable(product)
            }));
        }
        tags.reverse();
        let body = self.together(body, tags);
        let (Some(dim), Some(count)) = (index, count) else { return body };
        let count = self.add(Kind::Read(count));
        self.add(Kind::Gather { dim, count, body })
    }

    fn computed(&mut self, body: NodeId, context: NodeId, mut named: Vec<Dim>) -> NodeId {
        let plan = &*self.plan;
        if let Some(sources) = sources(plan, context) {
            let mentions = |dim: Dim, node: &NodeId| {
                entries(plan, *node).is_some_and(|all| names(all, &plan.dimensions[dim].label))
            };
            named.retain(|&dim| sources.iter().any(|node| mentions(dim, node)));
        }
        let is_single = !named.is_empty() && Proof::of(plan, context, None);
        let index = (!is_single).then(|| self.dimension());
        let contexts = self.variable(context);
        let mut tags = Vec::new();
        for dim in named {
            let label = self.plan.dimensions[dim].label.clone();
            // Falling back on the current tag would make the result depend on it.
            let is_replaced = Proof::of(self.plan, context, Some(&label));
            let zero = || Kind::Literal(Value::Int(0));
            let default = if is_replaced { zero() } else { Kind::Tag(dim) };
            let operands = [Kind::Read(contexts), index.map_or_else(zero, Kind::Tag), default]
                .map(|kind| self.add(kind));
            tags.push((dim, self.pure(Pure::Pick(label), operands.into())));
        }
        let body = self.together(body, tags);
        let Some(dim) = index else { return body };
        let [counted, unwrapped] = [contexts; 2].map(|contexts| self.add(Kind::Read(contexts)));
        let count = self.pure(Pure::Count, vec![counted]);
        let values = self.add(Kind::Gather { dim, count, body });
        self.pure(Pure::Unwrap, vec![unwrapped, values])
    }

    /// `body` with all these tags, each evaluated, from left to right, in the unchanged context.
    fn together(&mut self, mut body: NodeId, tags: Vec<(Dim, NodeId)>) -> NodeId {
        let mut changes = tags.clone();
        if !(1..tags.len()).all(|place| self.ignores(tags[place].1, &tags[..place])) {
            // All but the last wait in dimensions of their own.
            for (place, &(dim, tag)) in tags[..tags.len() - 1].iter().enumerate() {
                let spare = self.dimension();
                changes[place] = (spare, tag);
                if tags[place + 1..].iter().all(|&(later, _)| later != dim) {
                    changes.push((dim, self.add(Kind::Tag(spare))));
                }
            }
        }
        for (dim, tag) in changes.into_iter().rev() {
            body = self.add(Kind::At { body, dim, tag });
        }
        body
    }

    /// Whether a node surely depends on none of the changed dimensions.
    fn ignores(&self, node: NodeId, changes: &[(Dim, NodeId)]) -> bool {
        let is_blind = |node: &NodeId| match self.plan.kind(*node) {
            Kind::Tag(dim) | Kind::Search { dim, .. } => {
                changes.iter().all(|(changed, _)| changed != dim)
            }
            Kind::Parameter(_) | Kind::Call(_) | Kind::Procedure { .. } => false,
            _ => true,
        };
        sources(self.plan, node).is_some_and(|all| all.iter().all(is_blind))
    }

    fn add(&mut self, kind: Kind) -> NodeId {
        self.plan.nodes.push(Node { kind, span: self.span, scope: self.scope })
    }

    fn pure(&mut self, operation: Pure, operands: Vec<NodeId>) -> NodeId {
        self.add(Kind::Native(Arc::new(Native::Pure(operation)), operands))
    }

    fn with(&mut self, left: NodeId, primitive: Primitive, right: VarId) -> NodeId {
        let right = self.add(Kind::Read(right));
        self.add(Kind::Apply(primitive, vec![left, right]))
    }

    fn variable(&mut self, body: NodeId) -> VarId {
        let name = Name { text: "@".into(), span: self.span, generated: true };
        self.plan.variables.push(Variable { name, scope: self.scope, body, cached: true })
    }

    fn dimension(&mut self) -> Dim {
        self.plan.dimensions.push(Dimension { label: Label::default(), scope: self.scope })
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
fn entries(plan: &Plan, node: NodeId) -> Option<&[(Label, bool)]> {
    match plan.kind(node) {
        Kind::Native(native, _) if let Native::Pure(Pure::Context(entries)) = &**native => {
            Some(entries)
        }
        _ => None,
    }
}

/// The tag that a context literal without ranges gives a dimension, if it is written as an integer.
fn integer_tag(plan: &Plan, node: NodeId, label: &Label) -> Option<i64> {
    let entries = entries(plan, node).filter(|all| all.iter().all(|(_, is_range)| !is_range))?;
    let place = entries.iter().rposition(|(entry, _)| entry.name == label.name)?;
    plan.integer(plan.kind(node).children()[place])
}

fn names(entries: &[(Label, bool)], label: &Label) -> bool {
    entries.iter().any(|(entry, _)| entry.name == label.name)
}

/// Shows that every context in a value has a dimension, or with none that the value is no set.
struct Proof<'a> {
    plan: &'a Plan,
    dimension: Option<&'a Label>,
    /// A recurrence may assume of itself what is being shown.
    assumed: Vec<NodeId>,
    fuel: usize,
}

impl Proof<'_> {
    fn of(plan: &Plan, node: NodeId, dimension: Option<&Label>) -> bool {
        Proof { plan, dimension, assumed: Vec::new(), fuel: BUDGET }.holds(node)
    }

    fn holds(&mut self, node: NodeId) -> bool {
        if self.fuel == 0 || self.assumed.contains(&node) {
            return self.fuel > 0;
        }
        self.fuel -= 1;
        self.assumed.push(node);
        let holds = deeper(|| self.follows(node));
        self.assumed.pop();
        holds
    }

    fn follows(&mut self, node: NodeId) -> bool {
        use Primitive::*;
        let plan = self.plan;
        match (plan.kind(node), self.dimension) {
            (_, Some(label)) if let Some(entries) = entries(plan, node) => names(entries, label),
            (_, None) if let Some(entries) = entries(plan, node) => {
                entries.iter().all(|(_, is_range)| !is_range)
            }
            (Kind::Literal(value), _) => *value == Value::Eod,
            (Kind::Call(call), _) => self.holds(plan.scopes[call.callee].body),
            (Kind::If { then, otherwise, .. }, _) => self.holds(*then) && self.holds(*otherwise),
            (Kind::At { body, .. }, _) | (Kind::Gather { body, .. }, Some(_)) => self.holds(*body),
            (Kind::Apply(Override | Union, both), Some(_)) => {
                self.holds(both[1]) || self.holds(both[0])
            }
            (Kind::Apply(operator @ (Projection | Hiding), both), Some(label))
                if let Kind::Literal(Value::Set(dimensions)) = plan.kind(both[1]) =>
            {
                let is_named = dimensions.contains(&Value::Word(label.name.clone()));
                is_named == (*operator == Projection) && self.holds(both[0])
            }
            // A range that runs backward drops its dimension.
            (Kind::Apply(DirectedRange, both), Some(label)) => {
                let [from, to] = [both[0], both[1]].map(|side| integer_tag(plan, side, label));
                from.is_some() && from <= to
            }
            (Kind::Apply(Index, both), Some(_))
            | (Kind::Apply(Projection | Hiding, both), None) => self.holds(both[0]),
            (Kind::Read(_) | Kind::Parameter(_), _)
            | (Kind::Apply(Set | Array | UndirectedRange, _), Some(_))
            | (Kind::Apply(Override | Difference | Intersection, _), None) => {
                inputs(plan, node).into_iter().all(|input| self.holds(input))
            }
            _ => false,
        }
    }
}
