//! What travels with a program.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::path::Path;

use dmf_core::Language::Python;
use dmf_core::Unit;
use dmf_core::Value::Int;
use dmf_core::unit::{BaseType, Prototype};
use gipsy_worker::{Packaged, Sources, package};
use lucid_frontend::python_imports;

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
    ("shapes/__pycache__/base.cpython-311.pyc", ""),
];

fn packaged(folder: &Path) -> Packaged {
    python_package(folder, &[(1, PROGRAM), (20, "fail = helper.fail")])
}

#[test]
fn imported_modules_travel_and_tracebacks_name_them() {
    let mut rig = Rig::new();
    rig.offer(Python, packaged(folder_of(FILES).path()).resource);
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
    assert_ne!(packaged(edited.path()).digest, plain.digest);
}

#[test]
fn the_digest_follows_the_code_and_not_its_place() {
    let (folder, unit) = (folder_of(&[]), &Python.into());
    let digest = |program, segments: &[(u32, &str)], prototypes: &[Prototype]| {
        package(
            &Sources { unit, program, folder: folder.path(), segments, prototypes },
            python_imports,
        )
        .unwrap()
        .digest
    };
    let declared = |result, line| [Prototype { line, ..prototype(result, "f", &[]) }];
    let plain = digest("a.ipl", &[(3, "def f():\n  return 1\n")], &declared(INT, 1));
    assert_eq!(
        digest("b.ipl", &[(9, "\r\ndef f():\r\n  return 1\r\n\r\n")], &declared(INT, 5)),
        plain
    );
    assert_ne!(digest("a.ipl", &[(3, "def f():\n  return 2\n")], &declared(INT, 1)), plain);
    assert_ne!(
        digest("a.ipl", &[(3, "def f():\n  return 1\n")], &declared(BaseType::Double, 1)),
        plain
    );
}

#[test]
fn a_file_is_a_unit_that_imports_from_its_own_folder() {
    let model = "\u{feff}import helper\r\ndef fit(n):\r\n    return helper.K // n\r\n";
    let folder =
        folder_of(&[("lib/model.py", model), ("lib/helper.py", "K = 6"), ("helper.py", "")]);
    let unit = &Unit { language: Python, file: Some("lib/model.py".into()) };
    let renamed = Prototype { target: "fit".into(), ..prototype(INT, "estimate", &[INT]) };
    let rig = Rig::beside(unit, folder.path(), &[], &[renamed]);
    assert_eq!(rig.call("estimate", &[Int(2)]), Int(3));
    assert_says(
        &failure(rig.call("lib/model.py:fit", &[Int(0)])).trace,
        &["\"lib/model.py\", line 3"],
    );
}

#[test]
fn a_users_module_wins_over_one_of_the_same_name_that_the_host_uses() {
    let folder = folder_of(&[("textwrap.py", "def mine(): return 1")]);
    let segments = [(1, "from textwrap import mine")];
    let rig = Rig::beside(&Python.into(), folder.path(), &segments, &[]);
    assert_eq!(rig.call("mine", &[]), Int(1));
}

#[test]
fn an_oversized_module_is_refused_by_name() {
    let folder = folder_of(&[]);
    File::create(folder.path().join("big.py")).unwrap().set_len(17 << 20).unwrap();
    let refusal = package(
        &Sources {
            unit: &Python.into(),
            program: "a.ipl",
            folder: folder.path(),
            segments: &[(1, "import big")],
            prototypes: &[],
        },
        python_imports,
    );
    assert_says(&refusal.unwrap_err().to_string(), &["big.py", "16 MiB"]);
}
