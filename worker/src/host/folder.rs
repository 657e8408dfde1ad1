//! The temporary folder that holds a host's own source, the user's files, and what both compile to.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::language::Support;
use crate::package::{Package, unpack};

/// The name of the file that holds a program's segments, less its ending.
const SEGMENTS: &str = "gipsy_program";

pub struct Folder {
    root: TempDir,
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

impl Folder {
    pub fn new(support: &dyn Support, package: &Package) -> io::Result<Self> {
        let private = PermissionsExt::from_mode(0o700);
        // The observer knows this folder by its real path.
        let temporary = std::env::temp_dir().canonicalize()?;
        let root = tempfile::Builder::new()
            .prefix("gipsy-host-")
            .permissions(private)
            .tempdir_in(temporary)?;
        let [host, code, built_host, built_code] =
            ["host", "code", "built-host", "built-code"].map(|name| root.path().join(name));
        unpack(&host, support.host_files().iter().map(|(name, text)| (*name, text.as_bytes())))?;
        package.unpack(&code)?;

        // A file keeps its name, by which its neighbours may import it.
        let stem =
            package.unit.file.as_ref().and_then(|file| Path::new(file).file_stem()?.to_str());
        let name = format!("{}.{}", stem.unwrap_or(SEGMENTS), support.extension());
        let text = [&package.source[..], support.epilogue(package).as_bytes()].concat();
        unpack(&code, [(&name[..], &text[..])])?;
        let (source, file_name) = (code.join(name), package.file_name().to_owned());
        Ok(Self { root, host, code, built_host, built_code, source, file_name })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// What the user's names for the other files in `code` start with: nothing, or a folder and `/`.
    pub fn users_folder(&self) -> &str {
        &self.file_name[..self.file_name.rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// Whether an error says that a file is not beside the user's code.
    pub fn misses_a_file(&self, cause: &str) -> bool {
        cause.contains("No such file") && cause.contains(&*self.code.to_string_lossy())
    }

    /// Rewrites a traceback, warning or compiler's message to name the user's files.
    pub fn translate(&self, text: String) -> String {
        if text.is_empty() || !text.contains(&*self.path().to_string_lossy()) {
            return text;
        }
        text.replace(&*self.source.to_string_lossy(), &self.file_name)
            .replace(&format!("{}/", self.code.display()), self.users_folder())
            .replace(&format!("{}/", self.host.display()), "")
    }
}
