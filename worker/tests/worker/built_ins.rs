//! The built-in procedures.

use std::time::Duration;

use dmf_core::Value::{self, Float, Int};

use crate::script::*;

#[test]
fn each_gives_its_value() {
    let rig = Rig::new();
    assert_eq!(rig.call("echo", &["é".into()]), "é".into());
    assert_eq!(rig.call("levenshtein", &["kätzchen".into(), "katze".into()]), Int(4));
    assert_eq!(rig.call("pi_digits", &[Int(30)]), "3.141592653589793238462643383279".into());
    assert_eq!(rig.call("pi_digits", &[Int(4)]), "3.1415".into());
    assert_eq!(rig.call("pi_digits", &[Int(0)]), "3".into());
    for (name, amount) in [("sleep_ms", Float(15.0)), ("spin_us", Int(15_000))] {
        let computed = rig.compute(name, std::slice::from_ref(&amount));
        assert!(computed.computing >= Duration::from_micros(14_999));
        assert_eq!(returned(&computed), amount);
    }
}

#[test]
fn bad_and_absurd_arguments_are_errors_that_say_what_is_needed() {
    let rig = Rig::new();
    let long = Value::from(&"a".repeat(1_100_000)[..]);
    for (name, arguments, cause) in [
        ("echo", vec![], "echo takes 1 argument, not 0"),
        ("sleep_ms", vec![Int(-1)], "milliseconds from 0 to a week, not -1"),
        ("sleep_ms", vec![Int(i64::MAX)], "to a week"),
        ("spin_us", vec![Float(f64::NAN)], "not NaN"),
        ("pi_digits", vec!["5".into()], "an integer from 0 to 1000000, not a string"),
        ("pi_digits", vec![Int(1 << 40)], "from 0 to 1000000"),
        ("levenshtein", vec!["a".into(), Int(1)], "levenshtein needs two strings, not 1"),
        ("levenshtein", vec![long.clone(), long], "the limit"),
    ] {
        assert_says(&failure(rig.call(name, &arguments)).cause, &[cause]);
    }
    assert_says(unusable(&rig.compute("teleport", &[])), &["teleport"]);
}

fn long_calls() -> [(&'static str, Vec<Value>); 4] {
    let text = |part: &str| Value::from(&part.repeat(500_000)[..]);
    [
        ("sleep_ms", vec![Int(600_000)]),
        ("spin_us", vec![Int(600_000_000)]),
        ("pi_digits", vec![Int(100_000)]),
        ("levenshtein", vec![text("ab"), text("cd")]),
    ]
}

#[test]
fn long_ones_time_out() {
    let mut rig = Rig::new();
    rig.timeout = Some(Duration::from_millis(30));
    for (name, arguments) in long_calls() {
        let cause = failure(rig.call(name, &arguments)).cause;
        assert_eq!(cause, format!("{name} timed out after 30ms"));
    }
}

#[test]
fn long_ones_stop_when_cancelled() {
    for (name, arguments) in long_calls() {
        let rig = Rig::new();
        let assignment = rig.assign(name, [arguments.clone(), arguments]);
        eventually("the first call to run", || rig.handed_back().pop());
        assignment.cancelled.cancel();
        let next = rig.assign("echo", each([1]));
        eventually("the slot to be free", || rig.result(&next.demands[0]));
        assert_eq!(rig.result(&assignment.demands[0]), None);
    }
}
