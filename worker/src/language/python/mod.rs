//! Python, whose host is the `.py` files here.

pub mod observing;

use std::path::Path;

use super::folder::{HostFiles, HostFolder};
use super::support::{CommandLine, LanguageSupport, Tool, command, embed};

pub struct Python;

impl LanguageSupport for Python {
    fn tool(&self) -> Tool {
        Tool { program: "python3", variable: "GIPSY_PYTHON" }
    }

    fn extension(&self) -> &'static str {
        "py"
    }

    fn host_files(&self) -> HostFiles {
        embed![
            "gipsy_async.py",
            "gipsy_buffers.py",
            "gipsy_channel.py",
            "gipsy_copies.py",
            "gipsy_generators.py",
            "gipsy_host.py",
            "gipsy_kept.py",
            "gipsy_labels.py",
            "gipsy_mappings.py",
            "gipsy_natives.py",
            "gipsy_numpy.py",
            "gipsy_objects.py",
            "gipsy_pandas.py",
            "gipsy_pickle.py",
            "gipsy_process.py",
            "gipsy_random.py",
            "gipsy_split.py",
            "gipsy_unit.py",
            "gipsy_values.py"
        ]
    }

    fn command(&self, python: &Path, folder: &HostFolder) -> CommandLine {
        // Unbuffered, which also covers C's standard streams: output survives a crash.
        command![python, "-u", folder.host.join("gipsy_host.py")]
    }
}
