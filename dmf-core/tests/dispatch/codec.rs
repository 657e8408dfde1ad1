//! The encoding of values, and the decoder's limits.

use dmf_core::Value;
use dmf_core::codec::{decode, encode};
use dmf_core::value::{Element, Labels, Layout, MAX_DEPTH, MAX_SIZE, Native, Packed, Table};
use num_bigint::BigInt;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::Int),
        any::<i128>().prop_map(|big| BigInt::from(big).into()),
        any::<f64>().prop_map(Value::Float),
        any::<bool>().prop_map(Value::Bool),
        ".{0,8}".prop_map(|text| Value::from(&*text)),
        vec(any::<u8>(), 0..8).prop_map(|bytes| Value::Bytes(bytes.into())),
        ".{0,8}".prop_map(Value::error),
        Just(Value::Eod),
        Just(Value::Null),
        vec(any::<[u8; 4]>(), 0..4).prop_map(|rows| {
            let (element, shape) = (Element::new(*b"i\x02").unwrap(), [rows.len() as u64, 2]);
            let packed = Packed::new(element, &shape, rows.concat().into());
            Value::compact(Layout::Packed(packed.unwrap())).unwrap()
        }),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            inner.clone().prop_map(|value| native(value.view().clone())),
            vec(inner.clone(), 0..3).prop_map(|cells| {
                let labels =
                    Labels::new("T ".into(), "python".into(), Value::array(cells).unwrap());
                let column = Value::compact(Layout::Labels(labels.unwrap())).unwrap();
                let table = Table::new(Value::record(vec![("a".into(), column)]).unwrap());
                Value::compact(Layout::Table(table.unwrap())).unwrap()
            }),
            vec(inner.clone(), 0..5).prop_map(|items| Value::array(items).unwrap()),
            btree_map("[a-z]{0,3}", inner, 0..5).prop_map(|fields| {
                Value::record(
                    fields.into_iter().map(|(name, value)| (name.into(), value)).collect(),
                )
                .unwrap()
            }),
        ]
    })
}

fn native(view: Value) -> Value {
    let (form, names, home) = ([1, 2].into(), "x,y".into(), "python".into());
    Native { view, form, names, home, writer: Some([3, 12]) }.into_value().unwrap()
}

/// Whatever is accepted must be a proper value, which reads back as itself.
fn check(bytes: &[u8]) {
    if let Ok(value) = decode::<Value>(bytes) {
        assert!(value.depth() <= MAX_DEPTH && value.size() <= MAX_SIZE);
        assert!(encode(&value).len() <= bytes.len());
        assert_eq!(encode(&decode::<Value>(&encode(&value)).unwrap()), encode(&value));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_value_reads_back_as_itself(value in values()) {
        prop_assert_eq!(decode::<Value>(&encode(&value)), Ok(value));
    }

    #[test]
    fn any_bytes_give_a_value_or_an_error(bytes in vec(prop_oneof![0..10_u8, any::<u8>()], 0..40)) {
        check(&bytes);
    }

    #[test]
    fn a_damaged_value_gives_a_value_or_an_error(value in values(), place: usize, byte: u8) {
        let mut bytes = encode(&value);
        let place = place % bytes.len();
        prop_assert!(decode::<Value>(&bytes[..place]).is_err());
        bytes[place] = byte;
        check(&bytes);
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_no_further() {
    let nested = |depth| [[6, 1].repeat(depth), encode(&Value::Eod)].concat();
    assert_eq!(decode::<Value>(&nested(MAX_DEPTH)).unwrap().depth(), MAX_DEPTH);
    for depth in [MAX_DEPTH + 1, 1_000_000] {
        assert!(decode::<Value>(&nested(depth)).unwrap_err().to_string().contains("limit of 256"));
    }
}

#[test]
fn a_view_that_is_itself_native_is_refused() {
    assert!(decode::<Value>(&encode(&native(native(Value::Null)))).is_err());
}

#[test]
fn a_length_that_is_claimed_and_not_there_is_an_error() {
    for kind in [1, 4, 5, 6, 7, 9] {
        for length in [u64::MAX, 1 << 40, 1 << 30] {
            assert!(decode::<Value>(&[vec![kind], encode(&length)].concat()).is_err());
        }
    }
}

#[test]
fn a_value_past_the_size_limit_is_refused() {
    let bytes = encode(&Value::Bytes(vec![0; MAX_SIZE + 1].into()));
    assert!(decode::<Value>(&bytes).unwrap_err().to_string().contains("limit of 256 MiB"));
}
