//! Values on their way to and from Python.

use dmf_core::Value::{self, Bool, Float, Int};
use num_bigint::BigInt;

use crate::script::*;

const EVALUATE: &str = "
import collections, enum
def same(x): return x
def show(x): return repr(x)
def nest(depth): return [nest(depth - 1)] if depth else 0
def double(x, times): return double([x, x], times - 1) if times else x
cyclic = []
cyclic.append({'self': cyclic})
def evaluate(code): return eval(code)";

#[test]
fn values_cross_whole() {
    let rig = Rig::python(EVALUATE);
    let huge = BigInt::from(10).pow(5000);
    let mut values = vec![Int(i64::MIN), Int(i64::MAX), Bool(true), Bool(false), "añ\0猫".into()];
    values.extend([Float(f64::NEG_INFINITY), Value::Bytes(vec![0xff; 3 << 20].into())]);
    values
        .extend([BigInt::from(i64::MAX) + 1, BigInt::from(i64::MIN) - 1, -&huge].map(Value::from));
    let array = Value::array(values.clone()).unwrap();
    values.push(Value::record(vec![("z".into(), array), ("a b".into(), "".into())]).unwrap());
    values.push((0..256).fold(Int(0), |inner, _| Value::array(vec![inner]).unwrap()));
    let calls = values.iter().map(|value| vec![value.clone()]);
    assert!(rig.settle(&rig.assign("same", calls)).iter().map(returned).eq(values));

    assert_eq!(rig.call("same", &[Float(f64::NAN)]).to_string(), "NaN");
    assert_eq!(rig.call("same", &[Float(-0.0)]).to_string(), "-0.0");
    assert_eq!(text(rig.call("show", &[huge.clone().into()])), huge.to_string());
    let mixed = Value::array(vec![Int(1), Float(1.0), Bool(true), Value::Bytes([97].into())]);
    assert_eq!(text(rig.call("show", &[mixed.unwrap()])), "[1, 1.0, True, b'a']");
}

#[test]
fn relatives_of_the_plain_types_may_be_returned() {
    let rig = Rig::python(EVALUATE);
    for (code, shown) in [
        ("None", "null"),
        ("((2,), bytearray(b'a'))", "[[2], b\"a\"]"),
        ("[[0] * 2] * 2 + [1]", "[[0, 0], [0, 0], 1]"),
        ("collections.Counter('aab')", "{a: 2, b: 1}"),
        ("enum.IntEnum('Colour', 'red').red", "1"),
        ("'numpy' in sys.modules", "false"),
    ] {
        assert_eq!(rig.call("evaluate", &[code.into()]).to_string(), shown);
    }
}

#[test]
fn anything_else_is_an_error_that_says_what_it_was() {
    let rig = Rig::python(EVALUATE);
    for (code, cause) in [
        ("[(x for x in ())]", "evaluate returned an object of type generator"),
        ("'\\ud800'", "not valid Unicode"),
        ("cyclic", "contains itself"),
        ("nest(257)", "the limit of 256"),
        ("bytes((256 << 20) + 1)", "the limit of 256 MiB"),
    ] {
        assert_says(&failure(rig.call("evaluate", &[code.into()])).cause, &[cause]);
    }
}

#[test]
#[ignore = "uses a gigabyte of memory"]
fn a_value_that_is_too_large_only_in_sum_is_refused() {
    let rig = Rig::python(EVALUATE);
    for code in ["double(0, 100)", "[bytes(1 << 20)] * 257"] {
        assert_says(&failure(rig.call("evaluate", &[code.into()])).cause, &["limit of 256 MiB"]);
    }
}
