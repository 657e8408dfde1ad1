//! Gathers the Java files beside a program whose classes it names, directly or not.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::error::PackageError;
use super::files::{Files, GatheredFiles};

/// Any word in the source may be a class, which would be in the file `WORD.java`.
pub fn gather(folder: &Path, source: &str) -> Result<Files, PackageError> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let beside: BTreeSet<_> =
        entries.filter_map(|file| file.file_name().into_string().ok()).collect();
    GatheredFiles::closure(folder, source, |_, text| {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter));
        words.map(|word| format!("{word}.java")).filter(|file| beside.contains(file)).collect()
    })
}
