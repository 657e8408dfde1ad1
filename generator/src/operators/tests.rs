//! Each primitive on values, written as the Lucid expression that applies it.

use dmf_core::Value;
use dmf_core::value::{MAX_DEPTH, MAX_SIZE};
use lucid_frontend::core::{ExprId, ExprKind, Primitive, Program};

use super::{apply, record};

fn evaluate(program: &Program, id: ExprId) -> Value {
    match &program[id].kind {
        ExprKind::Literal(value) => value.clone(),
        ExprKind::Apply(primitive, operands) => {
            apply(*primitive, &operands.iter().map(|&id| evaluate(program, id)).collect::<Vec<_>>())
        }
        ExprKind::Record(fields) => {
            let (names, values): (Vec<_>, Vec<_>) =
                fields.iter().map(|(name, id)| (name.clone(), evaluate(program, *id))).unzip();
            record(&names, &values)
        }
        other => panic!("{other:?} is not pointwise"),
    }
}

/// Checks lines of the form `expression => printed value`.
#[track_caller]
fn check(table: &str) {
    for line in table.lines().filter(|line| !line.trim().is_empty()) {
        let (source, expected) = line.split_once(" => ").unwrap();
        let program = lucid_frontend::compile(source, &Default::default()).unwrap();
        assert_eq!(evaluate(&program, program.result).to_string(), expected, "{source}");
    }
}

#[test]
fn integer_division_truncates_and_a_float_makes_a_float() {
    check(
        "
        [7 / 2, -7 / 2, -7 % 3, 7 % -3] => [3, -3, -1, 1]
        [7.0 / 2, -7.5 % 2, 1 + 0.5, 2 * 1.0, -(0.0 * 1)] => [3.5, -1.5, 1.5, 2.0, -0.0]
        [-(10 ** 20) / 3, -(10 ** 20) % 3] => [-33333333333333333333, -1]",
    );
}

#[test]
fn integers_never_wrap_and_shrink_back() {
    check(
        "
        9223372036854775807 + 1 => 9223372036854775808
        -9223372036854775808 - 1 => -9223372036854775809
        [-9223372036854775808 / -1, -9223372036854775808 % -1] => [9223372036854775808, 0]
        [abs(-9223372036854775808), -(0 - 2 ** 63)] => [9223372036854775808, 9223372036854775808]
        [10, 20][2 ** 64 - (2 ** 64 - 1)] => 20",
    );
}

#[test]
fn powers_are_exact_for_integers() {
    check(
        "
        [2 ** 100, 0 ** 0, 2 ** -1, 4 ** 0.5] => [1267650600228229401496703205376, 1, 0.5, 2.0]
        [1 ** 10 ** 30, 0 ** 10 ** 30, (-1) ** (10 ** 30 + 1)] => [1, 0, -1]",
    );
}

#[test]
fn every_division_by_zero_is_an_error() {
    check(
        "
        6 / 0 => error(division by zero in 6 / 0)
        1.5 / 0.0 => error(division by zero in 1.5 / 0.0)
        6 % 0 => error(division by zero in 6 % 0)
        0 ** -1 => error(division by zero in 0 ** -1)
        10 ** 10000 / 0 => error(division by zero in a 4153-byte value / 0)",
    );
}

#[test]
fn eod_wins_and_then_the_leftmost_error() {
    check(
        "
        1 / 0 + eod => eod
        [1, 1 / 0, 2 / 0] => error(division by zero in 1 / 0)
        {a: 1 / 0, b: eod} => eod
        {a: 1 + 1, b: 2 / 0} => error(division by zero in 2 / 0)
        eod == eod => eod
        [iseod eod, iseod(1 / 0), iserror eod, iserror(1 / 0)] => [true, false, false, true]",
    );
}

#[test]
fn integers_and_floats_compare_exactly() {
    check(
        r#"
        [1 == 1.0, 2 ** 53 + 1 == 2.0 ** 53, 2 ** 53 + 1 > 2.0 ** 53] => [true, false, true]
        [9223372036854775807 < 2.0 ** 63, 2.0 ** 70 == 2 ** 70, 2 ** 70 < 2 ** 70 + 1] => [true, true, true]
        [10 ** 400 < float("inf"), -(10 ** 400) > float("-inf"), 10 ** 400 > 1e308] => [true, true, true]
        [sqrt(-1) == sqrt(-1), sqrt(-1) != 1, sqrt(-1) <= 1, 0.0 == -0.0] => [false, true, false, true]"#,
    );
}

#[test]
fn equality_is_deep_and_false_across_kinds() {
    check(
        r#"
        [1 == "1", true == 1, [1, [2]] == [1.0, [2.0]], [1] == [1, 2]] => [false, false, true, false]
        [{a: 1, b: 2} == {b: 2.0, a: 1}, {a: 1} == {b: 1}] => [true, false]"#,
    );
}

#[test]
fn strings_and_arrays_have_an_order() {
    check(
        r#"
        ["a" < "b", [1, 2] < [1, 3], [1] < [1, 0], 2 >= 2] => [true, true, true, true]
        sort([3, sqrt(-1), 1.5, 2 ** 64, -1]) => [-1, 1.5, 3, 18446744073709551616, NaN]
        sort([[2, "a"], [1, "b"], [1, "a"]]) => [[1, "a"], [1, "b"], [2, "a"]]
        [min(2, 1.5), max(1, 3, 2), min(["b", "a"]), max(1, sqrt(-1), 2)] => [1.5, 3, "a", NaN]
        [iserror sort([1, "a", 2]), iserror(true < false)] => [true, true]
        max([]) => error(`max` needs at least one element, but got none)"#,
    );
}

#[test]
fn rounding_gives_integers() {
    check(
        r#"
        [floor(-1.5), ceil(1.2), int(-1.9), floor(1e20)] => [-2, 2, -1, 100000000000000000000]
        [round(2.5), round(-2.5), round(0.49999999999999994), round(7)] => [3, -2, 0, 7]
        [int(" 007 "), int(true), float("1e3"), float(2)] => [7, 1, 1000.0, 2.0]
        round(sqrt(-1)) => error(`round` needs a finite number, but got a float (NaN))"#,
    );
}

#[test]
fn real_functions_take_any_number() {
    check("
        [sqrt(9), exp(0), log(1), log10(1000), sin(0), cos(0), tan(0)] => [3.0, 1.0, 0.0, 3.0, 0.0, 1.0, 0.0]
        [atan2(1, 0), abs(-2.5), log(0), round(log10(10 ** 400))] => [1.5707963267948966, 2.5, -inf, 400]");
}

#[test]
fn strings_count_characters() {
    check(
        r#"
        [length("añb"), "añb"[1], substr("añbc", 1, 3), substr("añb", 2), substr("a", 5, 9)] => [3, "ñ", "ñb", "b", ""]
        [split("a,,b", ","), split(" a  b "), split("añ", "")] => [["a", "", "b"], ["a", "b"], ["a", "ñ"]]
        [join([1, "a"], "-"), join([]), str(["a"]), str("a") + str(1.0)] => ["1-a", "", "[\"a\"]", "a1.0"]
        [lower("É"), upper("ß"), trim(" a "), contains("abc", "bc")] => ["é", "SS", "a", true]"#,
    );
}

#[test]
fn bytes_decode_as_utf8() {
    let text = |bytes: &[u8]| apply(Primitive::Text, &[Value::Bytes(bytes.into())]);
    assert_eq!(text("\u{feff}é".as_bytes()), "é".into());
    assert!(text(b"a\xff").to_string().contains("needs UTF-8"));
}

#[test]
fn arrays_and_records_are_read_and_folded() {
    check(
        r#"
        [[1] + [2], keys({b: 1, a: 2}), {"x y": 3}["x y"], length({a: 1})] => [[1, 2], ["b", "a"], 3, 1]
        [sum([]), sum([1, 2.5]), product([2, 3]), mean([1, 2])] => [0, 3.5, 6, 1.5]
        [put([1, 2], 1, "x"), put({a: 1, b: 2}, "a", 3), put({a: 1}, "c", [])] => [[1, "x"], {a: 3, b: 2}, {a: 1, c: []}]
        flatten([[1], [], [2, [3]]]) => [1, 2, [3]]
        flatten([[1], 2]) => error(`flatten` needs arrays, but got an integer (2))
        error("too " + "late") => error(too late)
        failure(error("why")) => {procedure: "", cause: "why", trace: ""}
        failure(1) => error(`failure` needs an error, but got an integer (1))
        put([1], 1, 0) => error(index 1 is out of range for an array of length 1)
        [contains([1, 2], 2.0), contains({a: 1}, "b")] => [true, false]"#,
    );
}

#[test]
fn a_cause_names_the_operator_and_the_values() {
    check(
        r#"
        "a" + 1 => error(`+` needs two numbers, two strings or two arrays, but got a string ("a") and an integer (1))
        not 1 => error(`not` needs a boolean, but got an integer (1))
        sum([1, "a"]) => error(`sum` needs numbers, but got a string ("a"))
        [1, 2][-1] => error(index -1 is out of range for an array of length 2)
        (1).x => error(cannot read the field "x" of an integer (1))
        {name: 1, amount: 2}.amuont => error(no field "amuont" in a record that has "name", "amount"; did you mean "amount"?)
        -str(10 ** 99) => error(`-` needs a number, but got a string ("100000000000000000000000000000000000000…))"#,
    );
}

#[test]
fn a_result_past_the_limits_is_refused() {
    check(
        "
        2 ** 10 ** 12 => error(`**` failed: the value is larger than the limit of 256 MiB)
        iserror(3 ** 10 ** 400) => true",
    );
    let refused = |primitive, operands: &[Value]| match apply(primitive, operands) {
        Value::Error(failure) => failure.cause.contains("256"),
        _ => false,
    };
    let mebibyte = Value::Str("x".repeat(1 << 20).into());
    let half = Value::array(vec![mebibyte.clone(); 129]).unwrap();
    assert!(refused(Primitive::Add, &[half.clone(), half.clone()]));
    assert!(refused(Primitive::Join, &[half, mebibyte]));
    let long = Value::Str("x".repeat(MAX_SIZE / 2 + 1).into());
    assert!(refused(Primitive::Add, &[long.clone(), long]));
    let deep = (0..MAX_DEPTH).fold(Value::Int(0), |inner, _| apply(Primitive::Array, &[inner]));
    assert!(refused(Primitive::Array, &[deep]));
}

#[test]
fn sorting_by_keys_is_stable() {
    check(
        r#"
        sort(["x", "y", "z"], [3, 1, 1.0]) => ["y", "z", "x"]
        sort([{a: 1}, null, 3], [["b", 1], ["a", 2], ["a", 1]]) => [3, null, {a: 1}]
        sort([], []) => []
        sort([1, 2], [1]) => error(`sort` needs one key for each element, but got arrays of length 2 and 1)
        sort([1], "a") => error(`sort` needs an array, and an array of keys, but got an array ([1]) and a string ("a"))
        iserror sort([1, 2], [1, "a"]) => true"#,
    );
}

#[test]
fn a_slice_ends_with_its_array() {
    check(
        r#"
        [slice([1, 2, 3], 1), slice([1, 2, 3], 0, 2), slice([1, 2, 3], 2, 9)] => [[2, 3], [1, 2], [3]]
        [slice([1, 2, 3], 1, 1), slice([1, 2, 3], 7), slice([], 0)] => [[], [], []]
        slice([1], -1) => error(`slice` needs positions with 0 <= from <= to, but got an integer (-1))
        slice([1], 1, 0) => error(`slice` needs positions with 0 <= from <= to, but got an integer (1) and an integer (0))
        slice("ab", 1) => error(`slice` needs an array and one or two integer positions, but got a string ("ab") and an integer (1))"#,
    );
}
