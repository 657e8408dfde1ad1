//! Python, whose host is the `.py` files here.

mod imports;
mod modules;
pub mod observing;

use std::path::Path;

use super::{Command, Support, Tool, command};
use crate::host::Folder;
use crate::package::{Files, PackageError};

pub struct Python;

impl Support for Python {
    fn tool(&self) -> Tool {
        Tool { program: "python3", variable: "GIPSY_PYTHON" }
    }

    fn extension(&self) -> &'static str {
        "py"
    }

    fn host_files(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("gipsy_async.py", include_str!("gipsy_async.py")),
            ("gipsy_copies.py", include_str!("gipsy_copies.py")),
            ("gipsy_generators.py", include_str!("gipsy_generators.py")),
            ("gipsy_host.py", include_str!("gipsy_host.py")),
            ("gipsy_kept.py", include_str!("gipsy_kept.py")),
            ("gipsy_labels.py", include_str!("gipsy_labels.py")),
            ("gipsy_natives.py", include_str!("gipsy_natives.py")),
            ("gipsy_numpy.py", include_str!("gipsy_numpy.py")),
            ("gipsy_objects.py", include_str!("gipsy_objects.py")),
            ("gipsy_pandas.py", include_str!("gipsy_pandas.py")),
            ("gipsy_pickle.py", include_str!("gipsy_pickle.py")),
            ("gipsy_process.py", include_str!("gipsy_process.py")),
            ("gipsy_random.py", include_str!("gipsy_random.py")),
            ("gipsy_values.py", include_str!("gipsy_values.py")),
        ]
    }

    fn gather(&self, folder: &Path, source: &str) -> Result<Files, PackageError> {
        modules::gather(folder, source)
    }

    fn packages(&self, files: &Files) -> Vec<String> {
        modules::packages(files)
    }

    fn command(&self, python: &Path, folder: &Folder) -> Command {
        // Unbuffered, which also covers C's standard streams: output survives a crash.
        command![python, "-u", folder.host.join("gipsy_host.py")]
    }
}
