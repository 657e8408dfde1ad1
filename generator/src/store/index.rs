//! What a log holds, in memory. It is built by applying the log's entries in order, and has
//! everything but the values.

use std::hash::BuildHasher;
use std::time::{Duration, SystemTime};

use dmf_core::Signature;
use dmf_core::observation::ListId;
use hashbrown::HashTable;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::block::LogExtent;
use super::{Basis, LogEntry, RecordInfo};

/// A key keeps this many records, each with another basis. One more replaces the oldest.
pub const MOST_RECORDS_PER_KEY: usize = 8;

/// The fields that many records have in common, which are kept once to save memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CommonFields {
    /// A position in `Index::procedures`.
    procedure: usize,
    saved_seconds: u64,
    basis: Basis,
}

/// A store has millions of these, so they have no padding.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct IndexedRecord {
    key: Signature,
    /// A position in `Index::groups`, or [`REMOVED`].
    group: u32,
    computing_micros: u64,
    value: LogExtent,
}

/// The group of a record that has been replaced or removed.
const REMOVED: u32 = u32::MAX;

#[derive(Default)]
pub struct Index {
    /// Every record of the log, oldest first.
    records: Vec<IndexedRecord>,
    /// The positions in `records` of those that are not gone, each under the hash of its key.
    positions: HashTable<u32>,
    groups: IndexSet<CommonFields, FxBuildHasher>,
    procedures: IndexSet<Box<str>, FxBuildHasher>,
    pub lists: IndexMap<ListId, LogExtent, FxBuildHasher>,
    /// The token of each program's unfinished attempt.
    pub attempts: FxHashMap<Signature, u128>,
    /// The values of `attempts`.
    tokens: FxHashSet<u128>,
    /// How many records have [`Basis::Format1`].
    pub untrusted: u64,
    /// How many entries the log has, including those that later ones have undone.
    pub entry_count: usize,
    /// Whether the log has an [`LogEntry::Removal`].
    has_removals: bool,
}

impl Index {
    /// The records of a key, newest first.
    pub fn records(&self, key: Signature) -> impl Iterator<Item = RecordInfo> {
        self.positions_of(key).into_iter().rev().map(|position| self.info(position))
    }

    /// Every record that a run could still use, oldest first, with its key and procedure.
    pub fn usable_records(&self) -> impl Iterator<Item = (Signature, &str, RecordInfo)> {
        let is_usable = |&position: &usize| !self.is_removed(position) && !self.has_ended(position);
        (0..self.records.len()).filter(is_usable).map(|position| {
            (self.records[position].key, self.procedure(position), self.info(position))
        })
    }

    /// Whether a prune has left its results in the log, or most records have been replaced.
    pub fn needs_shrinking(&self) -> bool {
        self.has_removals || self.records.len() > 2 * self.positions.len()
    }

    /// Where the records of a key are, oldest first.
    fn positions_of(&self, key: Signature) -> SmallVec<[usize; MOST_RECORDS_PER_KEY]> {
        let candidates = self.positions.iter_hash(hash(key)).map(|position| *position as usize);
        let mut positions: SmallVec<_> =
            candidates.filter(|&position| self.records[position].key == key).collect();
        positions.sort_unstable();
        positions
    }

    fn is_removed(&self, position: usize) -> bool {
        self.records[position].group == REMOVED
    }

    fn group(&self, position: usize) -> CommonFields {
        self.groups[self.records[position].group as usize]
    }

    fn procedure(&self, position: usize) -> &str {
        &self.procedures[self.group(position).procedure]
    }

    /// Whether a record belongs to an attempt that has ended.
    fn has_ended(&self, position: usize) -> bool {
        matches!(self.group(position).basis, Basis::Attempt(token) if !self.tokens.contains(&token))
    }

    fn info(&self, position: usize) -> RecordInfo {
        let (record, CommonFields { saved_seconds, basis, .. }) =
            (self.records[position], self.group(position));
        RecordInfo {
            saved: SystemTime::UNIX_EPOCH + Duration::from_secs(saved_seconds),
            computing: Duration::from_micros(record.computing_micros),
            basis,
            value: record.value,
        }
    }

    pub fn apply(&mut self, entry: LogEntry, value: LogExtent) {
        self.entry_count += 1;
        match entry {
            LogEntry::Record { key, procedure, saved_seconds, computing_micros, basis } => {
                let known = self.procedures.get_index_of(procedure);
                let procedure =
                    known.unwrap_or_else(|| self.procedures.insert_full(procedure.into()).0);
                let (group, _) =
                    self.groups.insert_full(CommonFields { procedure, saved_seconds, basis });
                let group = group as u32;
                self.add(IndexedRecord { key, group, computing_micros, value }, basis);
            }
            LogEntry::List(id) => _ = self.lists.insert(id, value),
            LogEntry::Attempt { program, token } => {
                self.attempts.insert(program, token);
                self.tokens.insert(token);
            }
            LogEntry::Finish { program } => {
                if let Some(token) = self.attempts.remove(&program) {
                    self.tokens.remove(&token);
                }
            }
            LogEntry::Trust => self.trust(),
            LogEntry::Removal { before_seconds, procedures } => {
                self.remove(before_seconds, &procedures);
            }
        }
    }

    fn add(&mut self, record: IndexedRecord, basis: Basis) {
        let older = self.positions_of(record.key);
        let mut replaced = older.iter().find(|&&position| self.group(position).basis == basis);
        if replaced.is_none() && older.len() == MOST_RECORDS_PER_KEY {
            replaced = older.iter().find(|&&position| self.has_ended(position)).or(older.first());
        }
        if let Some(&position) = replaced {
            self.forget(position);
        }
        let hash_at = |position: &u32| hash(self.records[*position as usize].key);
        self.positions.insert_unique(hash(record.key), self.records.len() as u32, hash_at);
        self.records.push(record);
        self.untrusted += u64::from(basis == Basis::Format1);
    }

    fn forget(&mut self, position: usize) {
        self.untrusted -= u64::from(self.group(position).basis == Basis::Format1);
        self.records[position].group = REMOVED;
        let hash = hash(self.records[position].key);
        if let Ok(entry) = self.positions.find_entry(hash, |it| *it as usize == position) {
            entry.remove();
        }
    }

    fn trust(&mut self) {
        for position in 0..self.records.len() {
            if self.is_removed(position) || self.group(position).basis != Basis::Format1 {
                continue;
            }
            let mut others = self.positions_of(self.records[position].key).into_iter();
            let duplicate = others.find(|&other| self.group(other).basis == Basis::Nothing);
            let trusted = CommonFields { basis: Basis::Nothing, ..self.group(position) };
            self.records[position].group = self.groups.insert_full(trusted).0 as u32;
            // Two records of the key now have the same basis, so the older goes.
            if let Some(duplicate) = duplicate {
                self.forget(duplicate.min(position));
            }
        }
        self.untrusted = 0;
    }

    /// Does what an [`LogEntry::Removal`] says.
    pub fn remove(&mut self, before_seconds: u64, procedures: &[&str]) {
        self.has_removals = true;
        for position in 0..self.records.len() {
            if !self.is_removed(position)
                && self.group(position).saved_seconds < before_seconds
                && (procedures.is_empty() || procedures.contains(&self.procedure(position)))
            {
                self.forget(position);
            }
        }
    }
}

fn hash(key: Signature) -> u64 {
    FxBuildHasher.hash_one(key.0)
}
