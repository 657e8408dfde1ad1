//! Finds the user's modules that Python imports from other folders, through `PYTHONPATH` or a
//! change to `sys.path`.
//!
//! Which folders those are shows only when the code runs, so this looks in every one that it may
//! mean. A module found in vain costs only some stored results when it is edited.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::imports::paths;
use super::modules;
use crate::package::{Files, InPlace};

/// A path may be built from `__file__` and its parents, or from an environment variable.
const BASES: [&str; 3] = [".", "..", "../.."];

pub fn modules_elsewhere(folder: &Path, source: &str, travelling: &Files) -> InPlace {
    let python_path = env::var_os("PYTHONPATH").unwrap_or_default();
    let mut roots: BTreeSet<PathBuf> = env::split_paths(&python_path).collect();
    let mut known: InPlace = travelling.clone().into_iter().collect();
    let mut found = InPlace::new();
    let mut sources: Vec<String> = known.iter().filter_map(text_of).collect();
    sources.push(source.into());
    loop {
        roots.extend(sources.iter().flat_map(|source| folders_in(folder, source)));
        roots.retain(|root| root.is_dir() && !holds_installed_packages(root));
        let before = found.len();
        for root in &roots {
            // What cannot be read is no code that the program runs.
            for file in modules::gather(root, &sources).unwrap_or_default() {
                if known.insert(file.clone()) {
                    sources.extend(text_of(&file));
                    found.insert(file);
                }
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

fn text_of((name, content): &(String, bytes::Bytes)) -> Option<String> {
    name.ends_with(".py").then(|| String::from_utf8_lossy(content).into_owned())
}

/// The folders that a source may add to the search path.
fn folders_in(folder: &Path, source: &str) -> Vec<PathBuf> {
    if !["sys.path", "addsitedir"].iter().any(|means| source.contains(means)) {
        return Vec::new();
    }
    let named: BTreeSet<PathBuf> = paths(source).into_iter().chain([".".into()]).collect();
    let variables =
        env::vars_os().filter(|(name, _)| name == "HOME" || named.contains(Path::new(name)));
    let bases = BASES.iter().flat_map(|base| [folder.join(base), base.into()]);
    let all = bases
        .chain(variables.map(|(_, value)| value.into()))
        .flat_map(|base| named.iter().map(move |path| base.join(path)));
    all.filter_map(|path| path.canonicalize().ok()).collect()
}

fn holds_installed_packages(root: &Path) -> bool {
    let mut entries = root.read_dir().into_iter().flatten().flatten();
    root.ends_with("dist-packages")
        || entries.any(|entry| entry.path().extension().is_some_and(|it| it == "dist-info"))
}
