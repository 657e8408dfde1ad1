//! The data files that travel with a Python package.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use dmf_core::Language::Python;
use gipsy_worker::{PackageError, Packaged, Sources, package};
use lucid_frontend::python_imports;

use crate::script::*;

const LAB: &str = "
import pathlib, subprocess
HERE = pathlib.Path(__file__).parent
def files():
    found = (path.relative_to(HERE) for path in HERE.rglob('*') if path.is_file())
    return ' '.join(sorted(str(path) for path in found if path.suffix != '.pyc' or 'old' in path.name))
def run(): return subprocess.check_output([HERE / 'bin/tool'], text=True)";

const SEGMENTS: &[(u32, &str)] = &[(1, "from lab import *")];

fn try_package(folder: &Path) -> Result<Packaged, PackageError> {
    let unit = &Python.into();
    package(
        &Sources { unit, program: "a.ipl", folder, segments: SEGMENTS, prototypes: &[] },
        python_imports,
    )
}

#[test]
fn all_travels_but_hidden_files_caches_and_environments() {
    let folder = folder_of(&[
        ("lab/__init__.py", LAB),
        ("lab/rate.txt", "0.5"),
        ("lab/tables/deep/a.csv", ""),
        ("lab/bin/tool", "#!/bin/sh\nprintf ran"),
        ("lab/.env", ""),
        ("lab/tables/.git/config", ""),
        ("lab/__pycache__/old.pyc", ""),
        ("lab/env/pyvenv.cfg", ""),
        ("shared/b.csv", ""),
        ("outside.txt", ""),
    ]);
    let lab = folder.path().join("lab");
    fs::set_permissions(lab.join("bin/tool"), PermissionsExt::from_mode(0o755)).unwrap();
    for (target, link) in [("../shared", "linked"), ("..", "up"), ("nowhere", "broken")] {
        symlink(target, lab.join(link)).unwrap();
    }
    let rig = Rig::beside(&Python.into(), folder.path(), SEGMENTS, &[]);
    let expected = "__init__.py bin/tool linked/b.csv rate.txt tables/deep/a.csv";
    assert_eq!(text(rig.call("files", &[])), expected);
    assert_eq!(text(rig.call("run", &[])), "ran");
}

#[test]
fn data_is_no_part_of_the_digest() {
    let code = ("lab/__init__.py", LAB);
    let bare = try_package(folder_of(&[code]).path()).unwrap();
    let full = try_package(folder_of(&[code, ("lab/rate.txt", "1")]).path()).unwrap();
    assert_eq!(full.digest, bare.digest);
    assert_ne!(full.resource, bare.resource);
}

#[test]
fn too_much_data_is_refused_if_the_code_could_look_for_it() {
    let with_large_file = |code| {
        let folder = folder_of(&[("lab/__init__.py", code)]);
        File::create(folder.path().join("lab/huge.bin")).unwrap().set_len(1 << 36).unwrap();
        try_package(folder.path())
    };
    assert_says(&with_large_file(LAB).unwrap_err().to_string(), &["huge.bin", "128 MiB"]);
    assert!(with_large_file("def f(): return open('lab/huge.bin')").unwrap().resource.len() < 1000);

    let crowded = folder_of(&[("lab/__init__.py", LAB)]);
    (0..=10_000).for_each(|n| fs::write(crowded.path().join(format!("lab/{n}")), "").unwrap());
    assert_says(&try_package(crowded.path()).unwrap_err().to_string(), &["10000 data files"]);
}
