//! What a prototype does to arguments and results.

use dmf_core::Language::Python;
use dmf_core::Value::{Bool, Float, Int};
use dmf_core::unit::BaseType::{Any, Double, Text, Void};
use dmf_core::unit::Prototype;

use crate::script::*;

fn rig() -> Rig {
    let same = |result, name, parameter| Prototype {
        target: "same".into(),
        ..prototype(result, name, &[parameter])
    };
    let mut reals = same(Any, "reals", Double);
    reals.parameters[0].rank = 1;
    let prototypes =
        [same(Any, "whole", INT), same(Double, "real", Any), same(Void, "none", Text), reals];
    Rig::of(Python, "def same(x): return x", &prototypes)
}

#[test]
fn numbers_are_converted_where_nothing_is_lost() {
    let rig = rig();
    assert_eq!(rig.call("whole", &[Float(2.0)]), Int(2));
    assert_eq!(rig.call("whole", &[Int(1 << 40)]), Int(1 << 40));
    assert_eq!(rig.call("real", &[Int(2)]), Float(2.0));
    assert_eq!(rig.call("none", &["a".into()]), Bool(true));
    assert_eq!(rig.show("reals", &[array([Int(1), Float(0.5)])]), "[1.0, 0.5]");
    let cause = "real returned a string (\"a\"), where its prototype has a float";
    assert_eq!(rig.cause("real", &["a".into()]), cause);
    assert_says(&rig.cause("reals", &[array([Bool(true)])]), &["an array that holds a boolean"]);
}

#[test]
fn a_call_that_does_not_fit_fails_alone() {
    let rig = rig();
    let calls = [Float(0.5), Int(1), Float(f64::NAN), "2".into(), Int(3)].map(|value| vec![value]);
    let values: Vec<_> = rig.settle(&rig.assign("whole", calls)).iter().map(returned).collect();
    assert_eq!([&values[1], &values[4]], [&Int(1), &Int(3)]);
    for misfit in [0, 2, 3] {
        assert_says(&failure(values[misfit].clone()).cause, &["argument 1 of whole", "an integer"]);
    }
}

#[test]
fn a_numpy_array_stays_an_array_when_it_is_converted() {
    let source = "import numpy as np
def make(code): return eval(code)
def show(x): return f'{x.dtype} {x.tolist()}'";
    let show = |name, base, rank| {
        let mut declared = Prototype { target: "show".into(), ..prototype(Any, name, &[base]) };
        declared.parameters[0].rank = rank;
        declared
    };
    let mut made = Prototype { target: "make".into(), ..prototype(Double, "made", &[Any]) };
    made.result.rank = 1;
    let rig = Rig::of(Python, source, &[show("reals", Double, 1), show("grid", INT, 2), made]);
    let make = |code: &str| [rig.call("make", &[code.into()])];
    for (name, code, shown) in [
        ("reals", "np.array([1, 2])", "float64 [1.0, 2.0]"),
        ("reals", "np.array([1, 2.0], object)", "float64 [1.0, 2.0]"),
        ("grid", "np.eye(2)", "int64 [[1, 0], [0, 1]]"),
        ("grid", "np.ma.array(np.eye(2))", "int64 [[1, 0], [0, 1]]"),
    ] {
        assert_eq!(rig.call(name, &make(code)), shown.into(), "{code}");
    }
    assert_eq!([rig.call("made", &["np.array([1])".into()])], make("np.ones(1)"));
    assert_says(&rig.cause("grid", &make("np.array([[1e30]])")), &["NumPy cannot hold"]);
}
