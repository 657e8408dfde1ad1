//! Finds the scripts that shell functions source or run.

use std::fs;
use std::path::Path;

use crate::package::InPlace;

const ENDINGS: [&str; 11] = ["sh", "bash", "py", "R", "r", "pl", "rb", "js", "jl", "awk", "xsl"];

/// The scripts that `source` names by a relative path, and those that such shell scripts name.
pub fn named(folder: &Path, source: &str) -> InPlace {
    let (mut found, mut unread) = (InPlace::new(), vec![source.to_owned()]);
    while let Some(text) = unread.pop() {
        let in_path = |letter: char| letter.is_alphanumeric() || "._-/".contains(letter);
        for word in text.split(|letter| !in_path(letter)) {
            let ending = word.rsplit_once('.').map_or("", |(_, ending)| ending);
            // A slash in front is what is left of `"$(dirname "$0")"/`.
            let name = word.trim_start_matches('/');
            let places = [folder.join(name), name.into()];
            let scripts = places.iter().filter(|path| ENDINGS.contains(&ending) && path.is_file());
            for content in scripts.filter_map(|path| fs::read(path).ok()) {
                let text = String::from_utf8_lossy(&content).into_owned();
                if found.insert((name.into(), content.into())) && ending.ends_with("sh") {
                    unread.push(text);
                }
            }
        }
    }
    found
}
