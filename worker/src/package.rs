//! Packages: the source files that a worker needs to run one language's procedures.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{fs, io, iter};

use bytes::Bytes;
use dmf_core::{Language, codec};
use serde::{Deserialize, Serialize};

use crate::language::Support;

/// The first byte of a package.
const VERSION: u8 = 1;

/// Why code cannot be packaged or unpacked.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    /// A file or folder that the program imports from.
    #[error("cannot read {}: {error}", path.display())]
    Unreadable {
        /// Which.
        path: PathBuf,
        /// Why not.
        error: io::Error,
    },
    /// An imported file passes a limit.
    #[error("{} takes {what} past the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// What is limited.
        what: &'static str,
        /// The limit in bytes.
        limit: u64,
    },
    /// The bytes are not a package of this version.
    #[error("the program's code was packaged by another version of gipsy, or is damaged")]
    Foreign,
}

/// Files by their paths below the program's folder, with `/` between the parts.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Serialize, Deserialize)]
pub struct Package {
    /// What the user calls the program.
    pub file_name: String,
    /// The program's segments on their own lines, with every other line blank.
    pub source: String,
    /// What it uses from its folder.
    pub files: Files,
}

/// Makes the resource that [`dmf_core::Code::Hosted`] names, without running any of the code.
///
/// `segments` are all those of `language` in the file `file_name`, each with the number of its
/// first line, counted from 1. What they import from `folder` goes with them. The bytes depend on
/// neither `folder` nor any folder in `file_name`.
pub fn package(
    language: Language,
    file_name: &str,
    folder: &Path,
    segments: &[(u32, &str)],
) -> Result<Bytes, PackageError> {
    let source = lay_out(segments);
    // The parent of a bare file name is the empty path, which cannot be listed.
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let files = (Support::of(language).gather)(folder, &source)?;
    let file_name = file_name.rsplit_once('/').map_or(file_name, |(_, name)| name).to_owned();
    let body = codec::encode(&Package { file_name, source, files });
    Ok([&[VERSION], &body[..]].concat().into())
}

fn lay_out(segments: &[(u32, &str)]) -> String {
    let mut segments = segments.to_vec();
    segments.sort_unstable();
    let mut source = String::new();
    let mut next_line = 1;
    for (first_line, text) in segments {
        let blank = (first_line as usize).saturating_sub(next_line);
        source.extend(iter::repeat_n('\n', blank));
        source.extend(text.lines().flat_map(|line| [line, "\n"]));
        next_line += blank + text.lines().count();
    }
    source
}

impl Package {
    pub fn open(resource: &[u8]) -> Result<Self, PackageError> {
        let body = resource.strip_prefix(&[VERSION]).ok_or(PackageError::Foreign)?;
        let package: Self = codec::decode(body).map_err(|_| PackageError::Foreign)?;
        let mut parts = package.files.keys().flat_map(|path| Path::new(path).components());
        let contained = parts.all(|part| matches!(part, Component::Normal(_)));
        if contained { Ok(package) } else { Err(PackageError::Foreign) }
    }
}

/// Writes files below `folder`, making folders as needed.
pub fn unpack<'a>(
    folder: &Path,
    files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> io::Result<()> {
    files.into_iter().try_for_each(|(path, content)| {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, content)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_keep_their_line_numbers() {
        assert_eq!(lay_out(&[(6, "c"), (2, "a\r\nb\r\n")]), "\na\nb\n\n\nc\n");
    }

    #[test]
    fn another_version_and_a_path_that_leaves_the_folder_are_refused() {
        let opens = |version: u8, path: &str| {
            let files = Files::from([(path.to_owned(), Bytes::new())]);
            let package = Package { file_name: String::new(), source: String::new(), files };
            Package::open(&[&[version], &codec::encode(&package)[..]].concat()).is_ok()
        };
        assert!(opens(VERSION, "a/b.py"));
        assert!(!opens(VERSION + 1, "a/b.py"));
        assert!(!opens(VERSION, "../b.py") && !opens(VERSION, "/b.py"));
    }
}
