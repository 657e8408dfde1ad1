//! Says what a store holds.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::{Basis, Store, StoreError};

/// Some stored results of one procedure.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcedureSummary {
    /// The procedure's name.
    pub procedure: String,
    /// How many results.
    pub results: u64,
    /// How many of them come from format 1 and have not been trusted.
    pub untrusted: u64,
    /// The size of their values.
    pub bytes: u64,
    /// How long they took to compute.
    pub computing: Duration,
    /// When the first was saved.
    pub oldest: SystemTime,
    /// When the last was saved.
    pub newest: SystemTime,
}

/// Chooses the results that meet all its conditions. The default has none, so it chooses all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// They were saved before this.
    pub before: Option<SystemTime>,
    /// They belong to one of these procedures, if any are named.
    pub procedures: Vec<String>,
}

impl Selection {
    fn chooses(&self, procedure: &str, saved: SystemTime) -> bool {
        self.before.is_none_or(|before| saved < before)
            && (self.procedures.is_empty() || self.procedures.iter().any(|it| it == procedure))
    }
}

impl Store {
    /// The size of its log.
    pub fn file_size(&self) -> Result<u64, StoreError> {
        self.log.size().map_err(|error| error.at(&self.folder, "read"))
    }

    /// The chosen results, by procedure in order of name. Those of ended attempts do not count.
    pub fn summary(&self, selection: &Selection) -> Vec<ProcedureSummary> {
        let (index, mut summaries) = (self.index.read(), BTreeMap::new());
        for (_, procedure, record) in index.usable_records() {
            if !selection.chooses(procedure, record.saved) {
                continue;
            }
            let summary = summaries.entry(procedure).or_insert_with(|| ProcedureSummary {
                procedure: procedure.into(),
                results: 0,
                untrusted: 0,
                bytes: 0,
                computing: Duration::ZERO,
                oldest: record.saved,
                newest: record.saved,
            });
            summary.results += 1;
            summary.untrusted += u64::from(record.basis == Basis::Format1);
            summary.bytes += u64::from(record.value.length);
            summary.computing = summary.computing.saturating_add(record.computing);
            summary.oldest = summary.oldest.min(record.saved);
            summary.newest = summary.newest.max(record.saved);
        }
        summaries.into_values().collect()
    }
}
