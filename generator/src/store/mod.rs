//! Procedure results on disk, so that work is not done twice.
//!
//! A [`Store`] is a folder with one *log* in it: a file to which commits are appended. Any number
//! of processes can have it open, and each keeps an index of the log in memory. [`StoringDispatcher`](crate::reuse::StoringDispatcher)
//! puts a store between a generator and its dispatcher. docs/store.md describes the format.

mod attempts;
mod batch;
mod block;
mod entry;
mod error;
mod files;
mod format1;
mod index;
mod lock;
mod log;
mod open;
mod prune;
mod record;
mod summary;
mod value_bytes;

use std::path::{Path, PathBuf};

use dmf_core::observation::{FactList, ListId};
use dmf_core::{Signature, Value};
use parking_lot::RwLock;
use smallvec::SmallVec;

pub use batch::StoreBatch;
use block::BlockWriter;
pub use entry::Basis;
use entry::LogEntry;
pub use error::{FileError, StoreError};
pub use files::FORMAT_VERSION;
use index::Index;
pub use index::MOST_RECORDS_PER_KEY;
use lock::Lock;
use log::Log;
pub use prune::Pruned;
pub use record::{RecordInfo, StoreRecord};
pub use summary::{ProcedureSummary, Selection};

/// An open store. Threads can share it, and a lookup does not wait for a commit to reach the disk.
///
/// It knows what was committed up to its last [`Self::refresh`] or commit. While it is open, no
/// list of facts leaves the store, and every [`RecordInfo`] that it has given can still be read.
pub struct Store {
    folder: PathBuf,
    log: Log,
    index: RwLock<Index>,
    /// Keeps others from replacing the log.
    open_lock: Lock,
}

impl Store {
    /// The folder that it was opened in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Learns what others have committed. If that is nothing, it costs a few system calls.
    pub fn refresh(&self) -> Result<(), StoreError> {
        self.catch_up().map_err(|error| error.at(&self.folder, "read"))
    }

    /// The records of a key, newest first. This reads nothing from the disk.
    pub fn records(&self, key: Signature) -> SmallVec<[RecordInfo; 1]> {
        self.index.read().records(key).collect()
    }

    /// Reads the value of one of this store's records.
    pub fn value(&self, record: &RecordInfo) -> Result<Value, StoreError> {
        let value = self.log.read(record.value).and_then(|bytes| record::decode_value(&bytes));
        value.map_err(|error| error.at(&self.folder, "read"))
    }

    /// Whether it has this list of facts.
    pub fn has_list(&self, id: ListId) -> bool {
        self.index.read().lists.contains_key(&id)
    }

    /// Reads a list of facts, if it has it.
    pub fn list(&self, id: ListId) -> Result<Option<FactList>, StoreError> {
        let extent = self.index.read().lists.get(&id).copied();
        let list = extent.map(|extent| record::decode_list(&self.log.read(extent)?));
        list.transpose().map_err(|error| error.at(&self.folder, "read"))
    }

    /// Whether any record has [`Basis::Format1`].
    pub fn has_untrusted(&self) -> bool {
        self.index.read().untrusted > 0
    }

    /// Turns every [`Basis::Format1`] into [`Basis::Nothing`], and says how many there were.
    pub fn trust(&self) -> Result<u64, StoreError> {
        self.append("write to", |writer| {
            let untrusted = self.index.read().untrusted;
            if untrusted > 0 {
                writer.push(&LogEntry::Trust, &[])?;
            }
            Ok(untrusted)
        })
    }

    /// Reads the commits that the index lacks, without waiting for a writer.
    fn catch_up(&self) -> Result<(), FileError> {
        match self.log.read_new_commits(&self.index) {
            // A header that is being written looks damaged, and so may a file that a network file
            // system has partly cached. What is read while nobody writes is conclusive.
            Err(FileError::Damaged(_)) => {
                let _no_writer = Lock::shared(&self.folder, lock::WRITE)?;
                self.log.read_new_commits(&self.index)
            }
            outcome => outcome,
        }
    }

    /// Commits all that `write` writes, or none of it. `write` sees an index that is up to date,
    /// and no other commit can come between.
    fn append<T>(
        &self,
        action: &'static str,
        write: impl FnOnce(&mut BlockWriter) -> Result<T, FileError>,
    ) -> Result<T, StoreError> {
        let outcome = Lock::exclusive(&self.folder, lock::WRITE)
            .and_then(|write_lock| self.log.append(&write_lock, &self.index, write));
        outcome.map_err(|error| error.at(&self.folder, action))
    }
}
