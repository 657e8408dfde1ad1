//! Says what a store holds, and removes results from it.

use std::time::{Duration, SystemTime};

use redb::{CompactionMode, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableHandle};

use super::{FILE, Fault, RESULTS_OF, Record, Results, Store, StoreError, table_name};

/// Some stored results of one procedure.
#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    /// The procedure's name.
    pub procedure: String,
    /// How many results.
    pub results: u64,
    /// Their size.
    pub bytes: u64,
    /// How long they took to compute.
    pub computing: Duration,
    /// When the first was saved.
    pub oldest: SystemTime,
    /// When the last was saved.
    pub newest: SystemTime,
}

/// Chooses the results that meet all its conditions. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Pruning {
    /// They were saved before this.
    pub before: Option<SystemTime>,
    /// They belong to one of these procedures, if any are named.
    pub procedures: Vec<String>,
}

impl Pruning {
    fn reaches(&self, saved: SystemTime) -> bool {
        self.before.is_none_or(|before| saved < before)
    }
}

impl Store {
    /// The size of its file.
    pub fn file_size(&self) -> Result<u64, StoreError> {
        let file = self.folder.join(FILE).metadata();
        file.map(|file| file.len()).map_err(|error| Fault::from(error).of(&self.folder, "read"))
    }

    /// The results that a pruning chooses, by procedure in order of name.
    pub fn holdings(&self, pruning: &Pruning) -> Result<Vec<Holding>, StoreError> {
        self.survey(pruning).map_err(|fault| fault.of(&self.folder, "read"))
    }

    /// Removes the results that a pruning chooses, shrinks the file, and says what has gone.
    pub fn prune(&mut self, pruning: &Pruning) -> Result<Vec<Holding>, StoreError> {
        let chosen = self.holdings(pruning)?;
        self.remove(&chosen, pruning).map_err(|fault| fault.of(&self.folder, "prune"))?;
        Ok(chosen)
    }

    fn survey(&self, pruning: &Pruning) -> Result<Vec<Holding>, Fault> {
        let (transaction, mut holdings) = (self.database.begin_read()?, Vec::new());
        for table in transaction.list_tables()? {
            let Some(procedure) = table.name().strip_prefix(RESULTS_OF) else { continue };
            if !pruning.procedures.is_empty()
                && !pruning.procedures.iter().any(|it| it == procedure)
            {
                continue;
            }
            let mut holding = None;
            for entry in transaction.open_table(Results::new(table.name()))?.iter()? {
                let (_, record) = entry?;
                let (saved, computing) =
                    Record::times(&mut record.value()).ok_or_else(Fault::unreadable_record)?;
                if pruning.reaches(saved) {
                    let holding = holding.get_or_insert_with(|| Holding {
                        procedure: procedure.into(),
                        results: 0,
                        bytes: 0,
                        computing: Duration::ZERO,
                        oldest: saved,
                        newest: saved,
                    });
                    holding.results += 1;
                    holding.bytes += record.value().len() as u64;
                    holding.computing += computing;
                    holding.oldest = holding.oldest.min(saved);
                    holding.newest = holding.newest.max(saved);
                }
            }
            holdings.extend(holding);
        }
        Ok(holdings)
    }

    fn remove(&mut self, chosen: &[Holding], pruning: &Pruning) -> Result<(), Fault> {
        let transaction = self.database.begin_write()?;
        for holding in chosen {
            let name = table_name(&holding.procedure);
            let mut table = transaction.open_table(Results::new(&name))?;
            if table.len()? == holding.results {
                transaction.delete_table(table)?;
            } else {
                table.retain(|_, mut record| {
                    !Record::times(&mut record).is_some_and(|(saved, _)| pruning.reaches(saved))
                })?;
            }
        }
        transaction.commit()?;
        self.database.compact(CompactionMode::Maximum)?;
        Ok(())
    }
}
