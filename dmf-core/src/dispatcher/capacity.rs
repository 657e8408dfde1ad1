//! Compares what a worker has with what calls require.

use serde::{Deserialize, Serialize};

use crate::options::Requirements;

/// Slots, bytes of memory and GPUs: all that a worker has, or those that are free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capacity {
    pub slots: u64,
    pub memory: u64,
    pub gpus: u64,
}

impl Capacity {
    /// How many calls with these requirements fit at once.
    pub fn calls(self, each: &Requirements) -> usize {
        let amounts = [
            (self.slots, each.cores.into()),
            (self.memory, each.memory),
            (self.gpus, each.gpus.into()),
        ];
        let calls = amounts.into_iter().filter_map(|(has, needs)| has.checked_div(needs)).min();
        calls.unwrap_or(self.slots) as usize
    }

    pub fn fits(self, call: &Requirements) -> bool {
        self.calls(call) > 0
    }

    /// What is left beside a running call.
    pub fn without(self, call: &Requirements) -> Self {
        Self {
            slots: self.slots.saturating_sub(call.cores.into()),
            memory: self.memory.saturating_sub(call.memory),
            gpus: self.gpus.saturating_sub(call.gpus.into()),
        }
    }

    /// What later calls may use while a call waits that does not fit. They get none of what it
    /// lacks, or they could keep it waiting for ever. Slots are kept for it only once it lacks
    /// nothing else, so calls without a GPU go on while it waits for one.
    pub fn behind(self, waiting: &Requirements) -> Self {
        if self.gpus < waiting.gpus.into() {
            Self { gpus: 0, ..self }
        } else if self.memory < waiting.memory {
            Self { memory: 0, ..self }
        } else {
            Self { slots: 0, ..self }
        }
    }
}
