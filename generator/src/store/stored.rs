//! A dispatcher that answers from a store what it can, and passes the rest to another.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::{Assignment, DispatchError, Ticket};
use dmf_core::{Computed, Demand, IDemandDispatcher, Outcome, Procedure, ResourceId, Signature};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Store, StoreError, saver};

/// Lookups pause while the generator has not read this many bytes of results.
const UNREAD_HITS: usize = 64 << 20;
/// How often lookups ask the store for what other runs have committed.
const REFRESH_INTERVAL: Duration = Duration::from_millis(10);
/// How far a run of hits widens the window.
const MOST_AHEAD: usize = 1024;

/// Whose results a run may use.
pub struct Scope {
    /// The procedures whose results every program shares.
    pub immutable: FxHashSet<Arc<Procedure>>,
    /// Stands for the program and all that it is given. Other procedures' results belong to it.
    pub program: Signature,
    /// Whether a result that is not stored ends the run, since no worker will compute it.
    pub stored_only: bool,
}

impl Scope {
    fn key(&self, signature: Signature, procedure: &Procedure) -> Signature {
        match self.immutable.contains(procedure) {
            true => signature,
            false => signature.at(self.program, 0, &[]),
        }
    }
}

/// What a store did for a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct StoreStats {
    /// Demands that it answered.
    pub hits: u64,
    /// How long those had taken to compute.
    pub spared_seconds: f64,
    /// Results that it has gained.
    pub saved: u64,
}

/// Where a result will be saved.
pub(super) struct Place {
    pub procedure: Arc<Procedure>,
    pub key: Signature,
}

#[derive(Default)]
pub(super) struct State {
    /// Until it is closed.
    store: Option<Arc<Store>>,
    /// The demands whose results the generator has not read.
    pub outstanding: FxHashSet<Signature>,
    unchecked: VecDeque<Demand>,
    /// The demands that were passed on.
    pub missed: FxHashMap<Signature, Place>,
    results: Vec<Computed>,
    pub result_bytes: usize,
    /// The hits since the last miss.
    streak: usize,
    refreshed: Option<Instant>,
    pub stats: StoreStats,
    /// Why no more results will come.
    pub ended: Option<DispatchError>,
    failure: Option<StoreError>,
}

impl State {
    pub fn answer(&mut self, result: Computed) {
        if let Some(value) = result.outcome.value() {
            self.result_bytes += value.size() + result.printed.len();
        }
        self.results.push(result);
    }

    pub fn fail(&mut self, error: StoreError) {
        self.failure = Some(error);
        self.ended = Some(DispatchError::Closed);
    }
}

/// What the generator's thread and the saver's have in common.
pub(super) struct Common {
    pub dispatcher: Arc<dyn IDemandDispatcher>,
    pub state: Mutex<State>,
    /// Wakes the generator.
    pub arrived: Notify,
    /// Wakes the saver.
    pub read: Notify,
    pub closing: CancellationToken,
}

/// A dispatcher with a store in front of it. A thread of its own saves results as they arrive,
/// whatever the generator is doing.
///
/// If the store fails, reading results gives [`DispatchError::Closed`], and [`Self::close`] says
/// why.
pub struct Stored {
    common: Arc<Common>,
    scope: Scope,
    saver: Mutex<Option<JoinHandle<()>>>,
}

impl Stored {
    /// Starts saving. From now on nothing else may read the dispatcher's results.
    pub fn new(store: Store, dispatcher: Arc<dyn IDemandDispatcher>, scope: Scope) -> Self {
        let store = Arc::new(store);
        let common = Arc::new(Common {
            dispatcher,
            state: Mutex::new(State { store: Some(store.clone()), ..State::default() }),
            arrived: Notify::new(),
            read: Notify::new(),
            closing: CancellationToken::new(),
        });
        let saving = common.clone();
        let saver = thread::spawn(move || saver::run(&store, &saving));
        Self { common, scope, saver: Mutex::new(Some(saver)) }
    }

    /// What the store has done so far.
    pub fn stats(&self) -> StoreStats {
        self.common.state.lock().stats
    }

    /// Saves the last results and releases the store, and says whether it has failed. This blocks.
    pub fn close(&self) -> Result<(), StoreError> {
        self.common.closing.cancel();
        if let Some(saver) = self.saver.lock().take() {
            // A panic there has been printed, and the generator told.
            let _ = saver.join();
        }
        let mut state = self.common.state.lock();
        state.store = None;
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Looks up the demands that wait for that, and passes on those that are not stored.
    fn check(&self) {
        let (mut state, mut misses) = (self.common.state.lock(), Vec::new());
        let Some(store) = state.store.clone().filter(|_| state.ended.is_none()) else { return };
        if let Err(error) = self.look_up(&store, &mut state, &mut misses) {
            state.ended = Some(DispatchError::Closed);
            // The saver's reason is the better one, if it has any.
            state.failure.get_or_insert(error);
        }
        drop(state);
        if !misses.is_empty() {
            self.common.dispatcher.write_demands(misses);
        }
    }

    fn look_up(
        &self,
        store: &Store,
        state: &mut State,
        misses: &mut Vec<Demand>,
    ) -> Result<(), StoreError> {
        if !state.unchecked.is_empty()
            && state.refreshed.is_none_or(|at| at.elapsed() >= REFRESH_INTERVAL)
        {
            store.refresh()?;
            state.refreshed = Some(Instant::now());
        }
        while state.result_bytes < UNREAD_HITS
            && let Some(demand) = state.unchecked.pop_front()
        {
            let (signature, procedure) = (demand.signature, demand.procedure.clone());
            if !state.outstanding.contains(&signature) {
                continue;
            }
            let key = self.scope.key(signature, &procedure);
            let outcome = match store.records(key).first() {
                Some(record) => {
                    state.streak += 1;
                    state.stats.hits += 1;
                    state.stats.spared_seconds += record.computing.as_secs_f64();
                    Outcome::Returned(store.value(record)?)
                }
                None if self.scope.stored_only => Outcome::Unusable(format!(
                    "a result of {} is not in the store, and this run has no workers to compute it",
                    procedure.name
                )),
                None => {
                    state.streak = 0;
                    state.missed.insert(signature, Place { procedure, key });
                    misses.push(demand);
                    continue;
                }
            };
            state.answer(Computed::new(signature, outcome));
        }
        Ok(())
    }

    fn take_results(&self) -> Option<Result<Vec<Computed>, DispatchError>> {
        self.check();
        let mut state = self.common.state.lock();
        let mut results = mem::take(&mut state.results);
        state.result_bytes = 0;
        self.common.read.notify_one();
        results.retain(|result| state.outstanding.remove(&result.signature));
        if !results.is_empty() {
            return Some(Ok(results));
        }
        if !state.unchecked.is_empty() {
            self.common.arrived.notify_one();
        }
        state.ended.clone().map(Err)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

#[async_trait]
impl IDemandDispatcher for Stored {
    fn window(&self) -> usize {
        let ahead = self.common.state.lock().streak.min(MOST_AHEAD);
        self.common.dispatcher.window().saturating_add(ahead)
    }

    fn write_demands(&self, mut demands: Vec<Demand>) {
        let mut state = self.common.state.lock();
        demands.retain(|demand| state.outstanding.insert(demand.signature));
        state.unchecked.extend(demands);
        drop(state);
        self.check();
        self.common.arrived.notify_one();
    }

    fn cancel_demand(&self, signature: Signature) {
        let mut state = self.common.state.lock();
        state.outstanding.remove(&signature);
        state.missed.remove(&signature);
        drop(state);
        self.common.dispatcher.cancel_demand(signature);
    }

    async fn read_results(&self) -> Result<Vec<Computed>, DispatchError> {
        loop {
            if let Some(results) = self.take_results() {
                return results;
            }
            self.common.arrived.notified().await;
        }
    }

    fn write_resource(&self, bytes: Bytes) -> ResourceId {
        self.common.dispatcher.write_resource(bytes)
    }

    async fn read_demands(&self) -> Option<Assignment> {
        self.common.dispatcher.read_demands().await
    }

    async fn read_resource(&self, from: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        self.common.dispatcher.read_resource(from, id).await
    }

    fn write_results(&self, ticket: Ticket, results: Vec<Computed>) {
        self.common.dispatcher.write_results(ticket, results);
    }

    fn hand_back(&self, ticket: Ticket, demands: Vec<Signature>) {
        self.common.dispatcher.hand_back(ticket, demands);
    }
}
