//! The thread that reads results from the dispatcher, hands them to the generator, and saves them.
//!
//! It reads none while it writes, so a slow disk slows the run instead of leaving results unsaved.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dmf_core::dispatch::DispatchError;
use dmf_core::{Computed, Outcome, Procedure, Signature};
use rustc_hash::FxHashMap;
use tokio::time::{Instant, sleep_until};

use super::stored::{Common, Place};
use super::{Fault, Record, Results, Store, table_name};

/// A commit begins this long after its first result arrived, or at one of these limits.
const DELAY: Duration = Duration::from_millis(200);
const MOST_RESULTS: usize = 1 << 16;
const MOST_BYTES: usize = 64 << 20;
/// With this many bytes that the generator has not read, results stay in the dispatcher, which
/// then sends no more demands.
const MOST_UNREAD: usize = 256 << 20;

#[derive(Default)]
struct Unsaved {
    /// In order of key, which is the quickest order to insert them in.
    records: FxHashMap<Arc<Procedure>, BTreeMap<Signature, Vec<u8>>>,
    count: usize,
    bytes: usize,
    due: Option<Instant>,
}

/// Tells the generator when the thread ends, however that happens.
struct Farewell<'a>(&'a Common);

impl Drop for Farewell<'_> {
    fn drop(&mut self) {
        self.0.state.lock().ended.get_or_insert(DispatchError::Closed);
        self.0.arrived.notify_one();
    }
}

pub fn run(store: &Store, common: &Common) {
    let _farewell = Farewell(common);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let saved = runtime.map_err(Fault::from).and_then(|it| it.block_on(save(store, common)));
    if let Err(fault) = saved {
        common.state.lock().fail(fault.of(&store.folder, "write to"));
    }
}

async fn save(store: &Store, common: &Common) -> Result<(), Fault> {
    let mut unsaved = Unsaved::default();
    loop {
        let has_room = common.state.lock().result_bytes < MOST_UNREAD;
        let due = unsaved.due;
        tokio::select! {
            biased;
            results = common.dispatcher.read_results(), if has_room => match results {
                Ok(results) => receive(results, &mut unsaved, common),
                Err(error) => break common.state.lock().ended = Some(error),
            },
            () = common.closing.cancelled() => break,
            () = common.read.notified(), if !has_room => {}
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
        let is_due = due.is_some_and(|due| due <= Instant::now());
        if is_due || unsaved.count >= MOST_RESULTS || unsaved.bytes >= MOST_BYTES {
            commit(store, std::mem::take(&mut unsaved), common)?;
        }
    }
    commit(store, unsaved, common)
}

fn receive(results: Vec<Computed>, unsaved: &mut Unsaved, common: &Common) {
    let (saved, mut records) = (SystemTime::now(), Vec::new());
    let mut state = common.state.lock();
    for result in results {
        let Some(place) = state.missed.remove(&result.signature) else { continue };
        if let Outcome::Returned(value) = &result.outcome {
            let record = Record { saved, computing: result.computing, value: value.clone() };
            records.push((place, record));
        }
        state.answer(result);
    }
    drop(state);
    common.arrived.notify_one();
    for (Place { procedure, key }, record) in records {
        let Some(bytes) = record.encode() else { continue };
        unsaved.due.get_or_insert_with(|| Instant::now() + DELAY);
        unsaved.count += 1;
        unsaved.bytes += bytes.len();
        unsaved.records.entry(procedure).or_default().insert(key, bytes);
    }
}

fn commit(store: &Store, unsaved: Unsaved, common: &Common) -> Result<(), Fault> {
    if unsaved.count == 0 {
        return Ok(());
    }
    let transaction = store.database.begin_write()?;
    for (procedure, records) in unsaved.records {
        let mut table = transaction.open_table(Results::new(&table_name(&procedure.name)))?;
        for (key, bytes) in records {
            table.insert(&key.0, &bytes[..])?;
        }
    }
    transaction.commit()?;
    common.state.lock().stats.saved += unsaved.count as u64;
    Ok(())
}
