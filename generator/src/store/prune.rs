//! Removes results from a store, and shrinks its log.
//!
//! The log shrinks by being written anew, which happens only while nobody else has the store open.
//! Otherwise a prune appends an [`LogEntry::Removal`], and the shrinking waits for a later prune or run.

use std::time::SystemTime;

use dmf_core::observation::ListId;
use rustc_hash::FxHashSet;

use super::record::decode_list;
use super::{Basis, FileError, Index, LogEntry, ProcedureSummary, Selection, Store, StoreError};

/// What a prune did.
#[derive(Clone, Debug, PartialEq)]
pub struct Pruned {
    /// The results that have gone.
    pub removed: Vec<ProcedureSummary>,
    /// Whether others had the store open, so that those results still take room on the disk.
    pub was_in_use: bool,
}

impl Store {
    /// Removes the chosen results, and closes the store. If nobody else has it open, this also drops
    /// replaced records, those of ended attempts and unused lists, and gives back their room.
    pub fn prune(self, selection: &Selection) -> Result<Pruned, StoreError> {
        // Times are stored in whole seconds, so rounding this up chooses the same records.
        let before_seconds = selection.before.map_or(u64::MAX, |before| {
            let before = before.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            before.as_secs() + u64::from(before.subsec_nanos() > 0)
        });
        let procedures: Vec<_> = selection.procedures.iter().map(String::as_str).collect();
        let (store, is_exclusive) = self.try_exclusive()?;
        if is_exclusive {
            let removed = store.summary(selection);
            store.index.write().remove(before_seconds, &procedures);
            store.shrink().map_err(|error| error.at(&store.folder, "prune"))?;
            return Ok(Pruned { removed, was_in_use: false });
        }
        store.append("prune", |writer| {
            let removed = store.summary(selection);
            if !removed.is_empty() {
                writer.push(&LogEntry::Removal { before_seconds, procedures }, &[])?;
            }
            Ok(Pruned { removed, was_in_use: true })
        })
    }

    /// Keeps others out of the store if none has it open, and says whether it did.
    pub(super) fn try_exclusive(self) -> Result<(Self, bool), StoreError> {
        let folder = self.folder.clone();
        let outcome = self.open_lock.try_upgrade().and_then(|is_exclusive| match self.catch_up() {
            // Another prune came first, while the lock was free.
            Err(FileError::Replaced) => Ok((Self::load(&folder, self.open_lock)?, is_exclusive)),
            outcome => outcome.map(|()| (self, is_exclusive)),
        });
        outcome.map_err(|error| error.at(&folder, "open"))
    }

    /// Replaces the log by one that has only what is of use. The store must be closed afterwards.
    pub(super) fn shrink(&self) -> Result<(), FileError> {
        let index = self.index.read();
        let used_lists = self.used_lists(&index)?;
        let kept = index.usable_records().count() + used_lists.len() + index.attempts.len();
        if kept == index.entry_count {
            return Ok(());
        }
        self.log.replace(|writer| {
            for (&program, &token) in &index.attempts {
                writer.push(&LogEntry::Attempt { program, token }, &[])?;
            }
            for (id, extent) in index.lists.iter().filter(|(id, _)| used_lists.contains(id)) {
                writer.push(&LogEntry::List(*id), &self.log.read(*extent)?)?;
            }
            for (key, procedure, record) in index.usable_records() {
                let entry =
                    LogEntry::record(key, procedure, record.saved, record.computing, record.basis);
                writer.push(&entry, &self.log.read(record.value)?)?;
            }
            Ok(())
        })
    }

    /// The lists that records rest on, with all their ancestors.
    fn used_lists(&self, index: &Index) -> Result<FxHashSet<ListId>, FileError> {
        let (mut used, mut unvisited) = (FxHashSet::default(), Vec::new());
        for (_, _, record) in index.usable_records() {
            if let Basis::Facts(id) = record.basis {
                unvisited.push(id);
            }
            while let Some(id) = unvisited.pop() {
                if let Some(extent) = index.lists.get(&id)
                    && used.insert(id)
                {
                    unvisited.extend(decode_list(&self.log.read(*extent)?)?.parents);
                }
            }
        }
        Ok(used)
    }
}
