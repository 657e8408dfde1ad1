//! Finds the procedure calls that may be *fused*, which is to run on one worker as one demand.
//!
//! A *call site* is a variable whose body is a procedure call. In `score(load(#.i))`, the site of
//! `load` is the *producer* and that of `score` its *consumer*. The generator never sees the
//! producer's result, and so it must be sure that nothing else will want that result, and that it
//! does not need it to tell whether the consumer's call has been made before.

use index_vec::IndexVec;
use lucid_frontend::core::Primitive;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analysis, Dim, INTENSIONAL, NodeId, NodeKind, Plan, ROOT, VarId};
use crate::intrinsic::{ContextOp, Intrinsic};

/// How many nodes of one call's arguments are looked at to find the tags in them.
const MAX_VISITED: usize = 256;

#[derive(Default)]
pub struct Fusions {
    /// The sites whose every cell is a call that no other cell makes. That is true of every plain
    /// procedure, and of an immutable one that has only one site, which gives it its tags.
    pub unshared: FxHashSet<VarId>,
    pub links: Vec<FusionLink>,
}

/// Each result of `producer` is used only as this argument of `consumer`, in the same context.
pub struct FusionLink {
    pub producer: VarId,
    pub consumer: VarId,
    pub argument: usize,
}

impl Fusions {
    pub fn find(plan: &Plan, analysis: &Analysis) -> Self {
        let is_site = |id: &VarId| {
            matches!(*plan.kind(plan.variables[*id].body),
                NodeKind::Procedure { procedure, .. } if procedure != INTENSIONAL)
        };
        let sites: Vec<VarId> = plan.variables.indices().filter(is_site).collect();
        let mut site_counts = FxHashMap::<&str, usize>::default();
        for &site in &sites {
            *site_counts.entry(&plan.variables[site].name.text).or_default() += 1;
        }
        let key = |site: VarId| analysis.key(plan, plan.variables[site].body);
        let is_unshared = |site: &VarId| {
            let variable = &plan.variables[*site];
            let gives_tag = |dim| has_tag_argument(plan, variable.body, dim);
            matches!(plan.kind(variable.body), NodeKind::Procedure { in_scope: Some(_), .. })
                || (site_counts[&*variable.name.text] == 1
                    && variable.scope == ROOT
                    && key(*site).iter().all(gives_tag))
        };
        let unshared: FxHashSet<VarId> = sites.iter().copied().filter(is_unshared).collect();

        let (reads, mut links) = (plan.read_counts(), Vec::new());
        for &consumer in sites.iter().filter(|site| unshared.contains(site)) {
            let arguments = plan.kind(plan.variables[consumer].body).children();
            for (argument, node) in arguments.into_iter().enumerate() {
                if let Some(producer) = only_source(plan, &reads, node)
                    && unshared.contains(&producer)
                    && key(producer) == key(consumer)
                {
                    links.push(FusionLink { producer, consumer, argument });
                }
            }
        }
        Self { unshared, links }
    }
}

/// The variable that `node` reads, by whatever other names, if nothing else reads it or them.
fn only_source(plan: &Plan, reads: &IndexVec<VarId, u32>, mut node: NodeId) -> Option<VarId> {
    let (scope, mut source) = (plan.nodes[node].scope, None);
    // This ends, since a name that closes a cycle is read twice.
    while let NodeKind::Read(variable) = *plan.kind(node) {
        if reads[variable] != 1 || plan.variables[variable].scope != scope {
            return None;
        }
        (source, node) = (Some(variable), plan.variables[variable].body);
    }
    source
}

/// Whether the tag of `dim` is an argument of a call, or a member of an array or record that is.
fn has_tag_argument(plan: &Plan, call: NodeId, dim: Dim) -> bool {
    let mut unvisited = plan.kind(call).children();
    for _ in 0..MAX_VISITED {
        let Some(node) = unvisited.pop() else { break };
        match plan.kind(node) {
            NodeKind::Tag(tag) if *tag == dim => return true,
            NodeKind::Read(variable) => unvisited.push(plan.variables[*variable].body),
            NodeKind::Apply(Primitive::Array, members) | NodeKind::Record(_, members) => {
                unvisited.extend_from_slice(members);
            }
            NodeKind::Intrinsic(intrinsic, position)
                if matches!(**intrinsic, Intrinsic::Pure(ContextOp::Tag(_))) =>
            {
                unvisited.extend_from_slice(position);
            }
            _ => {}
        }
    }
    false
}
