//! Python's own types, on their way from one procedure to another.
//! `scripts/test` puts a Python with NumPy and pandas first on the path.

use std::slice::from_ref;
use std::sync::Arc;

use dmf_core::value::Object;
use dmf_core::{ResourceId, Value, codec};

use crate::script::*;

const SOURCE: &str = include_str!("natives.py");

/// Python, and how Lucid prints its value.
const SAMPLES: &[(&str, &str)] = &[
    ("None", "null"),
    ("(1, [(), None])", "[1, [[], null]]"),
    ("Point(1, (2,))", "[1, [2]]"),
    ("namedtuple('Local', 'a b')(1, 2)", "[1, 2]"),
    ("{10, 9, 'b', 'a', (1, 2), frozenset([3])}", r#"[9, 10, "a", "b", [1, 2], [3]]"#),
    ("bytearray(b'a')", r#"b"a""#),
    ("{2: 'a', -1: ()}", r#"{"2": "a", "-1": []}"#),
    ("{(1, 2): 0, None: 1, 1: 2, '1': 3}", r#"{"[1, 2]": 0, null: 1, "(1)": 2, "1": 3}"#),
    (
        "[Counter('aab'), OrderedDict(a=1), defaultdict(list, a=[])]",
        "[{a: 2, b: 1}, {a: 1}, {a: []}]",
    ),
    (
        "[deque([1], 5), range(2), Level.LOW, Name('x'), Colour.RED]",
        r#"[[1], [0, 1], 1, "x", Colour.RED]"#,
    ),
    ("[2j, complex(-0.0, 1.5), np.complex64(1 + 2j)]", "[2j, -0+1.5j, 1+2j]"),
    (
        "['a'] * 15 + ['']",
        r#"["a", "a", "a", "a", "a", "a", "a", "a", "a", "a", "a", "a", "a", "a", "a", ""]"#,
    ),
    (
        "[date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), time(5, 6)]",
        "[2024-01-02, 2024-01-02T03:04:00, 05:06:00]",
    ),
    ("[timedelta(1, 3660.5), timedelta(0), -timedelta(2)]", "[P1DT1H1M0.5S, PT0S, -P2D]"),
    (
        "[Decimal('1.10'), Decimal('1E-7'), Fraction(1, 3), Path('a/b')]",
        "[1.10, 0.0000001, 1/3, a/b]",
    ),
    ("UUID(int=1)", "00000000-0000-0000-0000-000000000001"),
    ("np.arange(4, dtype='i1').reshape(2, 2).T - 1", "[[-1, 1], [0, 2]]"),
    ("np.array([2**64 - 1], 'u8')", "[18446744073709551615]"),
    ("np.array([-1.5, 2**-24, np.inf], 'f2')", "[-1.5, 5.960464477539063e-8, inf]"),
    ("[np.zeros((0, 3), 'f4'), np.zeros((2, 0), bool), np.array(5, 'i2')]", "[[], [[], []], 5]"),
    (
        "[np.float32(.5), np.True_, np.uint64(2**63), np.str_('a')]",
        r#"[0.5, true, 9223372036854775808, "a"]"#,
    ),
    ("[np.array([1], '>i4'), np.matrix([[1, 2]]), measured()]", "[[1], [[1, 2]], [0.0]]"),
    ("[np.ma.masked_equal([[1, 2]], 1), np.ma.masked]", "[[[null, 2]], null]"),
    (
        "[np.array(['a', 'bc']), np.array([1j]), np.array([(), None], object)]",
        r#"[["a", "bc"], [1j], [[], null]]"#,
    ),
    ("np.array([(1, 2.5)], 'i4,f8')", "[[1, 2.5]]"),
    (
        "[np.array(['2024-01-02', 'NaT'], 'M8[D]'), np.datetime64(1, 'ns')]",
        "[[2024-01-02, null], 1970-01-01T00:00:00.000000001]",
    ),
    ("[np.array([90], 'm8[s]'), np.timedelta64(-1, 'ms')]", "[[PT1M30S], -PT0.001S]"),
    (
        "[pd.NA, pd.NaT, pd.Timedelta('1ns'), pd.Period('2024-01')]",
        "[null, null, PT0.000000001S, 2024-01]",
    ),
    ("pd.Timestamp('2024-01-02', tz='Europe/Oslo')", "2024-01-02T00:00:00+01:00"),
    ("pd.DataFrame({'a': [1, 2], 'b': ['x', None]})[::-1]", r#"[{a: 2, b: null}, {a: 1, b: "x"}]"#),
    (
        "pd.DataFrame([[1, 2.5]], index=['r'], columns=['a', 'a'])",
        r#"[{index: "r", a: 1, "a.2": 2.5}]"#,
    ),
    (
        "[pd.DataFrame(), pd.DataFrame({'a': []}), pd.Series([1, None], dtype='Int8')]",
        "[[], [], [1, null]]",
    ),
    ("pd.Series(['a', 'a'], dtype='category', name='k').value_counts()", "{a: 2}"),
    (
        "[pd.Series({'x': 1.5, 'y': np.nan}), pd.Series({2: 'a', 3: None}).rename_axis('k')]",
        r#"[{x: 1.5, y: NaN}, {"2": "a", "3": null}]"#,
    ),
    ("pd.Series([1, 2], ['a', 'a'])", r#"[{index: "a", value: 1}, {index: "a", value: 2}]"#),
    ("pd.DataFrame({'a': pd.array([1], 'Int8')}).dtypes", "{a: Int8}"),
    (
        "pd.Series(pd.to_datetime([0, 1, 2 * 10**16], utc=True).tz_convert('Europe/Oslo'))",
        "[1970-01-01T01:00:00+01:00, 1970-01-01T01:00:00.000000001+01:00, 1970-08-20T12:33:20+01:00]",
    ),
    (
        "[np.timedelta64(3, 'M'), np.array([-2], 'm8[Y]'), np.timedelta64(3, '10s')]",
        "[P3M, [-P2Y], PT30S]",
    ),
    ("[Access.READ | Access.WRITE, Access(0)]", "[Access.READ|WRITE, Access(0)]"),
    (
        "[Outcome(1, 2), np.float32(1), np.float32(2), np.True_, np.False_]",
        "[[1, 3], 1.0, 2.0, true, false]",
    ),
    (
        "pd.DataFrame({'a': [1], 'b': ['x'], 0: [(1,)]}).set_index(['a', 'b'])",
        r#"[{a: 1, b: "x", "0": [1]}]"#,
    ),
    (
        "pd.Series(pd.to_datetime(['2024-01-02 00:00:00.5', None]))",
        "[2024-01-02T00:00:00.500000, null]",
    ),
    (
        "pd.DataFrame({'d': pd.to_timedelta(['1h'])}, pd.date_range('2024', periods=1, tz='UTC'))",
        "[{index: 2024-01-01T00:00:00+00:00, d: PT1H}]",
    ),
    ("pd.DataFrame({'k': [0], 'v': [2]}).groupby('k').agg(['max'])", r#"[{k: 0, "v.max": 2}]"#),
    ("[pd.Index(['a']), pd.Categorical(['b'])]", r#"[["a"], ["b"]]"#),
    (
        "Box([(1,), np.ones(1), Counter('a'), {2}, None])",
        "Box{item: [[1], [1.0], {a: 1}, [2], null]}",
    ),
];

fn make(rig: &Rig, code: &str) -> Value {
    rig.call("make", &[code.into()])
}

#[test]
fn another_host_receives_what_one_returned() {
    let [sender, receiver] = [(); 2].map(|()| Rig::python(SOURCE));
    for &(code, shown) in SAMPLES {
        let value = make(&sender, code);
        assert_eq!(value.to_string(), shown, "{code}");
        let sent: Value = codec::decode(&codec::encode(&value)).unwrap();
        assert_eq!(receiver.show("is_intact", &[sent.clone(), code.into()]), "true", "{code}");
        // Equal values are the same argument, wherever they were made and however far they went.
        for again in [make(&receiver, code), receiver.call("same", &[sent])] {
            assert_eq!(ResourceId::of_value(&again), ResourceId::of_value(&value), "{code}");
        }
    }
}

#[test]
fn values_that_differ_only_in_type_are_different_arguments() {
    let rig = Rig::python(SOURCE);
    let codes = [
        "[1, 2]",
        "(1, 2)",
        "{1, 2}",
        "Point(1, 2)",
        "np.array([1, 2])",
        "np.uint64([1, 2])",
        "np.array([[1, 2]])",
        "pd.Series([1, 2])",
        "[np.int8(1), 2]",
    ];
    let ids = codes.map(|code| ResourceId::of_value(&make(&rig, code)));
    assert_eq!(std::collections::BTreeSet::from(ids).len(), codes.len());
}

#[test]
fn the_elements_of_compact_arrays_reach_python_too() {
    let rig = Rig::python(SOURCE);
    for (whole, first) in [
        ("np.ones((2, 3), 'f4')", "np.ones(3, 'f4')"),
        ("np.array(['2024-01'], 'M8[M]')", "np.datetime64('2024-01')"),
        ("pd.Series([pd.Timestamp(1)])", "pd.Timestamp(1)"),
        ("pd.Series([pd.Timedelta(-5)])", "pd.Timedelta(-5)"),
    ] {
        let Value::Array(items) = make(&rig, whole).view().clone() else { panic!("{whole}") };
        let element = items.at(0).unwrap().into_owned();
        assert_eq!(element, make(&rig, first));
        assert_eq!(rig.show("is_intact", &[element, first.into()]), "true", "{whole}");
    }
}

#[test]
fn a_row_is_an_array_of_the_same_kind() {
    let rig = Rig::python(SOURCE);
    for code in [
        "np.eye(2) * 1j",
        "np.array([[['a', 'bc']]])",
        "np.array([['2024-01', 'NaT']], 'M8[M]')",
        "np.array([[(), None]], object)",
        "np.zeros((2, 2), 'i4,f8')",
        "np.ma.masked_equal([[1, 2]], 1)",
        "np.ma.array([[1, 2]], mask=[[0, 0]])",
        "np.eye(2).view(Measured)",
    ] {
        let Value::Array(rows) = make(&rig, code).view().clone() else { panic!("{code}") };
        let asked = [rows.at(0).unwrap().into_owned(), format!("({code})[0]").as_str().into()];
        assert_eq!(rig.show("is_intact", &asked), "true", "{code}");
    }
}

#[test]
fn a_subclass_keeps_its_attributes_and_works_where_its_class_is_missing() {
    let (rig, other) = (Rig::python(SOURCE), Rig::python("def apply(x, code): return eval(code)"));
    for (code, asked, shown) in [
        ("Outcome(1, 2)", "x.high, x.library.__name__", r#"[3, "sys"]"#),
        ("Name('a')", "x.upper()", r#""A""#),
        ("Level.HIGH", "x + 1", "3"),
        ("measured()", "x + 1, x.unit", r#"[[1.0], "kg"]"#),
        ("defaultdict(lambda: 0, {1: 2})", "x[1]", "2"),
    ] {
        for receiver in [&rig, &other] {
            assert_eq!(receiver.show("apply", &[make(&rig, code), asked.into()]), shown, "{code}");
        }
    }
}

#[test]
fn an_object_refers_to_a_global_generator_and_does_not_copy_it() {
    let rig = Rig::python(SOURCE);
    for code in ["np.random.mtrand._rand.random", "__import__('random').random"] {
        let asked = [make(&rig, &format!("Box({code})")), "x.item()".into()];
        assert_ne!(rig.show("apply", &asked), rig.show("apply", &asked), "{code}");
    }
}

#[test]
fn a_numeric_array_counts_as_its_bytes() {
    let rig = Rig::python(SOURCE);
    assert_eq!(make(&rig, "np.zeros((1000, 100), 'u1')").size(), 100_008);
    assert!(make(&rig, "pd.DataFrame(np.zeros((10000, 2)))").size() < 162_000);
    assert_says(&make(&rig, "np.broadcast_to(0, 10**10)").to_string(), &["error(", "256 MiB"]);
    assert_says(&make(&rig, "np.zeros((10**12, 0))").to_string(), &["error(", "256 MiB"]);
}

#[test]
fn equal_objects_that_hold_arrays_are_equal() {
    let rig = Rig::python(SOURCE);
    let boxed = |code: &str| make(&rig, &format!("Box([np.ones(1), {code}])"));
    for code in [
        "np.asfortranarray(np.ones((20, 20)))",
        "np.ones((40, 20))[::2]",
        "np.broadcast_to(1.0, (20, 20))",
        "pickle.loads(pickle.dumps(np.ones((20, 20))))",
    ] {
        assert_eq!(boxed(code), boxed("np.ones((20, 20))"), "{code}");
    }
    for code in [
        "pd.DataFrame({'a': [1], 'b': ['x']}).assign(c=2)",
        "pd.DataFrame([[1, 'x', 2]], columns=list('abc'))",
        "pd.concat([pd.DataFrame({'a': [1], 'b': ['x']}), pd.DataFrame({'c': [2]})], axis=1)",
    ] {
        assert_eq!(boxed(code), boxed("pd.DataFrame({'a': [1], 'b': ['x'], 'c': [2]})"), "{code}");
        let code = format!("Box({code})");
        assert_eq!(rig.show("is_intact", &[make(&rig, &code), code.as_str().into()]), "true");
    }
    let twins = make(&rig, "Box([np.zeros(1000), np.zeros(1000)])");
    assert_eq!(rig.show("share_memory", &[twins]), "false");
}

#[test]
fn a_subclass_that_cannot_be_pickled_counts_as_its_base_and_one_with_a_cycle_is_an_object() {
    let rig = Rig::python(SOURCE);
    assert_eq!(make(&rig, "defaultdict(lambda: 0, a=1)"), make(&rig, "{'a': 1}"));
    assert_eq!(rig.show("is_cyclic", &[make(&rig, "cyclic()")]), "true");
}

#[test]
fn no_call_sees_what_another_wrote_to_a_shared_value() {
    let mut rig = Rig::python(SOURCE);
    for (code, change) in [
        ("np.zeros(100_000)", "x.__iadd__(1)[0]"),
        ("np.zeros(5000)", "x.__iadd__(1)[0]"),
        ("{'a': (np.zeros((300, 300)), 1)}", "x['a'][0][5].__iadd__(1)[0]"),
        ("[(n, [n]) for n in range(5000)]", "x[0][1].append(0) or len(x[0][1]) - 1.0"),
        ("set(range(5000))", "x.remove(1) or 1.0"),
        ("defaultdict(int, dict.fromkeys(range(5000), 0))", "x[-len(x)] + len(x) - 5000.0"),
        ("pd.DataFrame({'a': np.zeros(5000)})", "x.__iadd__(1).a[0]"),
    ] {
        rig.shared = vec![make(&rig, code)];
        for _ in 0..3 {
            assert_eq!(rig.show("apply", &[rig.shared[0].clone(), change.into()]), "1.0", "{code}");
        }
    }
}

#[test]
fn a_pickle_that_does_not_load_names_both_versions_of_python() {
    let rig = Rig::python(SOURCE);
    let ours = text(make(&rig, "'Python %d.%d' % sys.version_info[:2]"));
    let written_by = |writer| {
        let (label, home, state) = ("New".into(), "python".into(), (*b"Pcfuture\nNew\n.").into());
        Value::from(Object { label, home, state, writer, fields: Arc::default() })
    };
    let newer = written_by(Some([3, 99]));
    assert_says(&rig.cause("same", from_ref(&newer)), &[&ours, "Python 3.99", "future"]);
    assert_eq!(newer, written_by(None));
    assert_eq!(ResourceId::of_value(&newer), ResourceId::of_value(&written_by(None)));
}
