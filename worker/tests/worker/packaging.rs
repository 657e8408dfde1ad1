//! What travels with a program.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::Path;

use bytes::Bytes;
use dmf_core::Language;
use dmf_core::Value::Int;
use gipsy_worker::package;

use crate::script::*;

const PROGRAM: &str = "
import helper  # import secret
def total():
    from shapes.round import circle
    from loose import used
    return helper.K + circle.K + used.K";

const FILES: &[(&str, &str)] = &[
    ("helper.py", "\u{feff}from deep import K\r\ndef fail():\r\n    1 / 0\r\n"),
    ("deep.py", "import helper\nK = 1"),
    ("shapes/__init__.py", ""),
    ("shapes/base.py", "K = 10"),
    ("shapes/round/__init__.py", ""),
    ("shapes/round/circle.py", "from ..base import K"),
    ("loose/used.py", "from .sibling import *"),
    ("loose/sibling.py", "K = 100"),
];

const BYSTANDERS: &[(&str, &str)] = &[
    ("secret.py", "PASSWORD = 1"),
    ("helper.csv", "1,2"),
    ("base.py", "K = 0"),
    ("loose/unused.py", ""),
    ("shapes/.env", "PASSWORD=1"),
    ("shapes/notes/draft.py", ""),
    ("shapes/__pycache__/base.cpython-311.pyc", ""),
];

fn packaged(folder: &Path) -> Bytes {
    let file_name = folder.join("case.ipl").display().to_string();
    package(Language::Python, &file_name, folder, &[(1, PROGRAM), (20, "fail = helper.fail")])
        .unwrap()
}

#[test]
fn imported_modules_travel_and_tracebacks_name_them() {
    let mut rig = Rig::new();
    rig.offer(packaged(folder_of(FILES).path()));
    assert_eq!(rig.call("total", &[]), Int(111));
    let trace = failure(rig.call("fail", &[])).trace;
    assert_says(&trace, &["File \"helper.py\", line 3, in fail", "1 / 0"]);
}

#[test]
fn the_bytes_depend_on_what_is_imported_and_on_nothing_else() {
    let plain = packaged(folder_of(FILES).path());
    let crowded = folder_of(&[FILES, BYSTANDERS].concat());
    symlink(".", crowded.path().join("shapes/loop")).unwrap();
    symlink("nowhere", crowded.path().join("shapes/dangling.py")).unwrap();
    assert_eq!(packaged(crowded.path()), plain);
    let edited = folder_of(&[FILES, &[("deep.py", "K = 2")]].concat());
    assert_ne!(packaged(edited.path()), plain);
}

#[test]
fn a_users_module_wins_over_one_of_the_same_name_that_the_host_uses() {
    let folder = folder_of(&[("textwrap.py", "def mine(): return 1")]);
    let segments = [(1, "from textwrap import mine")];
    let mut rig = Rig::new();
    rig.offer(package(Language::Python, "a.ipl", folder.path(), &segments).unwrap());
    assert_eq!(rig.call("mine", &[]), Int(1));
}

#[test]
fn an_oversized_module_is_refused_by_name() {
    let folder = folder_of(&[]);
    File::create(folder.path().join("big.py")).unwrap().set_len(17 << 20).unwrap();
    let refusal = package(Language::Python, "a.ipl", folder.path(), &[(1, "import big")]);
    assert_says(&refusal.unwrap_err().to_string(), &["big.py", "16 MiB"]);
}
