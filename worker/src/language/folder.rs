//! The temporary folder that holds a host's own source, the user's files, and what both compile to.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::abandoned::{self, PREFIX};
use crate::package::{Package, unpack};

/// The name, without its extension, of the file that holds a program's segments.
const SEGMENTS: &str = "gipsy_program";

/// The source files of a host, each with its name.
pub type HostFiles = &'static [(&'static str, &'static str)];

pub struct HostFolder {
    root: TempDir,
    /// It drops after the folder is removed.
    _lock: File,
    /// The folder of the host's own source.
    pub host: PathBuf,
    /// The folder of the user's files.
    pub code: PathBuf,
    /// Where the host is compiled to.
    pub built_host: PathBuf,
    /// Where the user's files are compiled to.
    pub built_code: PathBuf,
    /// The file in `code` that holds the unit's source.
    pub source: PathBuf,
    /// What the user calls that file.
    pub file_name: String,
}

impl HostFolder {
    /// The unit's source goes in a file with the `extension`, and the `epilogue` after it.
    pub fn new(
        host_files: HostFiles,
        package: &Package,
        extension: &str,
        epilogue: &str,
    ) -> io::Result<Self> {
        let private = PermissionsExt::from_mode(0o700);
        // The observer knows this folder by its real path.
        let temporary = std::env::temp_dir().canonicalize()?;
        let root =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&temporary)?;
        let _lock = abandoned::lock(root.path())?;
        abandoned::remove_all_once(temporary);
        let [host, code, built_host, built_code] =
            ["host", "code", "built-host", "built-code"].map(|name| root.path().join(name));
        unpack(&host, host_files.iter().copied())?;
        package.unpack(&code)?;

        // A file keeps its name, by which its neighbours may import it.
        let stem =
            package.unit.file.as_ref().and_then(|file| Path::new(file).file_stem()?.to_str());
        let name = format!("{}.{extension}", stem.unwrap_or(SEGMENTS));
        let text = [&package.source[..], epilogue.as_bytes()].concat();
        unpack(&code, [(&name, text)])?;
        let (source, file_name) = (code.join(name), package.file_name().to_owned());
        Ok(Self { root, _lock, host, code, built_host, built_code, source, file_name })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// The folder of the user's file as the user wrote it, with a final `/`, or else nothing.
    pub fn users_folder(&self) -> &str {
        &self.file_name[..self.file_name.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// Whether an error says that a file is not beside the user's code.
    pub fn is_about_missing_file(&self, cause: &str) -> bool {
        cause.contains("No such file") && cause.contains(&*self.code.to_string_lossy())
    }

    /// Rewrites a traceback, warning or compiler's message to name the user's files.
    pub fn with_users_paths(&self, text: String) -> String {
        if text.is_empty() || !text.contains(&*self.path().to_string_lossy()) {
            return text;
        }
        text.replace(&*self.source.to_string_lossy(), &self.file_name)
            .replace(&format!("{}/", self.code.display()), self.users_folder())
            .replace(&format!("{}/", self.host.display()), "")
    }
}
