//! Makes every Python in an observed host's process tree show the observer which modules and
//! environment variables it looks for.
//!
//! Left alone, Python lists each folder of its search path, so any new file there would make
//! results stale.

use std::ffi::OsString;
use std::path::Path;
use std::{env, io};

use crate::language::support::embed;
use crate::package::unpack;

/// Writes the modules into a host's temporary folder, and returns the variables that lead to them.
pub fn environment_for_observing(folder: &Path) -> io::Result<Vec<(&'static str, OsString)>> {
    let modules = folder.join("python-site");
    unpack(&modules, embed!["sitecustomize.py", "gipsy_observed.py"].iter().copied())?;
    let mut search_path = modules.into_os_string();
    if let Some(users) = env::var_os("PYTHONPATH").filter(|path| !path.is_empty()) {
        search_path.extend([":".into(), users]);
    }
    Ok(vec![("PYTHONPATH", search_path)])
}
