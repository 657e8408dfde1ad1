//! Decides which changes to the environment make a result stale.
//!
//! The kernel does not see a process read a variable. So a variable counts if it chooses code, if
//! the Python host reported reading it, or if its name is written in code that the call used.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs};

use serde::{Deserialize, Serialize};

/// The variables that decide which code is loaded. They always count. A final `*` is a wildcard.
const CHOOSE_CODE: &[&str] = &[
    "PATH",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "BASH_ENV",
    "BASH_FUNC_*",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
    "PYTHONNOUSERSITE",
    "PYTHONOPTIMIZE",
    "PYTHONHASHSEED",
    "CLASSPATH",
    "JAVA_TOOL_OPTIONS",
    "JDK_JAVA_OPTIONS",
    "_JAVA_OPTIONS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
];
/// These describe a login, a terminal or a job, and many libraries mention them. They count only
/// if the program's own code names them or Python reads them.
const DESCRIBE_SESSION: &[&str] = &[
    "SHLVL",
    "OLDPWD",
    "HOSTNAME",
    "MAIL",
    "TERM*",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "LS_COLORS",
    "PS1",
    "HIST*",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "WINDOWID",
    "XAUTHORITY",
    "DBUS_*",
    "SSH_*",
    "TMUX*",
    "STY",
    "XDG_SESSION_*",
    "XDG_RUNTIME_DIR",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_EXEC_PID",
    "SLURM*",
    "PBS_*",
    "LSB_*",
    "SGE_*",
    "GIPSY_*",
];
/// These never count: they say where scratch files or demands go, or are observed in another way.
const NEVER_COUNT: &[&str] = &["_", "PWD", "TMPDIR", "TEMP", "TMP", "GIPSY_KEY", "GIPSY_TRANSPORT"];
/// A larger file is not searched for names.
const LARGEST_SEARCHED: u64 = 32 << 20;

fn is_among(patterns: &[&str], name: &OsStr) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.as_bytes().starts_with(start.as_bytes()),
        None => name == *pattern,
    })
}

/// The names of an environment, each with a hash of its value. The hash is too short to give away
/// a password.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variables(BTreeMap<OsString, [u8; 3]>);

impl Variables {
    pub fn of(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let counted = variables.into_iter().filter(|(name, _)| !is_among(NEVER_COUNT, name));
        let hashed = counted.map(|(name, value)| {
            let [first, second, third, ..] = *blake3::hash(value.as_bytes()).as_bytes();
            (name, [first, second, third])
        });
        Self(hashed.collect())
    }

    pub fn of_this_process() -> Self {
        Self::of(env::vars_os())
    }

    /// The variables of this process that choose code, with their values.
    pub fn choosing_code() -> BTreeMap<OsString, OsString> {
        env::vars_os().filter(|(name, _)| is_among(CHOOSE_CODE, name)).collect()
    }

    /// The names that have been set, unset or changed since.
    pub fn changed(&self, now: &Self) -> ChangedVariables {
        let names = self.0.keys().chain(now.0.keys());
        ChangedVariables(
            names.filter(|name| self.0.get(*name) != now.0.get(*name)).cloned().collect(),
        )
    }
}

/// The variables that differ from those that a host had. Each method looks for one that counts in
/// its own way, and returns a message about it.
#[derive(Clone, Default)]
pub struct ChangedVariables(BTreeSet<OsString>);

impl ChangedVariables {
    pub fn choosing_code(&self) -> Option<String> {
        self.0.iter().find(|name| is_among(CHOOSE_CODE, name)).map(described)
    }

    pub fn named(&self, name: &OsStr) -> Option<String> {
        self.0.get(name).map(described)
    }

    pub fn in_own_code(&self, code: &[u8]) -> Option<String> {
        self.0.iter().find(|name| mentions(code, name)).map(described)
    }

    pub fn in_file(&self, path: &Path) -> Option<String> {
        let mut names = self.0.iter().filter(|name| !is_among(DESCRIBE_SESSION, name)).peekable();
        names.peek()?;
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_SEARCHED)?;
        let contents = fs::read(path).ok()?;
        let name = names.find(|name| mentions(&contents, name))?;
        Some(format!("{}, and {} mentions it", described(name), path.display()))
    }
}

fn described(name: &OsString) -> String {
    format!("the environment variable {} has changed", name.display())
}

/// Whether a text has the name as a word, or a binary file has it as the end of a C string.
fn mentions(contents: &[u8], name: &OsStr) -> bool {
    let is_binary = memchr::memchr(0, contents).is_some();
    // Any large binary file has every short name somewhere. The C library does read `TZ`.
    if is_binary && name.len() < 4 && name != "TZ" {
        return false;
    }
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    memchr::memmem::find_iter(contents, name.as_bytes()).any(|start| {
        let (before, after) = (contents[..start].last(), contents.get(start + name.len()));
        let ends = if is_binary { after == Some(&0) } else { !after.is_some_and(is_letter) };
        ends && !before.is_some_and(is_letter)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_mentioned_only_as_a_whole_word() {
        let found = |contents: &str| mentions(contents.as_bytes(), "RATE".as_ref());
        assert!(["RATE", "echo ${RATE:-1}", "\0RATE\0"].into_iter().all(found));
        assert!(!["RATES", "MY_RATE", "\0the RATE of\0"].into_iter().any(found));
    }
}
