//! What one call does to its host's process does not reach the next.

use dmf_core::Language::C;
use dmf_core::Value::Int;

use crate::script::*;

#[test]
fn a_python_call_starts_in_the_folder_that_loading_left() {
    let rig = Rig::python(
        "
import tempfile
os.chdir(SCRATCH)
def wander():
    was_home = os.path.samefile('.', SCRATCH)
    with tempfile.TemporaryDirectory() as folder: os.chdir(folder)
    return was_home",
    );
    assert_eq!([rig.show("wander", &[]), rig.show("wander", &[])], ["true", "true"]);
}

#[test]
fn a_call_returns_to_its_folder_without_using_the_folders_name() {
    let rig = Rig::python(
        "
home = os.path.join(SCRATCH, 'home')
os.mkdir(home)
os.chdir(home)
def leave(): os.rename(home, home + '2'); os.chdir('/')
def where(): return os.path.basename(os.getcwd())",
    );
    rig.call("leave", &[]);
    assert_eq!(rig.call("where", &[]), "home2".into());
}

#[test]
fn a_c_call_starts_in_the_folder_that_loading_left() {
    let source = r#"
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void load(void) { if (chdir("/dev")) _exit(1); }
int wander(void) { char here[99]; return !strcmp(getcwd(here, 99), "/dev") && !chdir("/"); }"#;
    let rig = Rig::of(C, source, &[prototype(INT, "wander", &[])]);
    assert_eq!([rig.call("wander", &[]), rig.call("wander", &[])], [Int(1), Int(1)]);
}

#[test]
fn a_forked_python_child_ends_where_it_leaves_the_users_code() {
    let rig = Rig::python(
        "
import atexit, ctypes
atexit.register(print, 'exit handler')
if os.fork(): os.wait()
def split(way):
    print('splitting', way)
    if (ctypes.PyDLL(None).fork() if way == 3 else os.fork()) == 0:
        if way == 1: raise ValueError('in the child')
        if way == 2: sys.exit(7)
        return -1
    return os.WEXITSTATUS(os.wait()[1])",
    );
    let results = rig.settle(&rig.assign("split", each(0..4)));
    assert!(results.iter().map(returned).eq([0, 1, 7, 0].map(Int)));
    let printed: String = results.iter().map(|computed| &*computed.printed).collect();
    assert_eq!(
        (printed.matches("splitting").count(), printed.contains("exit handler")),
        (4, false),
        "{printed}"
    );
    assert_says(&printed, &["ValueError: in the child"]);
}

#[test]
fn a_forked_c_child_ends_where_it_leaves_the_users_code() {
    let source = r#"
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void bye(void) { puts("exit handler"); }
__attribute__((constructor)) static void load(void) { atexit(bye); if (fork()) wait(NULL); }
int split(int n) { puts("call"); if (fork() == 0) return -1; wait(NULL); return n; }"#;
    let rig = Rig::of(C, source, &[prototype(INT, "split", &[INT])]);
    let results = rig.settle(&rig.assign("split", each(0..3)));
    assert!(results.iter().map(returned).eq((0..3).map(Int)));
    assert!(results.iter().all(|computed| computed.printed == "call\n"));
}

#[test]
fn coroutines_share_the_loop_of_the_top_level() {
    let rig = Rig::python(
        "
import asyncio, warnings
warnings.simplefilter('ignore')
LOOP, LOCK, QUEUE = asyncio.get_event_loop(), asyncio.Lock(), asyncio.Queue()
async def put(n):
    async with LOCK:
        await asyncio.sleep(0)
        await QUEUE.put(n)
def own_loop(): return asyncio.run(asyncio.sleep(0, 1))
class Client:
    async def total(self):
        got = await asyncio.gather(QUEUE.get(), QUEUE.get(), put(1), put(2))
        return [got[0] + got[1], asyncio.get_event_loop() is LOOP]",
    );
    let client = [rig.call("Client", &[])];
    for _ in 0..2 {
        assert_eq!(rig.call("own_loop", &[]), Int(1));
        assert_eq!(rig.show(".total()", &client), "[3, true]");
    }
}
