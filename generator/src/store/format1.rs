//! Migrates a store of format 1, which was a redb database.
//!
//! Its results go into the log in one commit, and the database is removed only when they have all
//! been read back. After a crash the migration is repeated, and each record then replaces its copy.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use bytes::Buf;
use dmf_core::Signature;
use parking_lot::RwLock;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, TableHandle};

use super::files::FORMAT1_FILE;
use super::lock::{self, Lock};
use super::log::{self, Log};
use super::{Basis, FORMAT_VERSION, FileError, Index, LogEntry};

const FORMAT: TableDefinition<&str, u32> = TableDefinition::new("format");
/// Each procedure has a table, named by this and its own name.
const RESULTS_OF: &str = "results of ";
const CACHE_BYTES: usize = 16 << 20;

/// Moves the results of the folder's database, if it has one, into its log.
pub fn migrate(folder: &Path) -> Result<(), FileError> {
    let path = folder.join(FORMAT1_FILE);
    if !path.try_exists()? {
        return Ok(());
    }
    let write_lock = Lock::exclusive(folder, lock::WRITE)?;
    // Another process may have migrated it while this one waited.
    if !path.try_exists()? {
        return Ok(());
    }
    // The database stays open until it is removed, which keeps gipsy 0.1 from adding to it.
    let database = open(&path)?;
    Log::create_if_missing(folder, &write_lock)?;
    let (log, index) = (Log::open(folder)?, RwLock::new(Index::default()));
    log.append(&write_lock, &index, |writer| {
        for_each_record(&database, |_, entry, value| writer.push(entry, value))
    })?;

    let index = index.into_inner();
    for_each_record(&database, |key, _, value| {
        match index.records(key).find(|record| record.basis == Basis::Format1) {
            Some(copy) if log.read(copy.value)? == value => Ok(()),
            _ => Err(FileError::Damaged(format!("a result differs from that in {FORMAT1_FILE}"))),
        }
    })?;
    log::sync_folder(folder)?;
    fs::remove_file(&path)?;
    log::sync_folder(folder)
}

fn open(path: &Path) -> Result<Database, FileError> {
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .open(path)
        .map_err(convert)?;
    let format = database.begin_read().map_err(convert)?.open_table(FORMAT).map_err(convert)?;
    match format.get("version").map_err(convert)?.map(|version| version.value()) {
        Some(1) => Ok(database),
        Some(version) if version > FORMAT_VERSION => Err(FileError::Newer(version)),
        _ => Err(FileError::DamagedFormat1("it does not have format 1".into())),
    }
}

/// Gives `visit` the key of each record, its entry for the log, and the bytes of its value.
fn for_each_record(
    database: &Database,
    mut visit: impl FnMut(Signature, &LogEntry, &[u8]) -> Result<(), FileError>,
) -> Result<(), FileError> {
    let transaction = database.begin_read().map_err(convert)?;
    for table in transaction.list_tables().map_err(convert)? {
        let Some(procedure) = table.name().strip_prefix(RESULTS_OF) else { continue };
        let definition = TableDefinition::<&[u8; 16], &[u8]>::new(table.name());
        for row in transaction.open_table(definition).map_err(convert)?.iter().map_err(convert)? {
            let (key, record) = row.map_err(convert)?;
            let key = Signature(*key.value());
            let Some((mut times, value)) = record.value().split_at_checked(16) else {
                return Err(FileError::DamagedFormat1("a result cannot be read".into()));
            };
            let (saved_seconds, computing_micros) = (times.get_u64_le(), times.get_u64_le());
            let basis = Basis::Format1;
            let entry = LogEntry::Record { key, procedure, saved_seconds, computing_micros, basis };
            visit(key, &entry, value)?;
        }
    }
    Ok(())
}

fn convert(error: impl Into<redb::Error>) -> FileError {
    match error.into() {
        redb::Error::DatabaseAlreadyOpen => FileError::InUseByFormat1,
        redb::Error::Corrupted(cause) => FileError::DamagedFormat1(cause),
        redb::Error::TableDoesNotExist(_) | redb::Error::TableTypeMismatch(_) => {
            FileError::DamagedFormat1("it is some other database".into())
        }
        redb::Error::Io(error) => match error.kind() {
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof => {
                FileError::DamagedFormat1(error.to_string())
            }
            _ => error.into(),
        },
        other => io::Error::other(other.to_string()).into(),
    }
}
