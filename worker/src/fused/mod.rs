//! Computes an assignment of [fused demands](dmf_core::fusion).
//!
//! The demands are taken a *chunk* at a time. The slot makes the first call of each demand in the
//! chunk as one ordinary assignment, then the second call of each, and so on. Chunks are long while
//! the values between the calls are small, and have one demand when those are large.

mod collector;
mod demand;

use std::time::Instant;

use dmf_core::DemandSource;
use dmf_core::dispatch::Assignment;
use dmf_core::fusion::FusedCalls;

use crate::progress::SLOW_ASSIGNMENT;
use collector::Collector;

/// How many bytes of results a chunk should give.
const CHUNK_BYTES: usize = 1 << 20;
/// How many times longer a chunk may be than the one before it.
const CHUNK_GROWTH: usize = 16;

/// `compute_calls` computes an ordinary assignment, and answers it to the source that it is given.
pub fn compute(
    source: &dyn DemandSource,
    assignment: &Assignment,
    fused: &FusedCalls,
    mut compute_calls: impl FnMut(&dyn DemandSource, &Assignment),
) {
    let (collector, began) = (Collector::new(source, assignment, fused), Instant::now());
    let mut calls = Assignment { demands: Vec::new(), ..assignment.clone() };
    let mut length = 1;
    while collector.begin_chunk(length) {
        for index in 0..fused.calls.len() {
            calls.demands = collector.begin_calls(index);
            compute_calls(&collector, &calls);
            calls.demands.clear();
            if assignment.cancelled.is_cancelled() {
                return;
            }
        }
        let bytes = collector.end_chunk();
        length = (length * CHUNK_BYTES / bytes.max(1)).clamp(1, length * CHUNK_GROWTH);
        if began.elapsed() >= SLOW_ASSIGNMENT {
            collector.note_slow(assignment.ticket);
        }
    }
}
