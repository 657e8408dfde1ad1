//! What a store keeps and drops, alone and when several have it open.

use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use dmf_core::observation::{FactList, ListId};
use dmf_core::{Signature, Value};
use gipsy_generator::store::*;
use tempfile::TempDir;

pub fn key(number: i64) -> Signature {
    Signature((number as u128).to_le_bytes())
}

pub fn second(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

pub fn record(basis: Basis, value: impl Into<Value>) -> StoreRecord {
    StoreRecord {
        saved: second(100),
        computing: Duration::from_micros(7),
        basis,
        value: value.into(),
    }
}

pub fn save(store: &Store, procedure: &str, number: i64, record: StoreRecord) {
    let mut batch = StoreBatch::default();
    batch.add_record(procedure, key(number), &record);
    store.commit(&batch).unwrap();
}

/// The records of a key, newest first.
pub fn records(store: &Store, number: i64) -> Vec<StoreRecord> {
    let whole = |info: RecordInfo| {
        let RecordInfo { saved, computing, basis, .. } = info;
        StoreRecord { saved, computing, basis, value: store.value(&info).unwrap() }
    };
    store.records(key(number)).into_iter().map(whole).collect()
}

pub fn count(summaries: &[ProcedureSummary]) -> u64 {
    summaries.iter().map(|summary| summary.results).sum()
}

pub fn open(folder: impl AsRef<Path>) -> Store {
    Store::open_or_create(folder.as_ref()).unwrap()
}

pub fn of(procedure: &str) -> Selection {
    Selection { before: None, procedures: vec![procedure.into()] }
}

fn facts(number: u8) -> Basis {
    Basis::Facts(ListId([number; 16]))
}

fn save_lists(store: &Store, lists: &[FactList]) {
    let mut batch = StoreBatch::default();
    lists.iter().for_each(|list| batch.add_list(list));
    store.commit(&batch).unwrap();
}

#[test]
fn a_key_keeps_the_newest_record_of_each_basis_and_eight_at_most() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    (0..10).for_each(|number| save(&store, "f", 1, record(facts(number), "first")));
    save(&store, "f", 1, record(facts(5), "second"));
    let mut expected = vec![record(facts(5), "second")];
    expected.extend([9, 8, 7, 6, 4, 3, 2].map(|number| record(facts(number), "first")));
    assert_eq!(records(&store, 1), expected);
    assert_eq!(records(&open(&folder), 1), expected);

    let size = store.file_size().unwrap();
    assert_eq!(store.prune(&of("g")).unwrap(), Pruned { removed: vec![], was_in_use: false });
    assert_eq!(records(&open(&folder), 1), expected);
    assert!(open(&folder).file_size().unwrap() < size);
}

#[test]
fn a_store_that_is_mostly_replaced_records_shrinks_when_a_run_opens_it() {
    let folder = TempDir::new().unwrap();
    let large = record(Basis::Nothing, &*"x".repeat(10_000));
    (0..10).for_each(|_| save(&open(&folder), "f", 1, large.clone()));
    let store = open(&folder);
    assert!(store.file_size().unwrap() < 21_000);
    assert_eq!(records(&store, 1), [large]);
}

#[test]
fn a_refresh_shows_what_others_have_committed() {
    let folder = TempDir::new().unwrap();
    let (reader, writer) = (open(&folder), open(&folder));
    let list = FactList { parents: vec![ListId([1; 16])], facts: b"facts".to_vec() };
    save(&writer, "f", 1, record(Basis::Nothing, "one"));
    save_lists(&writer, std::slice::from_ref(&list));
    reader.refresh().unwrap();
    assert_eq!(records(&reader, 1), [record(Basis::Nothing, "one")]);
    assert_eq!(reader.list(list.id()).unwrap(), Some(list));
    assert_eq!(reader.list(ListId([1; 16])).unwrap(), None);
}

#[test]
fn a_list_is_stored_once() {
    let folder = TempDir::new().unwrap();
    let (first, other) = (open(&folder), open(&folder));
    let lists = vec![FactList { parents: vec![], facts: vec![0; 1000] }; 2];
    save_lists(&first, &lists);
    save_lists(&other, &lists);
    assert!(other.has_list(lists[0].id()));
    assert!((1000..2000).contains(&other.file_size().unwrap()));
}

#[test]
fn a_prune_keeps_the_ancestors_of_a_used_list_and_drops_other_lists() {
    let (folder, mut chain) = (TempDir::new().unwrap(), Vec::<FactList>::new());
    for _ in 0..50_000 {
        let parents = chain.iter().rev().take(2).map(FactList::id).collect();
        chain.push(FactList { parents, facts: vec![] });
    }
    let (store, [.., used, unused]) = (open(&folder), &chain[..]) else { unreachable!() };
    save_lists(&store, &chain);
    save(&store, "f", 1, record(Basis::Facts(used.id()), "kept"));
    save(&store, "g", 2, record(Basis::Facts(unused.id()), "pruned"));
    store.prune(&of("g")).unwrap();
    let store = open(&folder);
    let missing: Vec<_> = chain.iter().filter(|list| !store.has_list(list.id())).collect();
    assert_eq!(missing, [unused]);
}

#[test]
fn a_prune_beside_a_run_leaves_it_its_lists_and_the_file_shrinks_later() {
    let folder = TempDir::new().unwrap();
    let (run, list) = (open(&folder), FactList { parents: vec![], facts: vec![1] });
    let (basis, large) = (Basis::Facts(list.id()), "x".repeat(100_000));
    save_lists(&run, std::slice::from_ref(&list));
    save(&run, "f", 1, record(basis, &*large));
    let seen = run.records(key(1))[0];

    let pruned = open(&folder).prune(&Selection::default()).unwrap();
    assert_eq!((count(&pruned.removed), pruned.was_in_use), (1, true));
    save(&run, "f", 2, record(basis, "later"));
    assert_eq!(records(&run, 1), []);
    assert_eq!(run.value(&seen).unwrap(), Value::from(&*large));

    drop(run);
    let store = open(&folder);
    assert!(store.file_size().unwrap() < 1000);
    assert_eq!(records(&store, 2), [record(basis, "later")]);
    assert_eq!(store.list(list.id()).unwrap(), Some(list));
}

#[test]
fn a_prune_removes_the_records_that_meet_both_conditions() {
    for is_in_use in [false, true] {
        let folder = TempDir::new().unwrap();
        let store = open(&folder);
        for (number, procedure, seconds) in [(0, "f", 10), (1, "f", 11), (2, "g", 10)] {
            let record = StoreRecord { saved: second(seconds), ..record(Basis::Nothing, "x") };
            save(&store, procedure, number, record);
        }
        let _run = is_in_use.then(|| open(&folder));
        let before = Some(second(10) + Duration::from_millis(1));
        let pruned = store.prune(&Selection { before, ..of("f") }).unwrap();
        assert_eq!((count(&pruned.removed), pruned.was_in_use), (1, is_in_use));
        assert_eq!([0, 1, 2].map(|number| records(&open(&folder), number).len()), [0, 1, 1]);
    }
}

#[test]
fn an_attempt_lasts_until_it_is_finished_and_then_its_records_can_go() {
    let (folder, program) = (TempDir::new().unwrap(), key(9));
    let (store, other) = (open(&folder), open(&folder));
    assert_eq!(store.unfinished(program), None);
    let token = store.attempt(program).unwrap();
    assert_eq!(other.attempt(program).unwrap(), token);
    assert_ne!(other.attempt(key(8)).unwrap(), token);
    other.finish(key(8)).unwrap();
    save(&store, "f", 1, record(Basis::Attempt(token), "x"));
    drop(other);
    store.prune(&of("g")).unwrap();

    let store = open(&folder);
    assert_eq!((store.unfinished(program), records(&store, 1).len()), (Some(token), 1));
    store.finish(program).unwrap();
    store.prune(&of("g")).unwrap();

    let store = open(&folder);
    assert_eq!((store.unfinished(program), records(&store, 1).len()), (None, 0));
    assert_ne!(store.attempt(program).unwrap(), token);
}

#[test]
fn records_of_ended_attempts_do_not_push_out_a_useful_one() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    save(&store, "f", 1, record(facts(1), "useful"));
    (0..10).for_each(|token| save(&store, "f", 1, record(Basis::Attempt(token), "useless")));
    assert_eq!(records(&store, 1).last(), Some(&record(facts(1), "useful")));
}

#[test]
fn threads_that_open_commit_and_prune_at_once_lose_nothing() {
    let folder = TempDir::new().unwrap();
    let work = |numbers: std::ops::Range<i64>| {
        for number in numbers {
            let store = open(&folder);
            save(&store, "kept", number, record(Basis::Nothing, Value::Int(number)));
            save(&store, "pruned", -number, record(Basis::Nothing, "x"));
            store.prune(&of("pruned")).unwrap();
        }
    };
    thread::scope(|scope| _ = [1..11, 11..21, 21..31].map(|numbers| scope.spawn(|| work(numbers))));
    let store = open(&folder);
    assert_eq!(count(&store.summary(&Selection::default())), 30);
    for number in 1..31 {
        assert_eq!(records(&store, number), [record(Basis::Nothing, Value::Int(number))]);
    }
}

#[test]
fn a_lookup_does_not_wait_for_a_writer() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder);
    save(&open(&folder), "f", 1, record(Basis::Nothing, "x"));
    let writer = std::fs::File::create(folder.path().join("write.lock")).unwrap();
    writer.lock().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| save(&store, "f", 2, record(Basis::Nothing, "y")));
        store.refresh().unwrap();
        let found = [&store, &open(&folder)].map(|it| (records(it, 1).len(), records(it, 2).len()));
        writer.unlock().unwrap();
        assert_eq!(found, [(1, 0); 2]);
    });
}
