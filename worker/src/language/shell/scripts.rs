//! Finds the user's scripts and programs that shell functions source or run.
//!
//! Every word may be the end of a path, in any folder that another word names. A file found in vain
//! costs only some stored results when it is edited.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::language::python;
use crate::package::InPlace;

/// Other files count if they start as a script or a program does.
const ENDINGS: [&str; 12] =
    ["sh", "bash", "py", "R", "r", "pl", "rb", "js", "jl", "awk", "jq", "xsl"];

pub fn named(folder: &Path, source: &str) -> InPlace {
    let (mut found, mut unread) = (InPlace::new(), vec![source.to_owned()]);
    let (mut bases, mut seen) = (vec![folder.to_owned(), ".".into()], BTreeSet::new());
    while let Some(text) = unread.pop() {
        let paths = paths(&text);
        let inside = |bases: &[PathBuf]| -> BTreeSet<PathBuf> {
            let all = bases.iter().flat_map(|base| paths.iter().map(|path| base.join(path)));
            all.filter_map(|path| path.canonicalize().ok()).collect()
        };
        bases.extend(inside(&bases[..2]).into_iter().filter(|path| path.is_dir()));
        for script in inside(&bases).into_iter().filter(|path| is_code(path)) {
            let Some(Ok(content)) = seen.insert(script.clone()).then(|| fs::read(&script)) else {
                continue;
            };
            let text = String::from_utf8_lossy(&content).into_owned();
            let first_line = text.lines().next().filter(|line| line.starts_with("#!"));
            let name = script.file_name().unwrap_or_default().to_string_lossy();
            let is = |ending, program| {
                name.ends_with(ending) || first_line.is_some_and(|line| line.contains(program))
            };
            if is(".py", "python") {
                found.extend(python::imported_by(&script, &text));
            } else if is("sh", "sh") {
                unread.push(text);
            }
            found.insert((name.into(), content.into()));
        }
    }
    found
}

/// The words and quoted strings of a text, and all that follows each slash in them.
fn paths(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"._-/".contains(letter));
    let whole = words.chain(text.split(['"', '\'', '\n']));
    let with_ends =
        whole.flat_map(|path| path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path]));
    // The system's own folders and programs are installed packages.
    let is_system = |path: &str| {
        ["/bin", "/usr", "/proc", "/sys", "/dev"].iter().any(|it| path.starts_with(it))
    };
    with_ends.filter(|path| !path.trim_matches('/').is_empty() && !is_system(path)).collect()
}

fn is_code(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file()
        && (path.extension().is_some_and(|ending| ENDINGS.iter().any(|it| ending == *it))
            || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && matches!(&start, [b'#', b'!', ..] | b"\x7fELF"))
}
