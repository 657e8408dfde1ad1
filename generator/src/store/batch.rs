//! Gathers records and lists, and commits them together.

use dmf_core::observation::{FactList, ListId};
use dmf_core::{Signature, Value};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::block::LogBlock;
use super::record::encode_list;
use super::{LogEntry, Store, StoreError, StoreRecord, value_bytes};

/// What one commit adds to a store. It holds bytes, so the values need not be kept.
#[derive(Default)]
pub struct StoreBatch {
    records: LogBlock,
    record_count: usize,
    lists: IndexMap<ListId, Vec<u8>, FxBuildHasher>,
    list_bytes: usize,
}

impl StoreBatch {
    /// Adds a result, unless it is an error. It will replace a record with the same key and basis.
    pub fn add_record(&mut self, procedure: &str, key: Signature, record: &StoreRecord) {
        if matches!(record.value, Value::Error(_)) {
            return;
        }
        let entry = LogEntry::record(key, procedure, record.saved, record.computing, record.basis);
        self.records.push(&entry, |out| value_bytes::put(out, &record.value));
        self.record_count += 1;
    }

    /// Adds a list of facts. The commit skips it if the store has it.
    pub fn add_list(&mut self, list: &FactList) {
        self.lists.entry(list.id()).or_insert_with(|| {
            let bytes = encode_list(list);
            self.list_bytes += bytes.len();
            bytes
        });
    }

    /// How many records it has.
    pub fn record_count(&self) -> usize {
        self.record_count
    }

    /// About how many bytes it has.
    pub fn size(&self) -> usize {
        self.records.size() + self.list_bytes
    }
}

impl Store {
    /// Adds all of a batch or none of it, and returns when it is on the disk.
    /// A batch with nothing new needs no right to write.
    pub fn commit(&self, batch: &StoreBatch) -> Result<(), StoreError> {
        let new_lists = || batch.lists.iter().filter(|(id, _)| !self.has_list(**id));
        if batch.record_count == 0 && new_lists().next().is_none() {
            return Ok(());
        }
        self.append("write to", |writer| {
            for (id, bytes) in new_lists() {
                writer.push(&LogEntry::List(*id), bytes)?;
            }
            writer.push_block(&batch.records)
        })
    }
}
