//! A store's files: both formats, migration, crashes and damage.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use dmf_core::Value;
use dmf_core::observation::FactList;
use gipsy_generator::store::*;
use redb::TableDefinition;
use tempfile::TempDir;

use crate::store::{every_kind, fixture as format_1};
use crate::store_records::{count, key, of, open, record, records, save, second};

const FORMAT_2: &[u8] = include_bytes!("../fixtures/store-2.log");
const HEADER_BYTES: usize = 36;

fn log(folder: &TempDir) -> PathBuf {
    folder.path().join("results.log")
}

fn database(folder: &TempDir) -> PathBuf {
    folder.path().join("results.redb")
}

fn with_log(bytes: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(log(&folder), bytes).unwrap();
    folder
}

fn everything(store: &Store) -> Vec<ProcedureSummary> {
    store.summary(&Selection::default())
}

fn refusal(folder: impl AsRef<Path>) -> StoreError {
    Store::open_or_create(folder.as_ref()).err().unwrap()
}

/// Adds a result of `f` as format 1 has it, saved at second 100 after 7 microseconds.
fn add_to_format_1(folder: &TempDir, version: u32, number: i64, value: &[u8]) {
    let database = redb::Database::create(database(folder)).unwrap();
    let transaction = database.begin_write().unwrap();
    let format = TableDefinition::<&str, u32>::new("format");
    transaction.open_table(format).unwrap().insert("version", version).unwrap();
    let results = TableDefinition::<&[u8; 16], &[u8]>::new("results of f");
    let bytes = [&100u64.to_le_bytes(), &7u64.to_le_bytes(), value].concat();
    transaction.open_table(results).unwrap().insert(&key(number).0, &bytes[..]).unwrap();
    transaction.commit().unwrap();
}

fn lists() -> [FactList; 2] {
    let parent = FactList { parents: vec![], facts: b"parent".to_vec() };
    [FactList { parents: vec![parent.id()], facts: b"child".to_vec() }, parent]
}

fn every_kind_and_null() -> Value {
    Value::array([every_kind(), vec![Value::Null]].concat()).unwrap()
}

/// Makes what the fixture of format 2 holds, which is every kind of entry and of basis.
fn fill(folder: &TempDir) {
    let (store, mut batch) = (open(folder), StoreBatch::default());
    save(&store, "f", 1, record(Basis::Format1, "trusted"));
    store.trust().unwrap();
    store.attempt(key(10)).unwrap();
    store.finish(key(10)).unwrap();
    let token = store.attempt(key(11)).unwrap();
    lists().iter().for_each(|list| batch.add_list(list));
    batch.add_record("f", key(1), &record(Basis::Format1, "untrusted"));
    batch.add_record("f", key(1), &record(Basis::Facts(lists()[0].id()), "observed"));
    batch.add_record("f", key(1), &record(Basis::Attempt(token), "unobserved"));
    batch.add_record("g", key(2), &record(Basis::Nothing, every_kind_and_null()));
    batch.add_record("h", key(3), &record(Basis::Nothing, "removed"));
    store.commit(&batch).unwrap();
    open(folder).prune(&of("h")).unwrap();
}

#[test]
fn a_store_of_format_2_gives_back_all_that_it_was_given() {
    let new = TempDir::new().unwrap();
    fill(&new);
    for folder in [with_log(FORMAT_2), new] {
        // The second way of opening shrinks the log.
        for opening in [Store::open, Store::open_or_create] {
            let store = opening(folder.path()).unwrap();
            let expected = [
                record(Basis::Attempt(store.unfinished(key(11)).unwrap()), "unobserved"),
                record(Basis::Facts(lists()[0].id()), "observed"),
                record(Basis::Format1, "untrusted"),
                record(Basis::Nothing, "trusted"),
            ];
            assert_eq!(records(&store, 1), expected);
            assert_eq!(records(&store, 2), [record(Basis::Nothing, every_kind_and_null())]);
            assert_eq!(records(&store, 3), []);
            assert_eq!(lists().map(|list| store.list(list.id()).unwrap().unwrap()), lists());
            assert_eq!((store.unfinished(key(10)), store.has_untrusted()), (None, true));
        }
    }
}

#[test]
fn a_log_with_any_byte_changed_or_missing_is_refused_and_left_as_it_is() {
    let folder = TempDir::new().unwrap();
    for place in 0..FORMAT_2.len() {
        let mut changed = FORMAT_2.to_vec();
        changed[place] ^= 0x55;
        for bytes in [&changed, &FORMAT_2[..place]] {
            fs::write(log(&folder), bytes).unwrap();
            let error = refusal(&folder);
            assert!(matches!(error.cause, FileError::Damaged(_)), "{place}: {error}");
            assert_eq!(fs::read(log(&folder)).unwrap(), bytes);
        }
    }
}

#[test]
fn a_large_value_is_checked_when_it_is_read_and_not_before() {
    let folder = TempDir::new().unwrap();
    save(&open(&folder), "large", 1, record(Basis::Nothing, &*"x".repeat(100_000)));
    save(&open(&folder), "small", 2, record(Basis::Nothing, "x"));
    let mut bytes = fs::read(log(&folder)).unwrap();
    bytes[50_000] ^= 1;
    fs::write(log(&folder), &bytes).unwrap();
    let store = open(&folder);
    assert!(matches!(
        store.value(&store.records(key(1))[0]),
        Err(StoreError { cause: FileError::Damaged(_), .. })
    ));
    assert!(matches!(
        store.prune(&of("small")),
        Err(StoreError { cause: FileError::Damaged(_), .. })
    ));
    assert_eq!(fs::read(log(&folder)).unwrap(), bytes);
    open(&folder).prune(&of("large")).unwrap();
    assert_eq!(records(&open(&folder), 2), [record(Basis::Nothing, "x")]);
}

#[test]
fn a_commit_that_a_crash_cut_short_is_ignored() {
    let folder = TempDir::new().unwrap();
    save(&open(&folder), "f", 1, record(Basis::Nothing, "before"));
    let before = fs::read(log(&folder)).unwrap();
    save(&open(&folder), "f", 2, record(Basis::Nothing, &*"cut short".repeat(10)));
    let block = fs::read(log(&folder)).unwrap().split_off(before.len());
    for tail in [&block[..1], &block[..30], &block, &[0; 4096]] {
        fs::write(log(&folder), [&before, tail].concat()).unwrap();
        fs::write(folder.path().join("results.log.new"), tail).unwrap();
        save(&open(&folder), "f", 3, record(Basis::Nothing, "after"));
        assert_eq!([1, 2, 3].map(|number| records(&open(&folder), number).len()), [1, 0, 1]);
        assert!(!folder.path().join("results.log.new").exists());
    }
}

#[test]
fn a_log_that_is_replaced_while_it_is_open_is_neither_read_nor_written() {
    let (folder, mut batch) = (TempDir::new().unwrap(), StoreBatch::default());
    let store = open(&folder);
    fs::remove_file(log(&folder)).unwrap();
    fs::write(log(&folder), FORMAT_2).unwrap();
    batch.add_record("f", key(1), &record(Basis::Nothing, "x"));
    for outcome in [store.refresh(), store.commit(&batch)] {
        assert!(outcome.unwrap_err().to_string().contains("was replaced"));
    }
    assert_eq!(fs::read(log(&folder)).unwrap(), FORMAT_2);
}

#[test]
fn a_newer_format_is_refused() {
    let mut header = FORMAT_2[..HEADER_BYTES - 4].to_vec();
    header[12] = 3;
    header.extend(crc32fast::hash(&header).to_le_bytes());
    assert!(matches!(refusal(with_log(&header)).cause, FileError::Newer(3)));
    let folder = TempDir::new().unwrap();
    add_to_format_1(&folder, 3, 1, b"T");
    assert!(matches!(refusal(&folder).cause, FileError::Newer(3)));
}

#[test]
fn a_migrated_result_keeps_its_key_and_times_and_is_untrusted_until_it_is_trusted() {
    let folder = TempDir::new().unwrap();
    add_to_format_1(&folder, 1, 1, b"T");
    let store = open(&folder);
    assert!(store.has_untrusted() && !database(&folder).exists());
    assert_eq!(records(&store, 1), [record(Basis::Format1, Value::Bool(true))]);
    let summary = ProcedureSummary {
        procedure: "f".into(),
        results: 1,
        untrusted: 1,
        bytes: 1,
        computing: Duration::from_micros(7),
        oldest: second(100),
        newest: second(100),
    };
    assert_eq!(everything(&store), [summary]);
    assert_eq!([(); 2].map(|()| open(&folder).trust().unwrap()), [1, 0]);
    store.refresh().unwrap();
    assert!(!store.has_untrusted());
    assert_eq!(records(&store, 1), [record(Basis::Nothing, Value::Bool(true))]);
}

#[test]
fn a_missing_value_inside_a_result_of_format_1_is_null() {
    let folder = TempDir::new().unwrap();
    add_to_format_1(&folder, 1, 1, b"a\x01\0\0\0m\x02\0\0\0no");
    assert_eq!(records(&open(&folder), 1)[0].value, Value::array(vec![Value::Null]).unwrap());
}

#[test]
fn a_value_that_is_cut_short_or_too_deep_is_refused() {
    for value in [&b"s\x05\0\0\0abc"[..], b"TT", &b"a\x01\0\0\0".repeat(100_000)] {
        let folder = TempDir::new().unwrap();
        add_to_format_1(&folder, 1, 1, value);
        let store = open(&folder);
        assert!(matches!(
            store.value(&store.records(key(1))[0]),
            Err(StoreError { cause: FileError::Damaged(_), .. })
        ));
    }
}

#[test]
fn trust_does_not_let_an_old_result_replace_a_newer_one() {
    let folder = TempDir::new().unwrap();
    add_to_format_1(&folder, 1, 1, b"T");
    let store = open(&folder);
    save(&store, "f", 1, record(Basis::Nothing, "newer"));
    store.trust().unwrap();
    assert_eq!(records(&store, 1), [record(Basis::Nothing, "newer")]);
}

#[test]
fn a_database_that_appears_in_a_migrated_folder_is_migrated_too_and_is_not_trusted() {
    let folder = format_1();
    let trusted = open(&folder).trust().unwrap();
    add_to_format_1(&folder, 1, 1, b"T");
    let summaries = everything(&open(&folder));
    let counts: Vec<_> = summaries.iter().map(|it| (it.results, it.untrusted)).collect();
    assert_eq!(counts, [(trusted, 0), (1, 1)]);
}

#[test]
fn a_migration_that_a_crash_interrupted_is_repeated() {
    let (done, again) = (format_1(), format_1());
    let expected = everything(&open(&done));
    fs::copy(log(&done), log(&again)).unwrap();
    assert_eq!(everything(&open(&again)), expected);
    assert!(!database(&again).exists());
}

#[test]
fn those_who_meet_format_1_together_migrate_it_once() {
    let (alone, together) = (open(format_1()), format_1());
    let opening = || assert_eq!(everything(&open(&together)), everything(&alone));
    thread::scope(|scope| _ = [(); 4].map(|()| scope.spawn(opening)));
    assert_eq!(count(&everything(&alone)), every_kind().len() as u64);
    assert_eq!(open(&together).file_size().unwrap(), alone.file_size().unwrap());
}

#[test]
fn a_database_that_is_in_use_is_not_migrated() {
    let folder = format_1();
    let _run = redb::Database::open(database(&folder)).unwrap();
    assert!(matches!(refusal(&folder).cause, FileError::InUseByFormat1));
    assert!(database(&folder).exists() && !log(&folder).exists());
}

#[test]
fn damage_anywhere_in_format_1_is_refused_or_harmless() {
    let whole = fs::read(database(&format_1())).unwrap();
    let expected = everything(&open(format_1()));
    let flipped = |place: usize| {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x55;
        bytes
    };
    let places = (0..320).step_by(13).chain((4100..whole.len()).step_by(4096));
    let cut = [0, 100, whole.len() / 2].map(|length| whole[..length].to_vec());
    for bytes in places.map(flipped).chain(cut) {
        let folder = TempDir::new().unwrap();
        fs::write(database(&folder), &bytes).unwrap();
        match Store::open_or_create(folder.path()) {
            Ok(store) => assert_eq!(everything(&store), expected),
            Err(StoreError { cause: FileError::DamagedFormat1(_), .. }) => {
                assert!(database(&folder).exists() && !log(&folder).exists());
            }
            Err(error) => panic!("{error}"),
        }
    }
}
