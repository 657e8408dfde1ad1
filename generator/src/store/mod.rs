//! Procedure results on disk, so that work is not done twice.
//!
//! A [`Store`] is a folder with one database in it. [`Stored`] puts one between a generator and
//! its dispatcher.

mod error;
mod record;
mod saver;
mod stored;
mod upkeep;
mod value_bytes;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition, TableError};

use error::Fault;
pub use error::StoreError;
pub use record::Record;
pub use stored::{Scope, StoreStats, Stored};
pub use upkeep::{Holding, Pruning};

/// The version of the tables, of [`Record`]s and of the signatures that are their keys.
pub const FORMAT_VERSION: u32 = 1;

const FILE: &str = "results.redb";
const FORMAT: TableDefinition<&str, u32> = TableDefinition::new("format");
/// Each procedure has a table, named by this and its own name.
const RESULTS_OF: &str = "results of ";
const CACHE_BYTES: usize = 128 << 20;

type Key = &'static [u8; 16];
type Results<'a> = TableDefinition<'a, Key, &'static [u8]>;

/// An open store. No other process can open it meanwhile.
pub struct Store {
    folder: PathBuf,
    database: Database,
}

impl Store {
    /// Opens the store in a folder, and makes both if need be.
    pub fn open_or_create(folder: &Path) -> Result<Self, StoreError> {
        if !folder.join(FILE).exists() {
            create(folder).map_err(|fault| fault.of(folder, "make"))?;
        }
        Self::open(folder)
    }

    /// Opens a store that exists, and checks all of it for damage.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let database = open(&folder.join(FILE)).map_err(|fault| fault.of(folder, "open"))?;
        Ok(Self { folder: folder.into(), database })
    }

    /// The results of a procedure as they are now, if it has any.
    fn results(&self, procedure: &str) -> Result<Option<ReadOnlyTable<Key, &'static [u8]>>, Fault> {
        match self.database.begin_read()?.open_table(Results::new(&table_name(procedure))) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(Some(table?)),
        }
    }
}

fn table_name(procedure: &str) -> String {
    format!("{RESULTS_OF}{procedure}")
}

/// The file gets its name only when it is whole, so a crash here leaves no damaged store.
fn create(folder: &Path) -> Result<(), Fault> {
    fs::create_dir_all(folder)?;
    let file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let database = Database::create(file.path())?;
    let transaction = database.begin_write()?;
    transaction.open_table(FORMAT)?.insert("version", FORMAT_VERSION)?;
    transaction.commit()?;
    database.close()?;
    match file.persist_noclobber(folder.join(FILE)) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => {
            Err(failed.error.into())
        }
        _ => Ok(()),
    }
}

fn open(file: &Path) -> Result<Database, Fault> {
    let database = Database::builder()
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .open(file)?;
    let format = database.begin_read()?.open_table(FORMAT)?;
    match format.get("version")?.map(|version| version.value()) {
        Some(FORMAT_VERSION) => Ok(database),
        Some(version) if version > FORMAT_VERSION => Err(Fault::Newer(version)),
        _ => Err(Fault::Damaged("it has no format version".into())),
    }
}
