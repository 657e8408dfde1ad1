//! Python, whose host is the `.py` files here.

mod imports;
mod modules;
mod search_path;

use std::path::Path;

use super::{Command, Support, Tool, command};
use crate::host::Folder;
use crate::package::{Files, InPlace, PackageError};

pub struct Python;

/// The modules that a script imports, when it is run from where it is.
pub(super) fn imported_by(script: &Path, source: &str) -> InPlace {
    let folder = script.parent().unwrap_or(script);
    let beside = Python.gather(folder, source).unwrap_or_default();
    Python.in_place(folder, source, &beside).into_iter().chain(beside).collect()
}

impl Support for Python {
    fn tool(&self) -> Tool {
        Tool { program: "python3", variable: "GIPSY_PYTHON" }
    }

    fn extension(&self) -> &'static str {
        "py"
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("gipsy_host.py", include_str!("gipsy_host.py")),
            ("gipsy_kept.py", include_str!("gipsy_kept.py")),
            ("gipsy_objects.py", include_str!("gipsy_objects.py")),
            ("gipsy_values.py", include_str!("gipsy_values.py")),
        ]
    }

    fn gather(&self, folder: &Path, source: &str) -> Result<Files, PackageError> {
        modules::gather(folder, &[source.into()])
    }

    fn in_place(&self, folder: &Path, source: &str, travelling: &Files) -> InPlace {
        search_path::modules_elsewhere(folder, source, travelling)
    }

    fn command(&self, python: &Path, folder: &Folder) -> Command {
        // Unbuffered, which also covers C's standard streams: output survives a crash.
        command![python, "-u", folder.host.join("gipsy_host.py")]
    }
}
