//! Stands in for the dispatcher while a slot makes the calls of fused demands. It keeps their
//! results for the calls that take them, and answers each demand when that is over.
//!
//! No demand waits behind a slow call of another. It is handed back if none of its calls has been
//! made, and otherwise answered with those that have.

use std::mem;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::dispatch::{Assignment, DispatchError, Ticket};
use dmf_core::fusion::FusedCalls;
use dmf_core::{Computed, Demand, DemandSource, ResourceId, Signature, Value};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::demand::FusedDemand;

pub struct Collector<'a> {
    source: &'a dyn DemandSource,
    ticket: Ticket,
    fused: &'a FusedCalls,
    state: Mutex<ChunkState<'a>>,
}

#[derive(Default)]
struct ChunkState<'a> {
    /// The demands after the chunk.
    unstarted: &'a [Demand],
    chunk: &'a [Demand],
    /// For each demand of the chunk, its state until it is answered or handed back.
    open: Vec<Option<FusedDemand<'a>>>,
    /// Which call of each demand the slot is making.
    index: usize,
    /// Those of these calls that have not ended, each with its demand's position in the chunk.
    calling: FxHashMap<Signature, usize>,
    /// The bytes that the chunk's calls have returned.
    bytes: usize,
}

impl<'a> Collector<'a> {
    pub fn new(
        source: &'a dyn DemandSource,
        assignment: &'a Assignment,
        fused: &'a FusedCalls,
    ) -> Self {
        let state = ChunkState { unstarted: &assignment.demands, ..ChunkState::default() };
        Self { source, ticket: assignment.ticket, fused, state: state.into() }
    }

    /// Starts on up to `length` more demands, and says whether there were any.
    pub fn begin_chunk(&self, length: usize) -> bool {
        let state = &mut *self.state.lock();
        (state.chunk, state.unstarted) =
            state.unstarted.split_at(length.min(state.unstarted.len()));
        state.open = state.chunk.iter().map(|it| Some(FusedDemand::new(self.fused, it))).collect();
        !state.chunk.is_empty()
    }

    /// The chunk's calls at `index`.
    pub fn begin_calls(&self, index: usize) -> Vec<Demand> {
        let state = &mut *self.state.lock();
        state.index = index;
        let begin = |(position, demand): (usize, &Option<FusedDemand>)| {
            let call = demand.as_ref()?.call(index)?;
            state.calling.insert(call.signature, position);
            Some(call)
        };
        state.open.iter().enumerate().filter_map(begin).collect()
    }

    /// Answers what is left of the chunk, and returns how many bytes its calls gave.
    pub fn end_chunk(&self) -> usize {
        let state = &mut *self.state.lock();
        self.close(state, 0..state.chunk.len());
        mem::take(&mut state.bytes)
    }

    /// Answers demands with the calls that have been made, or else hands them back.
    fn close(&self, state: &mut ChunkState, positions: impl IntoIterator<Item = usize>) {
        let (mut answers, mut unstarted) = (Vec::new(), Vec::new());
        for position in positions {
            match state.open[position].take().map(FusedDemand::into_answer) {
                Some(Some(answer)) => answers.push(answer),
                Some(None) => unstarted.push(state.chunk[position].signature),
                None => {}
            }
        }
        if !answers.is_empty() {
            self.source.write_results(self.ticket, answers);
        }
        if !unstarted.is_empty() {
            self.source.hand_back(self.ticket, unstarted);
        }
    }
}

#[async_trait]
impl DemandSource for Collector<'_> {
    async fn read_demands(&self) -> Option<Assignment> {
        None
    }

    async fn read_resource(&self, from: Ticket, id: ResourceId) -> Result<Bytes, DispatchError> {
        self.source.read_resource(from, id).await
    }

    fn write_results(&self, ticket: Ticket, results: Vec<Computed>) {
        let (state, mut over) = (&mut *self.state.lock(), Vec::new());
        for result in results {
            if let Some(position) = state.calling.remove(&result.signature)
                && let Some(demand) = &mut state.open[position]
            {
                state.bytes += result.outcome.value().map_or(0, Value::size);
                let text = &result.printed;
                if !text.is_empty() && !demand.show(state.index, text, self.source, ticket) {
                    demand.printed += text;
                }
                demand.receive(state.index, result);
                over.extend(demand.is_over_after(state.index).then_some(position));
            }
        }
        self.close(state, over);
    }

    fn write_printed(&self, ticket: Ticket, call: Signature, text: &str) -> bool {
        let state = self.state.lock();
        let demand = state.calling.get(&call).and_then(|&position| state.open[position].as_ref());
        demand.is_some_and(|demand| demand.show(state.index, text, self.source, ticket))
    }

    fn hand_back(&self, _: Ticket, calls: Vec<Signature>) {
        let state = &mut *self.state.lock();
        let positions: Vec<_> = calls.iter().filter_map(|it| state.calling.remove(it)).collect();
        self.close(state, positions);
    }

    fn note_slow(&self, ticket: Ticket) {
        let state = &mut *self.state.lock();
        let calling: FxHashSet<usize> = state.calling.values().copied().collect();
        if !calling.is_empty() {
            self.close(state, (0..state.chunk.len()).filter(|it| !calling.contains(it)));
        }
        let unstarted = mem::take(&mut state.unstarted);
        if !unstarted.is_empty() {
            self.source.hand_back(ticket, unstarted.iter().map(|it| it.signature).collect());
        }
    }
}
