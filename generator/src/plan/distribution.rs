//! Splits a plan at one variable, so that workers can evaluate it.
//!
//! A worker may compute anything pure, and may call the procedures whose results only one cell of
//! the variable uses. Inputs, files and shared results stay with the generator, which *gives* them
//! with the demand. So no plain procedure runs more often than it would have, and since a worker
//! never waits for another, nesting cannot deadlock.

use std::sync::Arc;

use dmf_core::Value;
use index_vec::{IndexVec, index_vec};
use lucid_frontend::core::{Primitive, ProcedureId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{inputs, propagate};
use super::{Dim, Dims, Facts, Kind, Node, NodeId, Plan, ROOT, Strictness, VarId, deeper};
use crate::native::Native;

/// The procedure that an intensional demand calls.
pub const INTENSIONAL: ProcedureId = ProcedureId(u32::MAX);

/// Where a plan is split. A demand's arguments are the tags of `rank`, then the values of `given`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Split {
    variable: u32,
    rank: Vec<u32>,
    /// The dimensions of `rank` that differ between demands.
    key: Vec<u32>,
    /// The nodes that have each value, with the dimensions that it differs along.
    given: Vec<(Vec<u32>, Vec<u32>)>,
    /// Whether the variable can be `eod` when nothing that is given is.
    may_end: bool,
}

fn numbers(dims: &Dims) -> Vec<u32> {
    dims.iter().map(Dim::raw).collect()
}

fn dims(numbers: &[u32]) -> Dims {
    numbers.iter().copied().map(Dim::from_raw).collect()
}

impl Split {
    /// `None` if the variable may need a result that others share, and it is not sure which.
    pub(crate) fn find(
        plan: &Plan,
        facts: &Facts,
        strictness: &Strictness,
        variable: VarId,
    ) -> Option<Self> {
        let body = plan.variables[variable].body;
        let key = facts.key(plan, body);
        let is_plain = |node| matches!(plan.kind(node), Kind::Procedure { in_scope: Some(_), .. });
        let is_effect = |node| match plan.kind(node) {
            Kind::Native(native, _) => !matches!(**native, Native::Pure(_)),
            kind => matches!(kind, Kind::Procedure { .. }),
        };
        let effect = reaches(plan, is_effect, |_| false);
        let harmless = harmless(plan, is_plain);
        // These have one value in the whole run.
        let is_constant = |node: NodeId| {
            effect[node]
                && harmless[node]
                && plan.nodes[node].scope == ROOT
                && !key.is_empty()
                && facts.key(plan, node).is_empty()
        };
        let sure = strictness
            .sure_reads(body, Some(variable))
            .into_iter()
            .filter(|read| read.floors.is_empty());
        let mut search = Search {
            plan,
            facts,
            anchored: reaches(plan, is_effect, is_constant),
            sure: sure.map(|read| read.variable).collect(),
            shared: FxHashSet::from_iter([variable]),
            harmless: &harmless,
            key: &key,
            given: Vec::new(),
            private_reads: Vec::new(),
        };
        let mut given = search.settle(variable)?;

        let (mut seen, mut unseen, mut may_end) =
            (FxHashSet::from_iter(given.iter().copied()), vec![body], false);
        while let Some(node) = unseen.pop() {
            if !seen.insert(node) {
                continue;
            }
            if is_constant(node) {
                given.push(node);
            } else {
                may_end |= matches!(plan.kind(node), Kind::Literal(Value::Eod));
                unseen.extend(own_inputs(plan, node));
            }
        }
        let mut alike: Vec<Vec<NodeId>> = Vec::new();
        for node in given {
            match alike.iter_mut().find(|nodes| is_same(plan, nodes[0], node)) {
                Some(nodes) => nodes.push(node),
                None => alike.push(vec![node]),
            }
        }
        let describe = |nodes: Vec<NodeId>| {
            (nodes.iter().map(|node| node.raw()).collect(), numbers(&facts.key(plan, nodes[0])))
        };
        let given = alike.into_iter().map(describe).collect();
        Some(Self {
            variable: variable.raw(),
            rank: numbers(&facts[body].rank),
            key: numbers(&key),
            given,
            may_end,
        })
    }

    pub(crate) fn rank(&self) -> Dims {
        dims(&self.rank)
    }

    pub(crate) fn key(&self) -> Dims {
        dims(&self.key)
    }

    /// Makes the variable's body an intensional demand.
    pub(crate) fn keep_generator_s_part(&self, plan: &mut Plan) {
        let variable = VarId::from_raw(self.variable);
        let span = plan.variables[variable].name.span;
        let mut arguments = tags(plan, &self.rank(), span);
        arguments.extend(self.given.iter().map(|(nodes, _)| NodeId::from_raw(nodes[0])));
        let kind =
            Kind::Procedure { procedure: INTENSIONAL, arguments, in_scope: Some(self.rank()) };
        plan.variables[variable].body = plan.nodes.push(Node { kind, span, scope: ROOT });
        plan.intension_may_end = self.may_end;
    }

    /// Makes the variable the result, and each given node a read of what came with the demand.
    pub(crate) fn keep_worker_s_part(&self, plan: &mut Plan) {
        for (index, (nodes, key)) in self.given.iter().enumerate() {
            for node in nodes.iter().copied().map(NodeId::from_raw) {
                let operands = tags(plan, &dims(key), plan.nodes[node].span);
                plan.displace(node, Kind::Native(Arc::new(Native::Given(index)), operands));
            }
        }
        let variable = VarId::from_raw(self.variable);
        let span = plan.variables[variable].name.span;
        plan.scopes[ROOT].body =
            plan.nodes.push(Node { kind: Kind::Read(variable), span, scope: ROOT });
    }
}

fn tags(plan: &mut Plan, dims: &Dims, span: dmf_core::value::Span) -> Vec<NodeId> {
    dims.iter()
        .map(|dim| plan.nodes.push(Node { kind: Kind::Tag(dim), span, scope: ROOT }))
        .collect()
}

/// Whether two nodes are plainly one value: the same variable, or the same part of it.
fn is_same(plan: &Plan, one: NodeId, other: NodeId) -> bool {
    // The limit is for names that stand for each other.
    let resolve = |node| {
        let named = |&node: &NodeId| match plan.kind(node) {
            Kind::Read(variable) => Some(plan.variables[*variable].body),
            _ => None,
        };
        std::iter::successors(Some(node), named).take(16).last().unwrap_or(node)
    };
    let (one, other) = (resolve(one), resolve(other));
    one == other
        || match (plan.kind(one), plan.kind(other)) {
            (Kind::Apply(Primitive::Index, one), Kind::Apply(Primitive::Index, other)) => {
                is_same_index(plan, one[1], other[1]) && resolve(one[0]) == resolve(other[0])
            }
            _ => false,
        }
}

fn is_same_index(plan: &Plan, one: NodeId, other: NodeId) -> bool {
    match (plan.kind(one), plan.kind(other)) {
        (Kind::Literal(one), Kind::Literal(other)) => one == other,
        (Kind::Tag(one), Kind::Tag(other)) => one == other,
        _ => false,
    }
}

/// A node's inputs, but not the arguments that a parameter stands for, which their calls lead to.
fn own_inputs(plan: &Plan, node: NodeId) -> impl Iterator<Item = NodeId> {
    inputs(plan, node).into_iter().filter(move |_| !matches!(plan.kind(node), Kind::Parameter(_)))
}

/// For each node, whether it can demand a `target` other than through a `barrier`.
fn reaches(
    plan: &Plan,
    target: impl Fn(NodeId) -> bool,
    barrier: impl Fn(NodeId) -> bool,
) -> IndexVec<NodeId, bool> {
    let mut reaches = index_vec![false; plan.nodes.len()];
    propagate(plan, |node| {
        let found =
            !barrier(node) && (target(node) || own_inputs(plan, node).any(|input| reaches[input]));
        std::mem::replace(&mut reaches[node], found) != found
    });
    reaches
}

/// For each node, whether it can be computed unasked: it is sure to end, and calls no plain procedure.
fn harmless(plan: &Plan, is_plain: impl Fn(NodeId) -> bool) -> IndexVec<NodeId, bool> {
    let mut harmless = index_vec![false; plan.nodes.len()];
    propagate(plan, |node| {
        let loops =
            matches!(plan.kind(node), Kind::Search { .. } | Kind::Gather { .. } | Kind::Call(_));
        let found =
            !loops && !is_plain(node) && inputs(plan, node).iter().all(|&input| harmless[input]);
        std::mem::replace(&mut harmless[node], found) != found
    });
    harmless
}

/// Where a node stands in relation to the cell being evaluated.
#[derive(Clone)]
struct Place {
    /// The dimensions of the key that have another tag here.
    moved: Dims,
    /// Whether the cell always demands it.
    sure: bool,
}

struct Search<'a> {
    plan: &'a Plan,
    facts: &'a Facts,
    key: &'a Dims,
    /// The nodes that lead to a procedure, an input or a file.
    anchored: IndexVec<NodeId, bool>,
    harmless: &'a IndexVec<NodeId, bool>,
    sure: FxHashSet<VarId>,
    /// The variables that have turned out not to belong to one cell alone.
    shared: FxHashSet<VarId>,
    given: Vec<NodeId>,
    /// One entry for each read of a variable that is taken to belong to the cell.
    private_reads: Vec<VarId>,
}

impl Search<'_> {
    /// The nodes to give, once every variable that is read from elsewhere is known to be shared.
    fn settle(&mut self, variable: VarId) -> Option<Vec<NodeId>> {
        let mut reads: FxHashMap<VarId, usize> = FxHashMap::default();
        for node in &self.plan.nodes {
            if let Kind::Read(read) = node.kind {
                *reads.entry(read).or_default() += 1;
            }
        }
        loop {
            (self.given, self.private_reads) = (Vec::new(), Vec::new());
            let known = self.shared.len();
            let place = Place { moved: Dims::default(), sure: true };
            let movable = self.can_move(self.plan.variables[variable].body, &place);
            let mut outside = reads.clone();
            self.private_reads.iter().for_each(|read| *outside.entry(*read).or_default() -= 1);
            self.shared.extend(self.private_reads.iter().filter(|read| outside[read] > 0));
            if self.shared.len() == known {
                return movable.then(|| std::mem::take(&mut self.given));
            }
        }
    }

    /// Whether a node can be evaluated by the worker, or else given to it.
    fn visit(&mut self, node: NodeId, place: &Place) -> bool {
        let marks = (self.given.len(), self.private_reads.len());
        if deeper(|| self.can_move(node, place)) {
            return true;
        }
        self.given.truncate(marks.0);
        self.private_reads.truncate(marks.1);
        let can_give =
            self.fits(node, place) && (place.sure || self.harmless[node] || self.is_sure(node, 16));
        self.given.extend(can_give.then_some(node));
        can_give
    }

    /// Whether a node is a variable that the cell always demands, or a part of one.
    fn is_sure(&self, node: NodeId, depth: u8) -> bool {
        depth > 0
            && match *self.plan.kind(node) {
                Kind::Read(variable) => {
                    self.sure.contains(&variable)
                        || self.is_sure(self.plan.variables[variable].body, depth - 1)
                }
                Kind::Apply(Primitive::Index, ref both) => {
                    self.harmless[both[1]] && self.is_sure(both[0], depth - 1)
                }
                _ => false,
            }
    }

    /// Whether a node differs between any two cells, so that no other cell wants its value.
    fn is_private(&self, node: NodeId, place: &Place) -> bool {
        place.moved.is_empty() && self.key.is_subset(&self.facts[node].rank)
    }

    fn can_move(&mut self, node: NodeId, place: &Place) -> bool {
        let plan = self.plan;
        let unsure = |moved: Vec<Dim>| Place {
            moved: place.moved.clone().with(moved).filter(|dim| self.key.contains(&dim)),
            sure: false,
        };
        let (first, rest) = match *plan.kind(node) {
            _ if !self.anchored[node] => return true,
            Kind::Read(variable) => {
                if self.shared.contains(&variable) || !self.is_private(node, place) {
                    return false;
                }
                let is_new = !self.private_reads.contains(&variable);
                self.private_reads.push(variable);
                let place =
                    Place { sure: place.sure || self.sure.contains(&variable), ..place.clone() };
                if is_new && !self.can_move(plan.variables[variable].body, &place) {
                    self.shared.insert(variable);
                    return false;
                }
                return true;
            }
            Kind::Native(ref native, _) if !matches!(**native, Native::Pure(_)) => return false,
            Kind::Call(ref call) => {
                let moves =
                    self.key.iter().filter(|&dim| self.facts.moved_as(plan, call, dim).is_some());
                let inside = unsure(moves.collect());
                let body = plan.scopes[call.callee].body;
                if self.anchored[body]
                    && !(self.is_private(node, &inside) && self.is_self_contained(body))
                {
                    return false;
                }
                (0, inside)
            }
            Kind::At { dim, .. } | Kind::Gather { dim, .. } => (1, unsure(vec![dim])),
            Kind::Search { dim, .. } => (0, unsure(vec![dim])),
            Kind::If { .. } | Kind::Logic { .. } => (1, unsure(vec![])),
            _ => (0, place.clone()),
        };
        let children = plan.kind(node).children();
        let mut children = children.into_iter().enumerate();
        children.all(|(index, child)| self.visit(child, if index < first { place } else { &rest }))
            && !self.is_part_of_given(node, place)
    }

    /// Whether a node only picks a part of what was last given, and can be given in its place.
    fn is_part_of_given(&self, node: NodeId, place: &Place) -> bool {
        let Kind::Apply(Primitive::Index, both) = self.plan.kind(node) else { return false };
        self.given.last() == Some(&both[0])
            && matches!(self.plan.kind(both[1]), Kind::Literal(_) | Kind::Tag(_))
            && self.fits(node, place)
    }

    /// Whether a node has one value for the cell.
    fn fits(&self, node: NodeId, place: &Place) -> bool {
        let key = self.facts.key(self.plan, node);
        key.is_subset(self.key) && key.iter().all(|dim| !place.moved.contains(&dim))
    }

    /// Whether the only effects of a recursive function are its own calls of procedures.
    fn is_self_contained(&self, body: NodeId) -> bool {
        let (mut seen, mut unseen) = (FxHashSet::default(), vec![body]);
        while let Some(node) = unseen.pop() {
            if !self.anchored[node] || !seen.insert(node) {
                continue;
            }
            let is_outside = matches!(self.plan.kind(node), Kind::Native(native, _) if !matches!(**native, Native::Pure(_)));
            if is_outside || self.plan.nodes[node].scope == ROOT {
                return false;
            }
            unseen.extend(own_inputs(self.plan, node));
        }
        true
    }
}
