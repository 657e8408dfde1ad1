//! Has every Python in an observed host's process tree show what it looks for.
//!
//! Left alone, Python lists each folder of its search path, so any new file there would make
//! results stale.

use std::ffi::OsString;
use std::path::Path;
use std::{env, io};

use crate::package::unpack;

const FILES: [(&str, &[u8]); 2] = [
    ("sitecustomize.py", include_bytes!("sitecustomize.py")),
    ("gipsy_observed.py", include_bytes!("gipsy_observed.py")),
];

/// Writes the modules into a host's temporary folder, and returns the variables that lead to them.
pub fn environment_for_observing(folder: &Path) -> io::Result<Vec<(&'static str, OsString)>> {
    let modules = folder.join("python-site");
    unpack(&modules, FILES)?;
    let mut search_path = modules.into_os_string();
    if let Some(users) = env::var_os("PYTHONPATH").filter(|path| !path.is_empty()) {
        search_path.extend([":".into(), users]);
    }
    Ok(vec![("PYTHONPATH", search_path)])
}
