//! The thread that reads results from the dispatcher, hands them to the generator, and saves them.
//!
//! It reads none while it writes, so a slow disk slows the run instead of leaving results unsaved.

use std::time::{Duration, SystemTime};

use dmf_core::dispatch::DispatchError;
use dmf_core::{Computed, Outcome};
use tokio::time::{Instant, sleep_until};

use super::stored::{Common, Place};
use super::{Basis, Batch, Fault, Record, Store, StoreError};

/// A commit begins this long after its first result arrived, or at one of these limits.
const DELAY: Duration = Duration::from_millis(200);
const MOST_RESULTS: usize = 1 << 16;
const MOST_BYTES: usize = 64 << 20;
/// With this many bytes that the generator has not read, results stay in the dispatcher, which
/// then sends no more demands.
const MOST_UNREAD: usize = 256 << 20;

#[derive(Default)]
struct Unsaved {
    batch: Batch,
    due: Option<Instant>,
}

/// Tells the generator when the thread ends, however that happens.
struct NotifyOnExit<'a>(&'a Common);

impl Drop for NotifyOnExit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().ended.get_or_insert(DispatchError::Closed);
        self.0.arrived.notify_one();
    }
}

pub fn run(store: &Store, common: &Common) {
    let _notify_on_exit = NotifyOnExit(common);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.map_err(|error| Fault::from(error).of(store.folder(), "write to"));
    if let Err(error) = runtime.and_then(|it| it.block_on(save(store, common))) {
        common.state.lock().fail(error);
    }
}

async fn save(store: &Store, common: &Common) -> Result<(), StoreError> {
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
        if is_due
            || unsaved.batch.record_count() >= MOST_RESULTS
            || unsaved.batch.size() >= MOST_BYTES
        {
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
            let record = Record {
                saved,
                computing: result.computing,
                basis: Basis::Nothing,
                value: value.clone(),
            };
            records.push((place, record));
        }
        state.answer(result);
    }
    drop(state);
    common.arrived.notify_one();
    for (Place { procedure, key }, record) in records {
        unsaved.due.get_or_insert_with(|| Instant::now() + DELAY);
        unsaved.batch.add_record(&procedure.name, key, &record);
    }
}

fn commit(store: &Store, unsaved: Unsaved, common: &Common) -> Result<(), StoreError> {
    store.commit(&unsaved.batch)?;
    common.state.lock().stats.saved += unsaved.batch.record_count() as u64;
    Ok(())
}
