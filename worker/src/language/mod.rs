//! The languages that have hosts. Each is one module that fills in a [`Support`].

mod python;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dmf_core::Language;

use crate::package::{Files, PackageError};

const SUPPORTED: [Language; 1] = [Language::Python];

/// The languages whose procedures this machine can run. It only searches for programs.
pub fn languages() -> Vec<Language> {
    SUPPORTED.into_iter().filter(|language| Support::of(*language).find().is_ok()).collect()
}

/// All that packaging and hosting need to know about a language.
pub struct Support {
    /// The program that runs the host, and the environment variable that names another.
    program: &'static str,
    variable: &'static str,
    /// The program's arguments, which the path of the first of `host_files` follows.
    pub options: &'static [&'static str],
    /// The host's own source, by file name.
    pub host_files: &'static [(&'static str, &'static str)],
    /// The file in which the host finds the program's segments.
    pub source_file: &'static str,
    /// Finds the files in a folder that this source uses.
    pub gather: fn(&Path, &str) -> Result<Files, PackageError>,
}

/// A language's program is not installed.
#[derive(Debug, thiserror::Error)]
#[error("this worker cannot find {}: install it, or set {variable} to its path", program.display())]
pub struct NotInstalled {
    program: OsString,
    variable: &'static str,
}

impl Support {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::Python => &python::SUPPORT,
        }
    }

    /// The path of the program that runs the host.
    pub fn find(&self) -> Result<PathBuf, NotInstalled> {
        let chosen = std::env::var_os(self.variable).filter(|program| !program.is_empty());
        let program = chosen.unwrap_or_else(|| self.program.into());
        which::which(&program).map_err(|_| NotInstalled { program, variable: self.variable })
    }
}
