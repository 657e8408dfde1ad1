//! What a shell user expects of a segment.

use dmf_core::Language::Shell;
use dmf_core::Value::{self, Bool, Float, Int};

use crate::script::*;

const FUNCTIONS: &str = r#"
set -euo pipefail
IFS=,
echo loading
each() { printf '<%s>' "$@"; }
lines() { printf 'a\n\n'; echo note >&2; }
cat() { command cat; printf %s "$@"; }
read() { echo "$((${count:=0} + 1))"; count=1; }
count() { wc -c; }
fail() { echo partial; echo first >&2; echo last >&2; exit 3; }
strict() { false; echo reached; }
lost() { no-such-program; }
nap() { sleep "$1"; echo "$1"; }"#;

fn rig() -> Rig {
    let count = prototype(INT, "count", &[dmf_core::unit::BaseType::Any]);
    Rig::of(Shell, FUNCTIONS, &[count, prototype(INT, "nap", &[INT])])
}

#[test]
fn arguments_stay_text() {
    let rig = rig();
    let odd = ["a; $(echo b) `c` *", "", " é\\n\n", "-n", &"x".repeat(200_000)];
    assert_eq!(text(rig.call("each", &odd.map(Value::from))), format!("<{}>", odd.join("><")));
    let others = [Int(-1), Float(0.5), Bool(true), array([Int(1)])];
    assert_eq!(text(rig.call("each", &others)), "<-1><0.5><true><[1]>");
    assert_says(&rig.cause("each", &["\0".into()]), &["argument 1 of each", "NUL"]);
    let many = rig.settle(&rig.assign("each", each(250..262)));
    assert!(many.iter().map(returned).map(text).eq((250..262).map(|n| format!("<{n}>"))));
}

#[test]
fn bytes_come_on_standard_input_and_output_loses_one_newline() {
    let rig = rig();
    let computed = rig.compute("lines", &[]);
    assert_eq!((returned(&computed), &*computed.printed), ("a\n".into(), "loading\nnote\n"));
    let binary = Value::Bytes((0..=255).cycle().take(300_000).collect());
    assert_eq!(rig.call("cat", std::slice::from_ref(&binary)), binary);
    assert_eq!(rig.call("cat", &[Value::Bytes([97].into()), "b".into()]), "ab".into());
    assert_eq!(rig.call("cat", &[]), "".into());
    assert_says(&rig.cause("cat", &[Int(1), binary.clone()]), &["only as its first"]);
    assert_eq!(rig.call("count", &[binary]), Int(300_000));
    assert_eq!([rig.call("read", &[]), rig.call("read", &[])], ["1".into(), "1".into()]);
}

#[test]
fn a_failure_carries_standard_error() {
    let rig = rig();
    let failed = failure(rig.call("fail", &[]));
    assert_eq!(
        (&*failed.cause, &*failed.trace),
        ("fail exited with status 3: last", "first\nlast")
    );
    assert_eq!(rig.cause("strict", &[]), "strict exited with status 1");
    assert_says(&rig.cause("lost", &[]), &["status 127", "case.ipl: line 21: no-such-program"]);
    assert_says(unusable(&rig.compute("ls", &[])), &["case.ipl defines no shell function ls"]);
    let broken = Rig::of(Shell, "f() {\n  if true; fi\n}", &[]).compute("f", &[]);
    assert_says(unusable(&broken), &["case.ipl: line 12: syntax error"]);
}

#[test]
fn the_last_line_of_an_error_stays_text() {
    let rig = Rig::of(Shell, "say() { echo \"$1\" >&2; exit 3; }", &[]);
    let line = "request failed: status=404 * a[$(echo 1)]=2";
    let computed = rig.compute("say", &[line.into()]);
    assert_eq!(failure(returned(&computed)).cause, format!("say exited with status 3: {line}"));
    assert_eq!(computed.printed, "");
}

#[test]
fn a_slow_function_holds_up_no_other() {
    assert_hands_back(&rig(), "nap");
}
