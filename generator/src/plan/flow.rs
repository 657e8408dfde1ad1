//! Finds the least fixed point of a property of nodes, by a worklist.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::{Kind, NodeId, Plan};

/// Calls `update` on every node, and again whenever it has said that an input has changed.
pub fn propagate(plan: &Plan, mut update: impl FnMut(NodeId) -> bool) {
    let count = plan.nodes.len();
    let mut users: IndexVec<NodeId, SmallVec<[NodeId; 2]>> = index_vec![SmallVec::new(); count];
    for node in plan.nodes.indices() {
        inputs(plan, node).into_iter().for_each(|input| users[input].push(node));
    }
    let mut queued: IndexVec<NodeId, bool> = index_vec![true; count];
    let mut queue: VecDeque<NodeId> = plan.nodes.indices().collect();
    while let Some(node) = queue.pop_front() {
        queued[node] = false;
        if update(node) {
            queue.extend(
                users[node].iter().filter(|&&user| !std::mem::replace(&mut queued[user], true)),
            );
        }
    }
}

/// The nodes from whose properties a node's own follow.
pub fn inputs(plan: &Plan, node: NodeId) -> SmallVec<[NodeId; 4]> {
    let mut inputs = plan.kind(node).children();
    match plan.kind(node) {
        Kind::Read(variable) => inputs.push(plan.variables[*variable].body),
        Kind::Call(call) => inputs.push(plan.scopes[call.callee].body),
        Kind::Parameter(index) => {
            let calls = &plan.scopes[plan.nodes[node].scope].calls;
            inputs.extend(calls.iter().map(|&call| plan.call(call).arguments[*index]));
        }
        _ => {}
    }
    inputs
}
