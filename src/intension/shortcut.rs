//! Passes large arguments and results by reference, beside a dispatcher whose
//! generator and worker are in one process.

use std::mem;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::{Assignment, DispatchError, Ticket};
use dmf_core::signature::LARGE;
use dmf_core::value::{Identity, MAX_SIZE};
use dmf_core::{
    Computed, Demand, Dispatcher, IDemandDispatcher, Outcome, ResourceId, Signature, Value,
};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

/// Both ends. The dispatchers see `eod` in place of what is on the shelf.
pub struct Shortcut {
    generator: Dispatcher,
    pub worker: Dispatcher,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    arguments: FxHashMap<Signature, Vec<(usize, Value)>>,
    results: FxHashMap<Signature, Value>,
    /// The values that a call has had. Later calls go the usual way, so that the host keeps them.
    seen: FxHashSet<Identity>,
}

impl Shortcut {
    pub fn new(generator: Dispatcher, worker: Dispatcher) -> Arc<Self> {
        Arc::new(Self { generator, worker, shelf: Mutex::default() })
    }
}

#[async_trait]
impl IDemandDispatcher for Shortcut {
    fn window(&self) -> usize {
        self.generator.window()
    }

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        self.generator.write_resource(bytes)
    }

    fn write_demands(&self, mut demands: Vec<Demand>) {
        let mut shelf = self.shelf.lock();
        for Demand { signature, arguments, .. } in &mut demands {
            for (index, argument) in arguments.iter_mut().enumerate() {
                if (LARGE..=MAX_SIZE).contains(&argument.size())
                    && Identity::of(argument).is_some_and(|it| shelf.seen.insert(it))
                {
                    let kept = (index, mem::replace(argument, Value::Eod));
                    shelf.arguments.entry(*signature).or_default().push(kept);
                }
            }
        }
        drop(shelf);
        self.generator.write_demands(demands);
    }

    fn cancel_demand(&self, signature: Signature) {
        self.generator.cancel_demand(signature);
    }

    async fn read_results(&self) -> Result<Vec<Computed>, DispatchError> {
        let mut results = self.generator.read_results().await?;
        let mut shelf = self.shelf.lock();
        shelf.seen.retain(|value| !value.is_gone());
        for Computed { signature, outcome, .. } in &mut results {
            shelf.arguments.remove(signature);
            if let Some(value) = shelf.results.remove(signature) {
                *outcome = Outcome::Returned(value);
            }
        }
        Ok(results)
    }

    async fn read_demands(&self) -> Option<Assignment> {
        let mut assignment = self.worker.read_demands().await?;
        let shelf = self.shelf.lock();
        for Demand { signature, arguments, .. } in &mut assignment.demands {
            for (index, value) in shelf.arguments.get(signature).into_iter().flatten() {
                arguments[*index] = value.clone();
            }
        }
        Some(assignment)
    }

    async fn read_resource(&self, from: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        self.worker.read_resource(from, id).await
    }

    fn write_results(&self, ticket: Ticket, mut results: Vec<Computed>) {
        for Computed { signature, outcome, .. } in &mut results {
            if let Outcome::Returned(value) = outcome
                && (LARGE..=MAX_SIZE).contains(&value.size())
            {
                self.shelf.lock().results.insert(*signature, mem::replace(value, Value::Eod));
            }
        }
        self.worker.write_results(ticket, results);
    }

    fn hand_back(&self, ticket: Ticket, demands: Vec<Signature>) {
        self.worker.hand_back(ticket, demands);
    }
}
