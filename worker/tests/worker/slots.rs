//! How slots share work, grow, end, and keep runs apart.

use std::fs;

use dmf_core::Value::Int;
use futures::executor::block_on;
use tokio_util::sync::CancellationToken;

use crate::script::*;

/// Gives out `[0, 0, forever, 0, 0]` until the slot reaches the slow call.
fn check_that_nothing_waits_for_a_slow_call(rig: &Rig, name: &str) {
    loop {
        let earlier = rig.handed_back().len();
        let assignment = rig.assign(name, each([0, 0, 600_000, 0, 0]));
        let demands = &assignment.demands;
        let back = eventually("a hand-back", || {
            Some(rig.handed_back().split_off(earlier)).filter(|back| !back.is_empty())
        });
        // On a busy machine an earlier call can be the slow one.
        if back.len() > 2 {
            continue;
        }
        assert_eq!(back, [demands[3].signature, demands[4].signature]);
        for quick in &demands[..2] {
            assert_eq!(returned(&eventually("a result", || rig.result(quick))), Int(0));
        }
        assert!(demands[2..].iter().all(|demand| rig.result(demand).is_none()));
        return;
    }
}

#[test]
fn nothing_waits_for_a_slow_built_in() {
    check_that_nothing_waits_for_a_slow_call(&Rig::new(), "sleep_ms");
}

#[test]
fn nothing_waits_for_a_python_call_that_holds_the_interpreter_lock() {
    let rig = Rig::python("import ctypes\ndef hold(n): return n and ctypes.PyDLL(None).sleep(n)");
    rig.call("hold", &[Int(0)]);
    check_that_nothing_waits_for_a_slow_call(&rig, "hold");
}

#[test]
fn a_long_row_of_middling_calls_is_not_hoarded() {
    let rig = Rig::new();
    let assignment = rig.assign("sleep_ms", each(vec![2; 100_000]));
    let last = eventually("a hand-back", || rig.handed_back().pop());
    assert_eq!(last, assignment.demands[99_999].signature);
}

#[test]
fn every_call_runs_exactly_once_however_often_its_batch_is_taken_back() {
    let rig = Rig::python(
        "
seen = []
def step(n):
    seen.append(n)
    if n % 1000 == 7: time.sleep(0.015 + n / 400_000)
    return n
def calls(): return sorted(seen) == list(range(10_000))",
    );
    let results = rig.settle(&rig.assign("step", each(0..10_000)));
    assert!(results.iter().map(returned).eq((0..10_000).map(Int)));
    assert_eq!(rig.call("calls", &[]), dmf_core::Value::Bool(true));
}

#[test]
fn a_pool_grows_and_shrinks() {
    let rig = Rig::python(
        "
def meet(i):
    open(f'{SCRATCH}/{i}', 'w').close()
    while len(os.listdir(SCRATCH)) < 3: time.sleep(0.01)
    return i",
    );
    rig.pool.grow(2);
    let results = rig.settle(&rig.assign("meet", each(0..3)));
    assert!(results.iter().map(returned).eq((0..3).map(Int)));
    rig.dismiss();
    eventually("a slot to end", || (rig.pool.slots() == 2).then_some(()));
}

#[test]
fn a_pool_has_ended_only_when_its_hosts_and_their_files_are_gone() {
    let rig = Rig::python(
        "
import threading
threading.Thread(target=time.sleep, args=[600]).start()
def me(): return f'{os.getpid()} {sys.path[0]}'",
    );
    let me = text(rig.call("me", &[]));
    let (id, folder) = me.split_once(' ').unwrap();
    assert!(is_running(id) && fs::exists(folder).unwrap());
    rig.dismiss();
    block_on(rig.pool.ended());
    assert!(!is_running(id) && !fs::exists(folder).unwrap());
}

#[test]
fn runs_keep_their_own_state_until_they_end() {
    let mut rig = Rig::python(
        "
log = open(f'{SCRATCH}/log', 'a')
count = 0
def bump():
    global count
    count += 1
    return count
def sign(): print(os.getpid(), file=log)",
    );
    let ends = [CancellationToken::new(), CancellationToken::new()];
    for (run, expected) in [(0, 1), (0, 2), (1, 1), (0, 3)] {
        (rig.run, rig.run_ended) = (run as u128, ends[run].clone());
        assert_eq!(rig.call("bump", &[]), Int(expected));
    }
    rig.call("sign", &[]);
    ends[0].cancel();
    // The note is only flushed if the host exits in good order.
    await_death(&rig.note("log"));
    (rig.run, rig.run_ended) = (1, ends[1].clone());
    assert_eq!(rig.call("bump", &[]), Int(2));
}
