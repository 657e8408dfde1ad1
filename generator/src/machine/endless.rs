//! Stops a search for the end of a stream that has turned into errors for good.
//!
//! A filter whose condition fails is such a stream, and so is one whose length is an error.

use std::sync::Arc;

use dmf_core::Value;
use lucid_frontend::core::Primitive;

use super::Machine;
use crate::plan::Dim;
use crate::warehouse::Word;

/// A stream with this many errors in a row is taken to have no end.
pub const MAX_FAILURES: u64 = 100_000;

impl Machine<'_> {
    /// Whether a register holds `eod`, or the error that it holds if the search should give up.
    #[inline(never)]
    pub(super) fn is_end(&mut self, pc: usize, register: usize, dim: Dim) -> Word {
        if let Some(Value::Error(failure)) = self.heap.boxed(self.registers[register]) {
            let (tag, run) = (self.context[dim], self.failing.entry(pc).or_default());
            if !(run.start..=run.end).contains(&tag) {
                run.start = tag;
            }
            run.end = tag.saturating_add(1);
            if run.end.abs_diff(run.start) >= MAX_FAILURES {
                let mut failure = failure.clone();
                Arc::make_mut(&mut failure).trace += &format!(
                    "\nnote: the search for the end of a stream stopped after {MAX_FAILURES} errors in a row"
                );
                return self.word(Value::Error(failure));
            }
        }
        self.apply_to_registers(pc, Primitive::IsEod, register, 1)
    }
}
