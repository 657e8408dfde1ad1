//! Adds a failed call to its error value, so that it can be run again.
//!
//! The call's arguments then travel back to the run, so a host does that for only a few large ones.

use std::sync::Arc;

use dmf_core::signature::LARGE;
use dmf_core::value::MAX_SIZE;
use dmf_core::{Demand, FailedCall, Outcome, Value};

/// Once a host has added this many bytes of large arguments, it adds only small ones.
const LARGE_BUDGET: usize = 32 << 20;
/// Room within the limit on a value for the error's cause and trace.
const ROOM_FOR_TEXT: usize = 1 << 20;

#[derive(Default)]
pub struct FailedCalls {
    large_bytes: usize,
}

impl FailedCalls {
    /// Adds the call to its outcome, if that is an error.
    pub fn record(&mut self, demand: &Demand, outcome: &mut Outcome) {
        let Outcome::Returned(Value::Error(failure)) = outcome else { return };
        let size: usize = demand.arguments.iter().map(Value::size).sum();
        if size >= LARGE {
            if self.large_bytes >= LARGE_BUDGET || size > MAX_SIZE - ROOM_FOR_TEXT {
                return;
            }
            self.large_bytes += size;
        }
        let call = FailedCall::from(demand).encode();
        if call.len() <= MAX_SIZE - ROOM_FOR_TEXT {
            Arc::make_mut(failure).call = call;
        }
    }
}
