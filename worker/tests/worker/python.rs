//! What a Python user expects of a segment.

use dmf_core::Value::Int;

use crate::script::*;

#[test]
fn an_exception_carries_only_the_users_frames() {
    let rig = Rig::python(
        "
def check(n):
    return inner(n)
def inner(n):
    raise ValueError('no ones please\\nreally')
async def later(): sys.exit(3)
def unprintable(): raise OSError('\\ud800' + 'x' * 10**6)",
    );
    let raised = failure(rig.call("check", &[Int(1)]));
    assert_eq!(raised.cause, "ValueError: no ones please");
    let places: Vec<_> = raised.trace.lines().filter(|line| line.contains("File")).collect();
    assert_eq!(
        places,
        ["  File \"case.ipl\", line 12, in check", "  File \"case.ipl\", line 14, in inner"]
    );
    assert_says(&raised.trace, &["return inner(n)", "please\nreally"]);

    let exited = failure(rig.call("later", &[]));
    assert_eq!(exited.cause, "SystemExit: 3");
    assert_eq!(exited.trace.matches("File").count(), 1, "{}", exited.trace);
    assert_says(&failure(rig.call("check", &[])).cause, &["TypeError", "check() missing"]);
    let long = failure(rig.call("unprintable", &[]));
    assert!(long.cause.starts_with("OSError: \\ud800x") && long.trace.len() < 70_000);
}

#[test]
fn everything_printed_comes_back_with_its_own_call() {
    let rig = Rig::python(
        "
import ctypes, io, warnings
print('loading')
def talk():
    print('é', end=' ')
    print('err', file=sys.stderr)
    os.system('echo child')
    ctypes.CDLL(None).printf(b'native')
def rewrap():
    sys.stdout = io.TextIOWrapper(open(1, 'wb', closefd=False))
    print('buffered')
def warn(): warnings.warn('careful')
def quiet(): pass",
    );
    assert_eq!(rig.compute("talk", &[]).printed, "loading\né err\nchild\nnative");
    assert_eq!(rig.compute("quiet", &[]).printed, "");
    assert_eq!(rig.compute("rewrap", &[]).printed, "buffered\n");
    assert!(rig.compute("warn", &[]).printed.starts_with("case.ipl:21: UserWarning: careful"));
}

#[test]
fn a_flood_of_output_keeps_its_start_and_end() {
    let rig = Rig::python("def flood(): print('start' + 'x' * 5_000_000 + 'end')");
    let printed = rig.compute("flood", &[]).printed;
    assert!(printed.starts_with("startx") && printed.ends_with("xend\n"));
    assert_says(&printed, &["[4934473 bytes left out]"]);
    assert!(printed.len() < 66_000);
}

#[test]
fn standard_input_is_empty() {
    let rig = Rig::python("def ask(): return input()");
    assert_says(&failure(rig.call("ask", &[])).cause, &["EOFError"]);
}

#[test]
fn dataclasses_pickle_and_multiprocessing_work_and_a_main_block_does_not_run() {
    let rig = Rig::python(
        "
import dataclasses, multiprocessing, pickle
@dataclasses.dataclass
class Point:
    x: 'int'
def square(point): return Point(point.x ** 2)
def spread(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return [point.x for point in pool.map(square, [pickle.loads(pickle.dumps(Point(3)))])]
if __name__ == '__main__':
    raise SystemExit('ran as a script')",
    );
    for method in ["fork", "spawn"] {
        assert_eq!(rig.call("spread", &[method.into()]).to_string(), "[9]");
    }
}

#[test]
fn coroutines_run_on_one_lasting_loop() {
    let rig = Rig::python(
        "
import asyncio
loops = set()
async def count():
    await asyncio.sleep(0)
    loops.add(asyncio.get_running_loop())
    return len(loops)",
    );
    assert_eq!([rig.call("count", &[]), rig.call("count", &[])], [Int(1), Int(1)]);
}

#[test]
fn a_batch_gives_the_same_results_and_output_as_its_calls_alone() {
    let rig = Rig::python(
        "
def make(source): return eval(source)
def echo(x):
    print(repr(x))
    return 1 / 0 if x == 'raise' else x",
    );
    let sources = "0;-2**31 - 1;2**63;-2**70;-0.0;True;None;'é';b'\\0';[1, [], (2,)];{'a': ()};\
                   7;'long' * 99;8;{1};9;'raise';1.5;10";
    let values = sources.split(';').map(|source| vec![rig.call("make", &[source.into()])]);
    let calls: Vec<_> = values.collect();
    let alone = calls.iter().map(|arguments| rig.compute("echo", arguments));
    let summary =
        |computed: dmf_core::Computed| (returned(&computed).to_string(), computed.printed);
    let alone: Vec<_> = alone.map(summary).collect();
    let together = rig.settle(&rig.assign("echo", calls));
    assert_eq!(together.into_iter().map(summary).collect::<Vec<_>>(), alone);
}
