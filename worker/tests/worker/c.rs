//! What a C or C++ user expects of a segment.

use dmf_core::Language::{C, Cpp};
use dmf_core::Unit;
use dmf_core::Value::{self, Bool, Float, Int};
use dmf_core::unit::BaseType::{self, Boolean, Character, Double, Integer, Text, Void};
use dmf_core::unit::Prototype;
use num_bigint::BigInt;

use crate::script::*;

const FUNCTIONS: &str = r#"
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
static double scale(double x, int n) { return ldexp(x, n); }
int risky(int n) { printf("at %d\n", n); assert(n != 2); return n; }
unsigned long long same(unsigned long long n) { return n; }
float half(float x) { return x / 2; }
char *after(char *text, char letter) { return strchr(text, letter); }
char write(int odd) { return odd ? 'y' : 'n'; }
int positive(double x) { return x > 0 ? 7 : 0; }
void nothing(void) {}
int nap(int seconds) { nanosleep(&(struct timespec){seconds, 0}, NULL); return seconds; }
int main(void) { return 1; }"#;

fn rig() -> Rig {
    let natural = Integer { bits: 64, signed: false };
    let prototypes = [
        prototype(Double, "scale", &[Double, INT]),
        prototype(INT, "risky", &[INT]),
        prototype(natural, "same", &[natural]),
        prototype(BaseType::Float, "half", &[BaseType::Float]),
        prototype(Text, "after", &[Text, Character]),
        prototype(Character, "write", &[Boolean]),
        prototype(Boolean, "positive", &[Double]),
        prototype(Void, "nothing", &[]),
        prototype(INT, "nap", &[INT]),
    ];
    Rig::of(C, FUNCTIONS, &prototypes)
}

#[test]
fn values_cross_as_their_prototypes_say() {
    let (rig, largest) = (rig(), Value::from(BigInt::from(u64::MAX)));
    assert_eq!(rig.call("scale", &[Int(3), Int(-1)]), Float(1.5));
    assert_eq!(rig.call("same", std::slice::from_ref(&largest)), largest);
    assert_eq!(rig.call("half", &[Int(1)]), Float(0.5));
    assert_eq!(rig.call("after", &["a-é".into(), "-".into()]), "-é".into());
    assert_eq!(rig.call("write", &[Bool(true)]), "y".into());
    assert_eq!(
        [rig.call("positive", &[Int(1)]), rig.call("nothing", &[])],
        [Bool(true), Bool(true)]
    );
    assert_says(&rig.cause("after", &["".into(), "-".into()]), &["null pointer"]);
}

#[test]
fn an_argument_that_would_change_on_the_way_is_an_error() {
    let rig = rig();
    assert_eq!(rig.call("risky", &[Int(i32::MIN.into())]), Int(i32::MIN.into()));
    assert_says(&rig.cause("risky", &[Int(1 << 31)]), &["2147483648", "-2147483648 to 2147483647"]);
    assert_says(&rig.cause("same", &[Int(-1)]), &["0 to 18446744073709551615"]);
    assert_says(&rig.cause("half", &[Float(1e39)]), &["does not fit a C float"]);
    assert_says(&rig.cause("after", &["a\0b".into(), "b".into()]), &["NUL"]);
    assert_says(&rig.cause("after", &["é".into(), "é".into()]), &["argument 2", "C char"]);
}

#[test]
fn a_crash_costs_one_demand_and_a_slow_call_holds_up_none() {
    let rig = rig();
    let results = rig.settle(&rig.assign("risky", each(1..=3)));
    assert_says(crashed(&results[1]), &["SIGABRT", "at 2", "case.ipl:17"]);
    assert_eq!((returned(&results[2]), &*results[2].printed), (Int(3), "at 3\n"));
    assert_eq!(returned(&results[0]), Int(1));
    assert_hands_back(&rig, "nap");
}

#[test]
fn faults_point_into_the_program() {
    for (source, said) in [
        ("int f(int x) {\n  return y;\n}", "case.ipl:12:10: error"),
        ("int f(int x) {\n  return x;", "a } is missing above"),
        ("int f(short x) { return x; }", "case.ipl:2:"),
        ("int g(int);\nint f(int x) { return g(x); }", "undefined symbol: g"),
    ] {
        let computed = Rig::of(C, source, &[prototype(INT, "f", &[INT])]).compute("f", &[Int(1)]);
        assert_says(unusable(&computed), &[said]);
        assert!(!unusable(&computed).contains("gipsy-host"), "{}", unusable(&computed));
    }
}

#[test]
fn cpp_in_a_file_has_its_headers_strings_overloads_and_exceptions() {
    let source = r#"
#include <stdexcept>
#include <string>
#include "parts/twice.h"
std::string twice(const std::string &text) { return text + '\0' + text; }
short check(bool good) { if (!good) throw std::runtime_error("bad"); return 1; }"#;
    let folder = folder_of(&[
        ("lib.cc", source),
        ("parts/twice.h", "#include \"two.h\"\nint twice(int n) { return TWO * n; }"),
        ("parts/two.h", "#define TWO 2"),
    ]);
    let doubled = Prototype { target: "twice".into(), ..prototype(INT, "doubled", &[INT]) };
    let prototypes =
        [prototype(Text, "twice", &[Text]), prototype(INT, "check", &[Boolean]), doubled];
    let unit = Unit { language: Cpp, file: Some("lib.cc".into()) };
    let rig = Rig::beside(&unit, folder.path(), &[], &prototypes);
    assert_eq!(rig.call("twice", &["a".into()]), "a\0a".into());
    assert_eq!(rig.call("doubled", &[Int(4)]), Int(8));
    assert_eq!(rig.cause("check", &[Bool(false)]), "exception: bad");
    assert_eq!(rig.call("check", &[Bool(true)]), Int(1));
}
