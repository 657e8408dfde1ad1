//! Large arrays, which hosts map from memory files.

use std::slice::from_ref;

use dmf_core::value::memory_file;
use dmf_core::{ResourceId, Value, codec};

use crate::script::*;

const SOURCE: &str = "
import numpy as np, pandas as pd
N = 100_000
class Model:
    def __init__(self): self.weights = np.arange(N); self.alias = self.weights
def make(source): return eval(source)
def file_of(array):
    address = array.__array_interface__['data'][0]
    for line in open('/proc/self/maps'):
        start, end = (int(part, 16) for part in line.split()[0].split('-'))
        if start <= address < end: return int(line.split()[4]) if 'memfd:' in line else 0
def use(v, path):
    array = eval(path)
    seen = [file_of(array), int(array.view('i8').flat[7]), bool(array.flags.aligned)]
    array.flags.writeable = True
    array.view('i8').flat[7] += 1
    return seen
def run(v, source): return eval(source)
kept = []
";

/// Python for a value, and for an array in that value `v` whose element 7 is 7.
const HOLDERS: &[(&str, &str)] = &[
    ("np.arange(N)", "v"),
    ("np.arange(N).reshape(10, -1)", "v"),
    ("np.arange(N).view('M8[s]')[:]", "v"),
    ("{'a': [1, (2, np.arange(N))]}", "v['a'][1][1]"),
    ("Model()", "v.alias"),
    ("[Model()]", "v[0].weights"),
    ("pd.Series(np.arange(N))", "v.values"),
    ("pd.DataFrame({'a': np.arange(N), 'b': np.arange(N)})", "v['b'].values"),
];

fn sharing(value: &Value) -> Rig {
    let mut rig = Rig::python(SOURCE);
    rig.shared = vec![value.clone()];
    rig
}

#[test]
fn hosts_map_one_file_and_no_call_sees_anothers_writes() {
    let (maker, mut sharer) = (Rig::python(SOURCE), Rig::python(SOURCE));
    for (source, path) in HOLDERS {
        let value = maker.call("make", &[(*source).into()]);
        sharer.shared = vec![value.clone()];
        let arguments = [value, (*path).into()];
        let seen = [&maker, &maker, &sharer, &sharer, &sharer].map(|it| it.show("use", &arguments));
        let is_right = seen[0].ends_with(", 7, true]") && !seen[0].starts_with("[0,");
        assert!(is_right && seen.iter().all(|it| *it == seen[0]), "{source}: {seen:?}");
    }
}

#[test]
fn a_mapping_serves_the_next_call_only_if_it_was_neither_written_nor_kept() {
    let value = Rig::python(SOURCE).call("make", &["np.arange(N)".into()]);
    let changes = [
        "v.put(90_000, -1)",
        "kept.append(v[5:])",
        "kept.append(v.base)",
        "open('/dev/zero', 'rb', 0).readinto(v[90_000:90_001])",
        "v.put(90_000, -1) or 1 / 0",
    ];
    for change in changes {
        let rig = sharing(&value);
        let run = |source: &str| rig.show("run", &[value.clone(), source.into()]);
        let marks = [(); 10]
            .map(|()| run("int(v.sum()) and vars(v.base).setdefault('mark', time.time_ns())"));
        assert!(marks.iter().all(|mark| *mark == marks[0]), "{marks:?}");
        run(change);
        let read = "[np.frombuffer(it, 'u1').fill(9) for it in kept] and 0 or int(v[90_000])";
        assert_eq!(run(read), "90000", "{change}");
    }
}

#[test]
fn an_array_given_twice_is_two_copies() {
    let value = Rig::python(SOURCE).call("make", &["np.arange(N)".into()]);
    let arguments = [array([value.clone(), value.clone()]), "v[0].fill(0) or int(v[1][7])".into()];
    assert_eq!(sharing(&value).show("run", &arguments), "7");
}

#[test]
fn an_argument_is_returned_in_its_own_file_unless_it_has_changed() {
    let rig = Rig::python(SOURCE);
    let value = rig.call("make", &["np.arange(N)".into()]);
    let after = |source: &str| {
        let result = rig.call("run", &[value.clone(), source.into()]);
        rig.show("use", &[result, "v".into()])
    };
    let original = rig.show("use", &[value.clone(), "v".into()]);
    let file = original.split(',').next().unwrap();
    assert_eq!([after("v"), after("v[3:]")], [original.clone(), format!("{file}, 10, true]")]);
    let changed = after("v.put(7, 0) or v");
    assert!(!changed.starts_with(file) && changed.ends_with(", 0, true]"), "{changed}");
}

#[test]
fn a_row_of_a_matrix_is_mapped_from_within_its_file() {
    let rig = Rig::python(SOURCE);
    let Value::Array(rows) = rig.call("make", &["np.arange(3 * N).reshape(3, N)".into()]) else {
        panic!("not an array")
    };
    let seen = [0, 2].map(|row| rig.show("use", &[rows.at(row).unwrap().into_owned(), "v".into()]));
    assert_eq!(seen[0].replace(", 7,", ", 200007,"), seen[1]);
}

#[test]
fn an_object_is_the_same_whether_or_not_its_arrays_are_held_apart() {
    let rig = Rig::python(SOURCE);
    let split = rig.call("Model", &[]);
    let Value::Object(object) = &split else { panic!("not an object") };
    assert!(memory_file::locate(&object.state.arrays()[0].1).is_some());
    assert_eq!(rig.show("run", &[split.clone(), "v.alias is v.weights".into()]), "true");

    rig.call("make", &["setattr(sys.modules['gipsy_pickle'], 'LEAST_SHARED', 1e99)".into()]);
    let whole = rig.call("run", &[split.clone(), "v".into()]);
    assert!(matches!(&whole, Value::Object(object) if object.state.arrays().is_empty()));
    assert!(split == whole && ResourceId::of_value(&split) == ResourceId::of_value(&whole));
    assert!(codec::decode(&codec::encode(&split)) == Ok(whole));
}

#[test]
fn a_value_may_have_more_arrays_than_one_message_has_descriptors() {
    let rig = Rig::python(&format!("{SOURCE}def total(v): return int(sum(it[-1] for it in v))"));
    let value = rig.call("make", &["[np.full(33_000, n) for n in range(300)]".into()]);
    assert_eq!(rig.call("total", from_ref(&value)), Value::Int(299 * 150));
}
