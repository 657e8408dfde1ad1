//! What a Java user expects of a segment. Most tests share one, so that it is compiled once.

use std::time::Duration;

use dmf_core::Language::Java;
use dmf_core::Unit;
use dmf_core::Value::{self, Bool, Float, Int};
use num_bigint::BigInt;

use crate::script::*;

const METHODS: &str = r#"
int calls = 0, unused;
int count() { return ++calls; }
int divide(int n) { return new Helper().by(n); }
class Helper { int by(int n) { return count() / n; } }
import java.util.function.IntSupplier; // import nothing.here;
@Deprecated private static String greet(String who) { System.out.println("é " + who); return "import a.b; " + who; }
String kind(int n) { return "int"; }
String kind(long n) { return "long"; }
String kind(BigInteger n) { return "big"; }
String kind(double n) { return "double"; }
String kind(String s) { return "string"; }
String kind(int[] a) { return "ints"; }
String kind(double[] a) { return "doubles"; }
String kind(Object o) { return "object"; }
String kind(char a, int... rest) { return "spread " + rest.length; }
Object same(Object o) { return o; }
float narrow(byte b, float f) { return b * f; }
long total(List<Long> some, Map<String, int[]> more) { return some.get(0) + more.get("a")[1]; }
Object[] made() { return new Object[] {'c', new int[][] {{1}}, new TreeSet<>(List.of(2, 1))}; }
void nothing() { System.out.close(); }
int deep(int n) { return n == 0 ? 0 : 1 + deep(n - 1); }
int quit(int n) { if (n == 2) System.exit(7); return n; }
int nap(int seconds) throws Exception { Thread.sleep(1000L * seconds); return seconds; }"#;

fn rig() -> Rig {
    Rig::of(Java, METHODS, &[])
}

#[test]
fn free_methods_fields_imports_and_classes_mix() {
    let rig = rig();
    assert_eq!([rig.call("count", &[]), rig.call("divide", &[Int(1)])], [Int(1), Int(2)]);
    assert_eq!(rig.call("nothing", &[]), Bool(true));
    let greeted = rig.compute("greet", &["Zoë".into()]);
    assert_eq!((returned(&greeted), &*greeted.printed), ("import a.b; Zoë".into(), "é Zoë\n"));
    assert_eq!(rig.call("deep", &[Int(100_000)]), Int(100_000));
    assert_says(unusable(&rig.compute("absent", &[])), &["case.ipl defines no Java method absent"]);

    let thrown = failure(rig.call("divide", &[Int(0)]));
    assert_eq!(thrown.cause, "java.lang.ArithmeticException: / by zero");
    let frames: Vec<_> = thrown.trace.lines().skip(1).collect();
    assert_eq!(frames, ["\tat Helper.by(case.ipl:14)", "\tat divide(case.ipl:13)"]);
}

#[test]
fn values_cross_whole_and_choose_their_overloads() {
    let (rig, huge) = (rig(), Value::from(-BigInt::from(10).pow(30)));
    let record = Value::record(vec![("a".into(), array([Int(1), Int(2)]))]).unwrap();
    let bytes = Value::Bytes(vec![255; 100_000].into());
    let all =
        array([Int(i64::MIN), huge.clone(), Float(-0.5), "😀\0".into(), bytes, record.clone()]);
    assert_eq!(rig.call("same", std::slice::from_ref(&all)), all);
    assert_eq!(rig.call("total", &[array([Int(1)]), record]), Int(3));
    assert_eq!(rig.show("made", &[]), "[\"c\", [[1]], [1, 2]]");
    for (arguments, chosen) in [
        (vec![Int(1)], "int"),
        (vec![Int(1 << 31)], "long"),
        (vec![huge], "big"),
        (vec![Float(1.0)], "double"),
        (vec!["a".into()], "string"),
        (vec![array([Int(1)])], "ints"),
        (vec![array([Int(1), Float(0.5)])], "doubles"),
        (vec![Bool(true)], "object"),
        (vec!["a".into(), Int(1), Int(2)], "spread 2"),
    ] {
        assert_eq!(text(rig.call("kind", &arguments)), chosen);
    }
    assert_eq!(rig.call("narrow", &[Float(-128.0), Float(0.5)]), Float(-64.0));
    for (arguments, cause) in [
        (&[Int(128), Int(1)][..], "argument 1 of narrow(byte, float): 128 is too large for byte"),
        (&[Int(1), Float(1e39)], "too large for float"),
        (&[Float(0.5), Int(1)], "0.5 cannot be passed as byte"),
        (&[Int(1)], "cannot call narrow(byte, float) with 1 argument"),
    ] {
        assert_says(&rig.cause("narrow", arguments), &[cause]);
    }
}

#[test]
fn an_exit_a_slow_call_and_a_timeout_each_cost_one_demand() {
    let mut rig = rig();
    let results = rig.settle(&rig.assign("quit", each(1..=3)));
    assert_says(crashed(&results[1]), &["java host", "exit status: 7"]);
    assert_eq!([returned(&results[0]), returned(&results[2])], [Int(1), Int(3)]);
    assert_hands_back(&rig, "nap");
    rig.timeout = Some(Duration::from_millis(100));
    assert_says(&rig.cause("nap", &[Int(600)]), &["nap timed out"]);
}

#[test]
fn faults_point_into_the_program() {
    let fault = |source| unusable(&Rig::of(Java, source, &[]).compute("f", &[])).to_owned();
    let message = fault("int f() { return y; }\nimport no.such.Thing;");
    assert_says(&message, &["case.ipl:12: error: package no.such does not exist"]);
    assert_says(
        &fault("int g;\nint f() { return y; }"),
        &["case.ipl:12: error: cannot find symbol\nint f() { return y; }\n                 ^\n"],
    );
    assert_says(&fault("int f() {\n  return 1;\n"), &["case.ipl:12: error: reached end of file"]);
    assert_says(&fault("int z = 0;\nint n = 1 / z;"), &["/ by zero", "(case.ipl:12)"]);
}

#[test]
fn a_file_brings_the_classes_beside_it() {
    let folder = folder_of(&[
        (
            "lib/Model.java",
            "package a.b;\npublic class Model {\n  static int K = 6;\n  public int fit(int n) { return Part.of(n); }\n}",
        ),
        ("lib/Part.java", "class Part { static int of(int n) { return Model.K / n; } }"),
        ("lib/Broken.java", "?"),
    ]);
    let unit = Unit { language: Java, file: Some("lib/Model.java".into()) };
    let rig = Rig::beside(&unit, folder.path(), &[], &[]);
    assert_eq!(rig.call("lib/Model.java:fit", &[Int(2)]), Int(3));
    let trace = failure(rig.call("Part.of", &[Int(0)])).trace;
    assert_says(&trace, &["at Part.of(lib/Part.java:1)"]);
}
