//! The languages that have hosts. Each is one module that implements [`Support`].

mod c;
mod java;
mod python;
mod shell;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use dmf_core::unit::Prototype;
use dmf_core::{Language, Value};

pub use python::observing::environment_for_observing;

use crate::host::Folder;
use crate::package::{Files, Package, PackageError};

const SUPPORTED: [Language; 5] =
    [Language::Python, Language::Java, Language::C, Language::Cpp, Language::Shell];

pub fn support(language: Language) -> &'static dyn Support {
    match language {
        Language::Python => &python::Python,
        Language::Java => &java::Java,
        Language::C => &c::C,
        Language::Cpp => &c::CPP,
        Language::Shell => &shell::Shell,
    }
}

/// The languages whose procedures this machine can run.
pub fn languages() -> Vec<Language> {
    let can_run = |support: &dyn Support| {
        support.tool().find().is_ok_and(|tool| support.is_recent_enough(&tool))
    };
    SUPPORTED.into_iter().filter(|language| can_run(support(*language))).collect()
}

/// Where Bash is installed.
pub fn bash() -> Option<PathBuf> {
    shell::Shell.tool().find().ok()
}

/// A program and its arguments.
pub type Command = Vec<OsString>;

macro_rules! command {
    ($($word:expr),* $(,)?) => { vec![$(std::ffi::OsString::from(&$word)),*] };
}
use command;

/// All that packaging and hosting need to know about a language. The methods that make commands
/// are given the path of its [`Tool`].
pub trait Support: Sync {
    /// What a worker must have installed.
    fn tool(&self) -> Tool;

    /// Whether the host works with this version of the tool. Every start asks, so it must be quick.
    fn is_recent_enough(&self, _tool: &Path) -> bool {
        true
    }

    /// The ending of its source files.
    fn extension(&self) -> &'static str;

    /// The host's own source, by file name.
    fn host_files(&self) -> &'static [(&'static str, &'static str)];

    /// What starts the host.
    fn command(&self, tool: &Path, folder: &Folder) -> Command;

    /// Finds the files in a folder that this source uses.
    fn gather(&self, _folder: &Path, _source: &str) -> Result<Files, PackageError> {
        Ok(Files::new())
    }

    /// The folders, among those of the gathered files, whose data files travel too.
    fn packages(&self, _files: &Files) -> Vec<String> {
        Vec::new()
    }

    /// Text to follow the user's source.
    fn epilogue(&self, _: &Package) -> String {
        String::new()
    }

    /// What compiles the host into [`Folder::built_host`], and then the user's source into
    /// [`Folder::built_code`]. What each makes is cached.
    fn compilations(&self, _tool: &Path, _: &Folder) -> Option<[Command; 2]> {
        None
    }

    /// Whether the host can keep large values from call to call.
    fn keeps_values(&self) -> bool {
        true
    }

    /// The name under which the host finds a procedure that has a prototype.
    fn entry<'a>(&self, prototype: &'a Prototype) -> &'a str {
        &prototype.target
    }

    /// Why the argument at `index` cannot be passed, or else the form in which the host takes it.
    /// It already has the type that any prototype gives it.
    fn argument<'a>(
        &self,
        _index: usize,
        value: &'a Value,
        _: Option<&Prototype>,
    ) -> Result<Cow<'a, Value>, String> {
        Ok(Cow::Borrowed(value))
    }

    /// The value that the host's answer stands for, before any prototype is applied to it.
    fn result(&self, answer: Value, _: Option<&Prototype>) -> Value {
        answer
    }
}

/// An interpreter or compiler, and the environment variable that names another.
pub struct Tool {
    program: &'static str,
    variable: &'static str,
}

/// A language's tool is not installed.
#[derive(Debug, thiserror::Error)]
#[error("this worker cannot find {}: install it, or set {variable} to its path", program.display())]
pub struct NotInstalled {
    program: OsString,
    variable: &'static str,
}

impl Tool {
    pub fn find(&self) -> Result<PathBuf, NotInstalled> {
        let chosen = std::env::var_os(self.variable).filter(|program| !program.is_empty());
        let program = chosen.unwrap_or_else(|| self.program.into());
        which::which(&program).map_err(|_| NotInstalled { program, variable: self.variable })
    }
}
