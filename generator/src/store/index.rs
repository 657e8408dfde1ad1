//! What a log holds, in memory. It is built by applying the log's entries in order, and has
//! everything but the values.

use std::time::{Duration, SystemTime};

use dmf_core::Signature;
use dmf_core::observation::ListId;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::block::Extent;
use super::{Basis, Entry, RecordInfo};

/// A key keeps this many records, each with another basis. One more replaces the oldest.
pub const MOST_RECORDS_PER_KEY: usize = 8;

/// The fields that many records have in common, which are kept once to save memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    /// A position in `Index::procedures`.
    procedure: usize,
    saved_seconds: u64,
    basis: Basis,
}

#[derive(Clone, Copy)]
struct IndexedRecord {
    /// A position in `Index::groups`.
    group: usize,
    computing_micros: u64,
    value: Extent,
}

#[derive(Default)]
pub struct Index {
    /// The records of each key, oldest first.
    records: IndexMap<Signature, SmallVec<[IndexedRecord; 1]>, FxBuildHasher>,
    groups: IndexSet<Group, FxBuildHasher>,
    procedures: IndexSet<Box<str>, FxBuildHasher>,
    pub lists: IndexMap<ListId, Extent, FxBuildHasher>,
    /// The token of each program's unfinished attempt.
    pub attempts: FxHashMap<Signature, u128>,
    /// The values of `attempts`.
    tokens: FxHashSet<u128>,
    /// How many records have [`Basis::Format1`].
    pub untrusted: u64,
    /// How many entries the log has, including those that later ones have undone.
    pub entry_count: usize,
    /// Whether the log has an [`Entry::Removal`].
    pub has_removals: bool,
}

impl Index {
    /// The records of a key, newest first.
    pub fn records(&self, key: Signature) -> impl Iterator<Item = RecordInfo> {
        self.records.get(&key).into_iter().flatten().rev().map(|record| self.info(record))
    }

    /// Every record that a run could still use, with its key and procedure. Those of one key come
    /// oldest first.
    pub fn usable_records(&self) -> impl Iterator<Item = (Signature, &str, RecordInfo)> {
        let all = self.records.iter().flat_map(move |(key, records)| {
            records.iter().map(move |record| {
                (*key, &*self.procedures[self.groups[record.group].procedure], self.info(record))
            })
        });
        all.filter(|(_, _, record)| !has_ended(record.basis, &self.tokens))
    }

    fn info(&self, record: &IndexedRecord) -> RecordInfo {
        let Group { saved_seconds, basis, .. } = self.groups[record.group];
        RecordInfo {
            saved: SystemTime::UNIX_EPOCH + Duration::from_secs(saved_seconds),
            computing: Duration::from_micros(record.computing_micros),
            basis,
            value: record.value,
        }
    }

    pub fn apply(&mut self, entry: Entry, value: Extent) {
        self.entry_count += 1;
        match entry {
            Entry::Record { key, procedure, saved_seconds, computing_micros, basis } => {
                let known = self.procedures.get_index_of(procedure);
                let procedure =
                    known.unwrap_or_else(|| self.procedures.insert_full(procedure.into()).0);
                let (group, _) = self.groups.insert_full(Group { procedure, saved_seconds, basis });
                self.add(key, IndexedRecord { group, computing_micros, value });
            }
            Entry::List(id) => _ = self.lists.insert(id, value),
            Entry::Attempt { program, token } => {
                self.attempts.insert(program, token);
                self.tokens.insert(token);
            }
            Entry::Finish { program } => {
                if let Some(token) = self.attempts.remove(&program) {
                    self.tokens.remove(&token);
                }
            }
            Entry::Trust => self.trust(),
            Entry::Removal { before_seconds, procedures } => {
                self.remove(before_seconds, &procedures);
            }
        }
    }

    fn add(&mut self, key: Signature, new: IndexedRecord) {
        let basis = |record: &IndexedRecord| self.groups[record.group].basis;
        let records = self.records.entry(key).or_default();
        let mut replaced = records.iter().position(|old| basis(old) == basis(&new));
        if replaced.is_none() && records.len() == MOST_RECORDS_PER_KEY {
            let useless = records.iter().position(|old| has_ended(basis(old), &self.tokens));
            replaced = useless.or(Some(0));
        }
        if let Some(position) = replaced {
            self.untrusted -= u64::from(basis(&records.remove(position)) == Basis::Format1);
        }
        self.untrusted += u64::from(basis(&new) == Basis::Format1);
        records.push(new);
    }

    fn trust(&mut self) {
        for records in self.records.values_mut() {
            let find = |basis| records.iter().position(|it| self.groups[it.group].basis == basis);
            let Some(untrusted) = find(Basis::Format1) else { continue };
            let rival = find(Basis::Nothing);
            let trusted = Group { basis: Basis::Nothing, ..self.groups[records[untrusted].group] };
            records[untrusted].group = self.groups.insert_full(trusted).0;
            // Two records now have the same basis, so the older goes.
            if let Some(rival) = rival {
                records.remove(rival.min(untrusted));
            }
        }
        self.untrusted = 0;
    }

    /// Does what an [`Entry::Removal`] says.
    pub fn remove(&mut self, before_seconds: u64, procedures: &[&str]) {
        self.has_removals = true;
        self.records.retain(|_, records| {
            records.retain(|record| {
                let group = &self.groups[record.group];
                let name = &*self.procedures[group.procedure];
                let goes = group.saved_seconds < before_seconds
                    && (procedures.is_empty() || procedures.contains(&name));
                self.untrusted -= u64::from(goes && group.basis == Basis::Format1);
                !goes
            });
            !records.is_empty()
        });
    }
}

fn has_ended(basis: Basis, unfinished: &FxHashSet<u128>) -> bool {
    matches!(basis, Basis::Attempt(token) if !unfinished.contains(&token))
}
