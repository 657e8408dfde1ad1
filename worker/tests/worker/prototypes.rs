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
