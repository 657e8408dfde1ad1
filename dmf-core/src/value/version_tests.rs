//! New versions of arrays and records, against plain vectors.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Array, Record, Value};
use crate::ResourceId;

/// Values of several sizes and depths.
fn item(number: usize) -> Value {
    match number % 97 {
        0 => Value::array(vec![item(number / 97 + 1)]).unwrap(),
        1..20 => Value::from(&*"text".repeat(number % 7)),
        _ => Value::Int(number as i64),
    }
}

/// Asserts that two values are the same in all that can be seen of them.
fn assert_same(version: Value, fresh: Value) {
    assert_eq!((version.size(), version.depth()), (fresh.size(), fresh.depth()));
    assert_eq!(version, fresh);
    assert_eq!(ResourceId::of_value(&version), ResourceId::of_value(&fresh));
}

/// Each step has a kind and two numbers. Most steps go on from the latest version.
fn steps() -> impl Strategy<Value = Vec<(u8, usize, usize)>> {
    prop::collection::vec((0..16_u8, 0..10_000_usize, 0..10_000_usize), 300)
}

fn pick<T>(versions: &[T], number: usize) -> &T {
    &versions
        [if number.is_multiple_of(8) { number / 8 % versions.len() } else { versions.len() - 1 }]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_version_of_an_array_keeps_its_elements(steps in steps(), first in 0..300_usize) {
        let fresh = |items: &[Value]| Array::new(items.to_vec()).unwrap();
        let items: Vec<_> = (0..first).map(item).collect();
        let mut versions = vec![(Arc::new(fresh(&items)), items)];
        for (kind, one, other) in steps {
            let (array, items) = pick(&versions, one);
            let few: Vec<_> = (other..other + 1 + other % 5 / 4 * (one % 40)).map(item).collect();
            let (at, end) = (other % items.len().max(1), items.len() - one % 3 % (items.len() + 1));
            versions.push(match kind {
                0..3 if !items.is_empty() => {
                    let mut items = items.clone();
                    items[at] = item(one);
                    (array.put(at, item(one)).unwrap().into(), items)
                }
                3..7 if !items.is_empty() => (array.tail().unwrap(), items[1..].to_vec()),
                7 => (array.slice(at / 4..end).unwrap().into(), items[(at / 4).min(end)..end].into()),
                8 if items.len() < 2000 => {
                    let (second, more) = &versions[other % versions.len()];
                    (array.join(second).unwrap().into(), [&items[..], more].concat())
                }
                9..12 => (fresh(&few).join(array).unwrap().into(), [&few[..], items].concat()),
                _ => (array.join(&fresh(&few)).unwrap().into(), [&items[..], &few].concat()),
            });
        }
        for (array, items) in versions {
            for index in (0..=items.len() + 1).rev() {
                assert_eq!(array.at(index).as_deref(), items.get(index));
            }
            assert_same(Value::Array(array), fresh(&items).into());
        }
    }

    #[test]
    fn every_version_of_a_record_keeps_its_fields(steps in steps()) {
        let mut versions = vec![(Arc::new(Record::default()), Vec::<(Arc<str>, Value)>::new())];
        for (kind, one, other) in steps {
            let (record, fields) = pick(&versions, if kind < 3 { one } else { 1 });
            let (name, mut fields) = (Arc::<str>::from((other % 200).to_string()), fields.clone());
            let old = fields.iter_mut().find(|(field, _)| *field == name);
            assert_eq!(record.field(&name), old.as_ref().map(|(_, value)| value));
            match old {
                Some((_, value)) => *value = item(one),
                None => fields.push((name.clone(), item(one))),
            }
            versions.push((record.put(name, item(one)).unwrap().into(), fields));
        }
        for (record, fields) in versions {
            let present = (0..200).filter(|name| record.field(&name.to_string()).is_some());
            assert_eq!(present.count(), fields.len());
            assert!(fields.iter().all(|(name, value)| record.field(name) == Some(value)));
            assert_same(Value::Record(record), Value::record(fields).unwrap());
        }
    }
}
