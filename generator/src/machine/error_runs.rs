//! Stops a search for the end of a stream that has turned into errors for good.
//!
//! A filter whose condition fails is such a stream, and so is one whose length is an error.

use std::ops::Range;
use std::sync::Arc;

use dmf_core::Value;
use rustc_hash::FxHashMap;

use crate::run::MAX_FAILURES;

/// For each `IsEnd` instruction that has met errors, the last run of tags at which it did.
#[derive(Default)]
pub struct ErrorRuns(FxHashMap<usize, Range<i64>>);

impl ErrorRuns {
    /// Notes what the instruction at `pc` found at `tag`. Returns an error if the search must stop.
    pub fn check(&mut self, pc: usize, tag: i64, element: &Value) -> Option<Value> {
        let Value::Error(failure) = element else { return None };
        let run = self.0.entry(pc).or_default();
        if !(run.start..=run.end).contains(&tag) {
            run.start = tag;
        }
        run.end = tag.saturating_add(1);
        (run.end.abs_diff(run.start) >= MAX_FAILURES).then(|| {
            let mut failure = failure.clone();
            Arc::make_mut(&mut failure).trace += &format!(
                "\nnote: the search for the end of a stream stopped after {MAX_FAILURES} errors in a row"
            );
            Value::Error(failure)
        })
    }
}
