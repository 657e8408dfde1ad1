//! Finds the files below a folder, and the files that match a pattern.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use glob::{MatchOptions, Pattern};

use super::error::in_file;

/// The files in a folder and its subfolders, in order of name, without those that are hidden.
pub fn below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders(folder)? {
        let visible = entries(&folder)?.into_iter().filter(|path| !is_hidden(path));
        files.extend(visible.filter(|path| path.is_file()));
    }
    files.sort();
    Ok(files)
}

pub fn has_wildcard(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '['])
}

/// The files that match, in order of name. It is an error if there are none.
pub fn matching(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern {
        let mut longer = Vec::new();
        for path in paths.iter().filter(|path| or_current(path).is_dir()) {
            longer.extend(matching_part(path, part.as_ref())?);
        }
        longer.sort();
        longer.dedup();
        paths = longer;
    }
    if pattern.ends_with("**") {
        return matching(&pattern.join("*"));
    }
    paths.retain(|path| path.is_file());
    if paths.is_empty() {
        return Err(io::Error::other("no file has this name or matches it as a pattern"));
    }
    Ok(paths)
}

/// The paths in `folder` that match one component of a pattern.
fn matching_part(folder: &Path, part: &Path) -> io::Result<Vec<PathBuf>> {
    let literal = folder.join(part);
    if !has_wildcard(part) || literal.exists() {
        return Ok(vec![literal]);
    } else if part == Path::new("**") {
        return folders(folder);
    }
    let pattern = Pattern::new(&part.to_string_lossy()).map_err(|error| {
        io::Error::other(format!("no file has this name, and it is no pattern: {}", error.msg))
    })?;
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = entries(folder)?;
    paths.retain(|path| {
        pattern.matches_with(&path.file_name().unwrap_or_default().to_string_lossy(), options)
    });
    Ok(paths)
}

/// A folder and all that are below it and not hidden. Links are followed last, and never to a
/// folder that is already listed or is above `top`, so that no folder comes twice.
fn folders(top: &Path) -> io::Result<Vec<PathBuf>> {
    let real_top = or_current(top).canonicalize()?;
    let mut seen: HashSet<PathBuf> = real_top.ancestors().skip(1).map(Path::to_owned).collect();
    let (mut found, mut waiting) = (Vec::new(), VecDeque::from([top.to_owned()]));
    while let Some(folder) = waiting.pop_front() {
        if !seen.insert(or_current(&folder).canonicalize().map_err(in_file(&folder))?) {
            continue;
        }
        let mut subfolders = entries(&folder)?;
        subfolders.retain(|path| !is_hidden(path) && path.is_dir());
        subfolders.sort();
        for subfolder in subfolders {
            if subfolder.is_symlink() {
                waiting.push_back(subfolder);
            } else {
                waiting.push_front(subfolder);
            }
        }
        found.push(folder);
    }
    Ok(found)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(or_current(folder)).map_err(in_file(or_current(folder)))?;
    entries.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// A relative pattern starts from the empty path, which the system does not know.
fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}
