//! Passes demands from one generator to one slot in the same process. Nothing is encoded, so a large
//! value is passed by reference. A worker uses this for the calls inside an intensional demand.

use std::collections::VecDeque;
use std::mem;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::generator::crash_message;
use super::{GeneratorSettings, parts};
use crate::dispatch::{Assignment, DemandSource, DispatchError, Ticket};
use crate::value::Identity;
use crate::{Computed, Demand, IDemandDispatcher, Outcome, ResourceId, Signature, Value, key};

/// How many demands the generator may have outstanding, without and with large arguments.
const WINDOW: usize = 1024;
const WINDOW_FOR_LARGE: usize = 16;

/// Both ends: an [`IDemandDispatcher`] for the generator, and a [`DemandSource`] for the slot.
pub struct DirectDispatcher {
    settings: GeneratorSettings,
    run: u128,
    state: Mutex<DirectState>,
    has_demands: Notify,
    has_results: Notify,
    closed: CancellationToken,
}

#[derive(Default)]
struct DirectState {
    resources: FxHashMap<ResourceId, Bytes>,
    /// The demands without a result, each with how often its host has crashed under it.
    outstanding: FxHashMap<Signature, (Demand, u32)>,
    /// The outstanding demands that the slot has not been given.
    waiting: VecDeque<Signature>,
    results: Vec<Computed>,
    /// The large values that earlier calls had. A host keeps a value that comes a second time.
    seen: FxHashSet<Identity>,
    /// Stops the slot's latest assignment.
    cancelled: CancellationToken,
}

impl DirectDispatcher {
    /// Only the settings `timeout`, `retries` and `observed` are used.
    pub fn new(settings: GeneratorSettings) -> Self {
        let (state, has_demands, has_results, closed) = Default::default();
        let run = u128::from_le_bytes(key::random());
        Self { settings, run, state, has_demands, has_results, closed }
    }

    /// Stops the call that is running, and ends the slot.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The first waiting demands that call one procedure, if any wait.
    fn take_assignment(&self) -> Option<Assignment> {
        let state = &mut *self.state.lock();
        let mut demands: Vec<Demand> = Vec::new();
        while let Some(signature) = state.waiting.front() {
            let demand = state.outstanding.get(signature).map(|(demand, _)| demand);
            if demand
                .zip(demands.first())
                .is_some_and(|(it, first)| it.procedure != first.procedure)
            {
                break;
            }
            demands.extend(demand.cloned());
            state.waiting.pop_front();
        }
        let timeout = demands.first()?.procedure.options.timeout.or(self.settings.timeout);
        state.seen.retain(|value| !value.is_gone());
        let large = demands.iter().flat_map(|demand| parts::find(&demand.arguments));
        let is_seen = |part: &Value| Identity::of(part).is_some_and(|it| !state.seen.insert(it));
        let shared = large.map(|(_, part)| part).filter(is_seen).collect();
        state.cancelled = self.closed.child_token();
        Some(Assignment {
            ticket: Ticket(0),
            demands,
            shared,
            timeout,
            gpus: Vec::new(),
            observed: self.settings.observed,
            cancelled: state.cancelled.clone(),
            run: self.run,
            run_ended: self.closed.clone(),
        })
    }
}

#[async_trait]
impl IDemandDispatcher for DirectDispatcher {
    fn window(&self) -> usize {
        if self.state.lock().seen.is_empty() { WINDOW } else { WINDOW_FOR_LARGE }
    }

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        let id = ResourceId::of(&bytes);
        self.state.lock().resources.insert(id, bytes);
        id
    }

    fn write_demands(&self, demands: Vec<Demand>) {
        let state = &mut *self.state.lock();
        for demand in demands {
            state.outstanding.entry(demand.signature).or_insert_with(|| {
                state.waiting.push_back(demand.signature);
                (demand, 0)
            });
        }
        self.has_demands.notify_one();
    }

    fn may_store_results(&self) -> bool {
        false
    }

    fn cancel_demand(&self, signature: Signature) {
        let mut state = self.state.lock();
        state.outstanding.remove(&signature);
        state.results.retain(|result| result.signature != signature);
        if state.outstanding.is_empty() {
            state.cancelled.cancel();
        }
    }

    async fn read_results(&self) -> Result<Vec<Computed>, DispatchError> {
        loop {
            let results = mem::take(&mut self.state.lock().results);
            if !results.is_empty() {
                return Ok(results);
            }
            let arrival = self.closed.run_until_cancelled(self.has_results.notified());
            arrival.await.ok_or(DispatchError::Closed)?;
        }
    }
}

#[async_trait]
impl DemandSource for DirectDispatcher {
    async fn read_demands(&self) -> Option<Assignment> {
        while !self.closed.is_cancelled() {
            if let Some(assignment) = self.take_assignment() {
                return Some(assignment);
            }
            self.closed.run_until_cancelled(self.has_demands.notified()).await;
        }
        None
    }

    async fn read_resource(&self, _: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        self.state.lock().resources.get(&id).cloned().ok_or(DispatchError::NoResource(id))
    }

    fn write_results(&self, _: Ticket, results: Vec<Computed>) {
        let state = &mut *self.state.lock();
        for mut result in results {
            let Some((demand, crashes)) = state.outstanding.get_mut(&result.signature) else {
                continue;
            };
            if let Outcome::Crashed(how) = &result.outcome {
                *crashes += 1;
                if *crashes <= self.settings.retries {
                    state.waiting.push_front(result.signature);
                    continue;
                }
                let cause = crash_message(&demand.procedure.name, *crashes, how);
                result.outcome = Outcome::Returned(Value::error(cause));
            }
            state.outstanding.remove(&result.signature);
            state.results.push(result);
        }
        self.has_results.notify_one();
    }

    fn hand_back(&self, _: Ticket, demands: Vec<Signature>) {
        let mut state = self.state.lock();
        demands.into_iter().rev().for_each(|signature| state.waiting.push_front(signature));
    }
}
