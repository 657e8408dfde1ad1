//! Decides what the warehouse keeps.
//!
//! A variable that cannot be demanded twice in one context is evaluated in place. A costly
//! expression that can be evaluated twice in one context becomes a variable.

use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::Primitive;

use super::{Dims, Facts, Kind, Name, NodeId, Plan, ROOT, VarId, Variable, deeper};
use crate::native::Native;

/// How often the expression under a walk is evaluated.
#[derive(Clone)]
struct Frequency {
    /// It is evaluated for each context of these dimensions.
    each: Dims,
    /// Whether it can be more than once for each, since several tags may lead to one.
    collides: bool,
    /// Whether its unit is evaluated again whenever a result that it waits for arrives.
    retried: bool,
}

impl Frequency {
    fn once_for(&self, key: &Dims) -> bool {
        !self.collides && !self.retried && self.each.is_subset(key)
    }
}

/// Changes the plan, so that its facts must be derived again. Without `in_place`, every variable
/// stays cached.
pub fn decide_caching(plan: &mut Plan, facts: &Facts, driven: &Dims, in_place: bool) {
    let mut reads = index_vec![0; plan.variables.len()];
    for node in &plan.nodes {
        if let Kind::Read(variable) = node.kind {
            reads[variable] += 1;
        }
    }
    let walked = index_vec![false; plan.variables.len()];
    let mut walk = Walk { plan, facts, reads, walked, in_place, unwalked: vec![], lifted: vec![] };
    for scope in walk.plan.scopes.indices() {
        let (body, name) = (walk.plan.scopes[scope].body, walk.plan.scopes[scope].name.clone());
        let each = if scope == ROOT { driven.clone() } else { facts.key(walk.plan, body) };
        walk.visit(body, &Frequency { each, collides: false, retried: facts[body].waits }, &name);
    }
    while let Some(variable) = walk.unwalked.pop() {
        let Variable { body, name, .. } = &walk.plan.variables[variable];
        walk.unit(*body, &name.clone());
    }
    for (node, name) in walk.lifted {
        lift(plan, node, name);
    }
}

/// Moves a node into a new variable, and reads that in its place.
pub(super) fn lift(plan: &mut Plan, node: NodeId, name: Name) -> VarId {
    let (scope, body) =
        (plan.nodes[node].scope, plan.displace(node, Kind::Read(plan.variables.next_idx())));
    plan.variables.push(Variable { name, scope, body, cached: true })
}

struct Walk<'a> {
    plan: &'a mut Plan,
    facts: &'a Facts,
    reads: IndexVec<VarId, u32>,
    walked: IndexVec<VarId, bool>,
    in_place: bool,
    unwalked: Vec<VarId>,
    lifted: Vec<(NodeId, Name)>,
}

impl Walk<'_> {
    /// Walks the body of a cached variable.
    fn unit(&mut self, body: NodeId, name: &Name) {
        let each = self.facts.key(self.plan, body);
        self.descend(
            body,
            &Frequency { each, collides: false, retried: self.facts[body].waits },
            name,
        );
    }

    fn visit(&mut self, node: NodeId, frequency: &Frequency, name: &Name) {
        if self.deserves_a_cell(node, frequency) {
            self.give_a_cell(node, name);
        } else {
            self.descend(node, frequency, name);
        }
    }

    fn give_a_cell(&mut self, node: NodeId, name: &Name) {
        self.lifted.push((node, Name { generated: true, ..name.clone() }));
        self.unit(node, name);
    }

    fn deserves_a_cell(&self, node: NodeId, frequency: &Frequency) -> bool {
        use Primitive::*;
        let (key, waits) = (self.facts.key(self.plan, node), self.facts[node].waits);
        let invariant = !frequency.each.is_subset(&key);
        match self.plan.kind(node) {
            Kind::Call(_) | Kind::Gather { .. } => !frequency.once_for(&key),
            // A search that waits keeps its position in its cell's task.
            Kind::Search { .. } => frequency.retried,
            Kind::At { dim, tag, .. } => invariant && self.plan.shift(*dim, *tag).is_none(),
            Kind::Apply(
                Add | Subtract | Multiply | Divide | Remainder | Negate | Not | Index | Whole,
                _,
            )
            | Kind::Apply(
                Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual | IsEod | IsError,
                _,
            ) => false,
            Kind::Apply(..) | Kind::Record(..) | Kind::Native(..) => {
                invariant && (key.is_empty() || waits)
            }
            _ => false,
        }
    }

    fn descend(&mut self, node: NodeId, frequency: &Frequency, name: &Name) {
        let mut inner = frequency.clone();
        deeper(|| match self.plan.kind(node).clone() {
            Kind::Read(variable) => self.read(variable, node, frequency),
            Kind::At { body, dim, tag } => {
                self.visit(tag, frequency, name);
                // The searches of one `wvr` never overlap.
                let is_search = matches!(self.plan.kind(body), Kind::Search { dim: along, .. } if *along == dim);
                if self.plan.shift(dim, tag).is_none() && !is_search {
                    inner.collides |= inner.each.contains(&dim);
                }
                self.visit(body, &inner, name);
            }
            Kind::Search { dim, condition } => {
                inner.each.insert(dim);
                self.visit(condition, &inner, name);
            }
            Kind::Gather { dim, count, body } => {
                self.visit(count, frequency, name);
                inner.collides |= !inner.each.insert(dim);
                // Each element that waits is a task, so that none is held up by those before it.
                if self.facts[body].waits && !matches!(self.plan.kind(body), Kind::Read(_)) {
                    self.give_a_cell(body, name);
                } else {
                    self.visit(body, &inner, name);
                }
            }
            // The test may be answered before its operand is, whose remaining calls must still be made.
            Kind::Apply(Primitive::IsEod, operand)
                if self.facts[node].waits
                    && !matches!(self.plan.kind(operand[0]), Kind::Read(_)) =>
            {
                self.give_a_cell(operand[0], name)
            }
            Kind::Call(call) => {
                for (index, &argument) in call.arguments.iter().enumerate() {
                    let parameter =
                        self.plan.variables[self.plan.scopes[call.callee].parameters[index]].body;
                    let moved = self.facts[parameter]
                        .rank
                        .iter()
                        .filter_map(|dim| self.plan.outside(&call, dim));
                    let each = self.facts.key(self.plan, node).with(moved);
                    self.visit(
                        argument,
                        &Frequency { each, collides: false, retried: self.facts[parameter].waits },
                        name,
                    );
                }
            }
            kind => {
                kind.children().into_iter().for_each(|child| self.visit(child, frequency, name))
            }
        });
    }

    fn read(&mut self, variable: VarId, node: NodeId, frequency: &Frequency) {
        if std::mem::replace(&mut self.walked[variable], true) {
            return;
        }
        let Variable { body, scope, ref name, .. } = self.plan.variables[variable];
        let name = name.clone();
        let is_free = match self.plan.kind(body) {
            Kind::Read(other) => {
                !matches!(self.plan.kind(self.plan.variables[*other].body), Kind::Read(_))
            }
            // Its source remembers it.
            Kind::Native(native, _) => matches!(**native, Native::Input(_)),
            _ => false,
        };
        let is_used_once = self.reads[variable] == 1
            && scope == self.plan.nodes[node].scope
            && !matches!(self.plan.kind(body), Kind::Parameter(_))
            && frequency.once_for(&self.facts.key(self.plan, body));
        if self.in_place && (is_free || is_used_once) {
            self.plan.variables[variable].cached = false;
            // What a name for another variable stands for is read as often as the name is.
            self.visit(
                body,
                &Frequency { collides: frequency.collides || !is_used_once, ..frequency.clone() },
                &name,
            );
        } else {
            self.unwalked.push(variable);
        }
    }
}
