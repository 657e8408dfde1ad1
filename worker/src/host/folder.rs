//! The temporary folder that holds a host's own source and the program's files.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::language::Support;
use crate::package::{Package, unpack};

const HOST: &str = "host";
const CODE: &str = "code";

pub struct Folder {
    root: TempDir,
    /// The file that starts the host.
    pub entry: PathBuf,
    /// The file that holds the program's segments.
    pub source: PathBuf,
    /// The path of each of the program's files here, and what the user calls it.
    names: Vec<(String, String)>,
}

impl Folder {
    pub fn new(support: &Support, package: &Package) -> io::Result<Self> {
        let private = PermissionsExt::from_mode(0o700);
        let root = tempfile::Builder::new().prefix("gipsy-host-").permissions(private).tempdir()?;
        let (host, code) = (root.path().join(HOST), root.path().join(CODE));
        unpack(&host, support.host_files.iter().map(|(name, text)| (*name, text.as_bytes())))?;
        unpack(&code, package.files.iter().map(|(path, content)| (&path[..], &content[..])))?;
        unpack(&code, [(support.source_file, package.source.as_bytes())])?;
        let names = (package.files.keys().map(|path| (&path[..], path)))
            .chain([(support.source_file, &package.file_name)])
            .map(|(path, name)| (code.join(path).display().to_string(), name.clone()))
            .collect();
        let (entry, source) = (host.join(support.host_files[0].0), code.join(support.source_file));
        Ok(Self { root, entry, source, names })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// Rewrites a traceback, warning or compiler's message to name the user's files.
    pub fn translate(&self, text: String) -> String {
        if text.is_empty() || !text.contains(&*self.path().to_string_lossy()) {
            return text;
        }
        self.names.iter().fold(text, |text, (path, name)| text.replace(path, name))
    }
}
