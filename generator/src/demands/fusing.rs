//! Puts [fused demands](dmf_core::fusion) together.
//!
//! A producer's call is *held* until its consumer's other arguments are known, which is usually at
//! once. The consumer's call then joins it. Fusing must not leave slots idle, so while some are,
//! held calls go out alone, and so do producers that could run side by side.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use dmf_core::fusion::{FusedCall, FusedCalls, FusedResult, Operand};
use dmf_core::value::MAX_SIZE;
use dmf_core::{Demand, Procedure, Signature, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Call, Demands, FLUSH_COUNT, Outstanding};
use crate::machine::TaskAge;
use crate::plan::VarId;

/// The most calls in one demand.
const MAX_CALLS: usize = 64;

/// A call with its arguments, among which `eod` stands for the result of a producer.
type TreeNode = (Call, Vec<Value>);
/// Calls in the order in which they are made: each comes right after the trees of its producers.
type CallTree = Vec<TreeNode>;
/// The site of each call of a tree, and how many producers it has there.
type TreeShape = SmallVec<[(VarId, usize); 4]>;

#[derive(Default)]
pub struct UnsentCalls {
    /// The trees that wait for a consumer, by the task of their last call.
    held: BTreeMap<TaskAge, CallTree>,
    /// The complete trees in which some call has several producers.
    branched: Vec<CallTree>,
    procedures: FxHashMap<TreeShape, Arc<Procedure>>,
}

impl UnsentCalls {
    pub fn len(&self) -> usize {
        self.held.len() + self.branched.len()
    }

    /// Drops the held trees whose first site is `chosen`, and returns their tasks.
    pub fn drop_held(&mut self, chosen: impl Fn(VarId) -> bool) -> impl Iterator<Item = usize> {
        let dropped = self.held.extract_if(.., move |_, tree| chosen(tree[0].0.site));
        dropped.flat_map(|(_, tree)| tree).map(|(call, _)| call.task)
    }
}

fn producer_count((_, arguments): &TreeNode) -> usize {
    arguments.iter().filter(|argument| matches!(argument, Value::Eod)).count()
}

impl Demands<'_> {
    /// Whether a call with these arguments can join the calls of these tasks.
    pub fn can_fuse(&self, producers: &[TaskAge], arguments: &[Value]) -> bool {
        let bytes = |arguments: &[Value]| arguments.iter().map(Value::size).sum::<usize>();
        let total = producers.iter().try_fold((1, bytes(arguments)), |(calls, size), producer| {
            let tree = self.unsent.held.get(producer)?;
            let given: usize = tree.iter().map(|(_, arguments)| bytes(arguments)).sum();
            Some((calls + tree.len(), size + given))
        });
        total.is_some_and(|(calls, size)| calls <= MAX_CALLS && size <= MAX_SIZE)
    }

    /// Adds a call to the held calls of its `producers`, of which it may have none. Each `eod` among
    /// its arguments stands for the next one's result. If it has a consumer, it is held in turn.
    pub fn fuse(&mut self, call: Call, age: TaskAge, producers: &[TaskAge], arguments: Vec<Value>) {
        let trees = producers.iter().filter_map(|producer| self.unsent.held.remove(producer));
        let joined = trees.reduce(|mut all, mut tree| {
            all.append(&mut tree);
            all
        });
        let (mut tree, is_held) =
            (joined.unwrap_or_default(), self.sites[call.site].consumer.is_some());
        tree.push((call, arguments));
        if is_held {
            self.room.may_have_unsent |= self.sites[tree[0].0.site].has_large_results();
            self.unsent.held.insert(age, tree);
        } else if tree.iter().any(|node| producer_count(node) > 1) {
            self.unsent.branched.push(tree);
            if self.unsent.branched.len().is_multiple_of(FLUSH_COUNT) {
                self.flush();
            }
        } else {
            self.send_tree(tree);
        }
    }

    /// Sends the held calls of tasks whose consumer cannot join them.
    pub fn release(&mut self, producers: &[TaskAge]) {
        for producer in producers {
            self.unsent.held.remove(producer).into_iter().for_each(|tree| self.send_tree(tree));
        }
    }

    /// Sends the branched trees whole, if every slot then has a demand.
    pub(super) fn send_branched(&mut self) {
        if self.outstanding.len() + self.unsent.branched.len() >= self.slots {
            mem::take(&mut self.unsent.branched).into_iter().for_each(|tree| self.send_tree(tree));
        }
    }

    /// Sends unsent calls until every slot has a demand. Returns the tasks whose calls were dropped
    /// to let their producers go out, and which must be evaluated again.
    pub fn feed_idle_slots(&mut self) -> Vec<usize> {
        self.send_branched();
        let mut dropped = Vec::new();
        for tree in mem::take(&mut self.unsent.branched) {
            self.send_chains(tree, &mut dropped);
        }
        while self.outstanding.len() < self.slots
            && let Some((_, tree)) = self.unsent.held.pop_first()
        {
            self.send_chains(tree, &mut dropped);
        }
        if !self.unflushed.is_empty() {
            self.write();
        }
        dropped
    }

    /// Sends each branch of a tree as far as the first call that has several producers. Adds the
    /// tasks of the other calls to `dropped`.
    fn send_chains(&mut self, tree: CallTree, dropped: &mut Vec<usize>) {
        // For each result that no call has taken yet, the chain that gives it, unless that is dropped.
        let mut results: Vec<Option<CallTree>> = Vec::new();
        for node in tree {
            let mut taken = results.split_off(results.len() - producer_count(&node));
            results.push(match &mut taken[..] {
                [] => Some(vec![node]),
                [Some(chain)] => Some(mem::take(chain).into_iter().chain([node]).collect()),
                _ => {
                    taken.into_iter().flatten().for_each(|chain| self.send_tree(chain));
                    dropped.push(node.0.task);
                    None
                }
            });
        }
        results.into_iter().flatten().for_each(|chain| self.send_tree(chain));
    }

    fn send_tree(&mut self, mut tree: CallTree) {
        if let Some((call, arguments)) = (tree.len() == 1).then(|| tree.remove(0)) {
            self.request(call, arguments, None);
            return;
        }
        let (Call { site, place, .. }, first_arguments) = &tree[0];
        let of_call = || Signature::of_call(&self.sites[*site].procedure, first_arguments);
        let signature = place.unwrap_or_else(of_call);
        let tasks = tree.iter().map(|(call, _)| call.task).collect();
        let outstanding = Outstanding { site: *site, watched: None, tasks };
        let (procedure, mut arguments) = (self.procedure_for(&tree), Vec::new());
        for (call, given) in tree {
            arguments.extend(call.place.map(|place| Value::Bytes(place.0.into())));
            arguments.extend(given.into_iter().filter(|argument| *argument != Value::Eod));
        }
        self.send(Demand { signature, procedure, arguments, seed: 0 }, outstanding);
    }

    /// What the demand for a tree calls. It lists each call's place and then its given arguments.
    fn procedure_for(&mut self, tree: &CallTree) -> Arc<Procedure> {
        let shape: TreeShape =
            tree.iter().map(|node| (node.0.site, producer_count(node))).collect();
        let describe = || {
            let (mut indexes, mut results, mut calls) = (0.., Vec::new(), Vec::new());
            for node @ (call, arguments) in tree {
                let mut taken = results.split_off(results.len() - producer_count(node)).into_iter();
                let place = call.place.and_then(|_| indexes.next());
                let operand = |argument: &Value| match argument {
                    Value::Eod => taken.next().map(Operand::ResultOf),
                    _ => indexes.next().map(Operand::Given),
                };
                let operands = arguments.iter().filter_map(operand).collect();
                let procedure = self.sites[call.site].procedure.clone();
                results.push(calls.len());
                calls.push(FusedCall { procedure, place, operands });
            }
            Arc::new(FusedCalls { calls }.into_procedure())
        };
        self.unsent.procedures.entry(shape).or_insert_with(describe).clone()
    }

    /// Records the results of a fused demand, and returns the task of each of its calls.
    pub fn complete_fused(
        &mut self,
        signature: Signature,
        results: &[Option<FusedResult>],
        site_of: impl Fn(usize) -> VarId,
    ) -> SmallVec<[usize; 2]> {
        let values = results.iter().flatten().filter_map(|result| result.outcome.as_ref()?.value());
        let ended = self.end(signature, Some(values.map(Value::size).sum()));
        let tasks = ended.map(|outstanding| outstanding.tasks).unwrap_or_default();
        for (&task, result) in tasks.iter().zip(results) {
            if let Some(FusedResult { fingerprint: Some(fingerprint), computing, .. }) = *result {
                self.repeats.watch(self.sites[site_of(task)].id, fingerprint, computing);
            }
        }
        tasks
    }
}
