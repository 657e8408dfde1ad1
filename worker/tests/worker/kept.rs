//! Large values that hosts keep from call to call.

use dmf_core::unit::BaseType;
use dmf_core::{Language, Value};

use crate::script::{INT, Rig, array, prototype, returned};

fn numbers() -> Value {
    array((0..4000).map(Value::Int))
}

fn record(name: &str, value: Value) -> Value {
    Value::record(vec![(name.into(), value)]).unwrap()
}

/// The results of three calls with one argument, of which `shared` is all or a part.
fn thrice(rig: &mut Rig, name: &str, shared: &Value, argument: &Value) -> [String; 3] {
    rig.shared = vec![shared.clone()];
    [(); 3].map(|()| rig.show(name, std::slice::from_ref(argument)))
}

#[test]
fn python_decodes_a_shared_value_once_for_procedures_that_cannot_change_it() {
    let mut rig = Rig::python(
        "
seen = []
def same(x):
    seen.append(x)
    return x is seen[0]
def look(table):
    seen.append(sys.modules['gipsy_kept'].copy)
    sys.modules['gipsy_kept'].copy = None
    return table['rows'][0][7] + len(table.get('rows')) + (7 in table['rows'][0])",
    );
    let text = Value::from(&*"x".repeat(20_000));
    assert_eq!(thrice(&mut rig, "same", &text, &text), ["true"; 3]);
    let table = record("rows", array([numbers()]));
    assert_eq!(thrice(&mut rig, "look", &table, &table), ["9"; 3]);
}

#[test]
fn no_python_call_sees_what_another_did_to_a_shared_value() {
    let changes = [
        "t[0][0] += 1",
        "t[0].insert(0, t[0][0] + 1)",
        "row = t[0]; row[0] += 1",
        "t[:][0][0] += 1",
        "t[slice(1)][0][0] += 1",
        "[bump(row) for row in t]",
        "bump(locals()['t'][0])",
        "(lambda: bump(t[0]))()",
        "heapq.heapreplace(t[0], t[0][0] + 5000); t[0][0] = 1",
        "t += [0]; t[0][0] = len(t) - 1",
    ];
    let mut source = String::from("import heapq\ndef bump(row): row[0] += 1\n");
    for (index, change) in changes.iter().enumerate() {
        source += &format!("def f{index}(t):\n    {change}\n    return t[0][0]\n");
    }
    source += "def wrapped(r):\n    return f0(r['t'])\ndef first(t):\n    return t[0][0]";
    let (mut rig, table) = (Rig::python(&source), array([numbers()]));
    for (index, change) in changes.iter().enumerate() {
        assert_eq!(thrice(&mut rig, &format!("f{index}"), &table, &table), ["1"; 3], "{change}");
        assert_eq!(thrice(&mut rig, "first", &table, &table), ["0"; 3], "{change}");
    }
    assert_eq!(thrice(&mut rig, "wrapped", &table, &record("t", table.clone())), ["1"; 3]);
}

#[test]
fn a_shared_object_stays_a_value() {
    let mut rig = Rig::python(
        "
class Box:
    def __init__(self): self.items = list(range(20000))
    def shrink(self): return self.items.pop()",
    );
    let object = rig.call("Box", &[]);
    assert_eq!(thrice(&mut rig, ".shrink()", &object, &object), ["19999"; 3]);
}

#[test]
fn no_java_call_sees_what_another_did_to_a_shared_value() {
    let source =
        "int ints(int[] all) { return ++all[0]; }\nint bytes(byte[] all) { return ++all[0]; }";
    let mut rig = Rig::of(Language::Java, source, &[]);
    for (name, value) in [("ints", numbers()), ("bytes", Value::Bytes([0; 20_000].into()))] {
        assert_eq!(thrice(&mut rig, name, &value, &value), ["1"; 3]);
    }
}

#[test]
fn no_c_call_sees_what_another_did_to_a_shared_string() {
    let source =
        "#include <string.h>\nint bump(char *text) { return ++text[0] + (int)strlen(text); }";
    let mut rig = Rig::of(Language::C, source, &[prototype(INT, "bump", &[BaseType::Text])]);
    // Its NUL is the first byte of a page.
    let text = Value::from(&*"a".repeat(1 << 16));
    assert_eq!(thrice(&mut rig, "bump", &text, &text), ["65634"; 3]);
}

#[test]
fn a_large_result_stays_in_python_for_the_next_call() {
    let rig = Rig::python(
        "
made = []
def make(letter):
    made.append(letter * 20_000)
    return made[-1]
def is_latest(text): return text is made[-1]
def stamp(text): return text + '!'",
    );
    let [a, b] = ["a", "b"].map(|letter| rig.call("make", &[letter.into()]));
    assert_eq!(
        [&b, &a].map(|it| rig.show("is_latest", std::slice::from_ref(it))),
        ["true", "false"]
    );

    // The first call of a batch replaces what the second was to be given.
    let stamped = rig.settle(&rig.assign("stamp", [&b, &b, &a].map(|it| vec![it.clone()])));
    let expected = ["b", "b", "a"].map(|letter| Value::from(&*(letter.repeat(20_000) + "!")));
    assert!(stamped.iter().map(returned).eq(expected));
}
