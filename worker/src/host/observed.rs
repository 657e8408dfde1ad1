//! Connects a host to the file observer, and says which files each of its calls depends on.

use std::env;
use std::io;
use std::path::{Path, PathBuf};

use dmf_core::dispatcher::host_name;
use dmf_core::observation::Observation;
use dmf_core::{Digest, Language, Value};

use super::connection::HostConnection;
use crate::language::{self, CommandLine, HostFolder};
use crate::observe::{FileObserver, Findings, History, HostStart, ObservedProcess, Variables};

pub struct HostObservation {
    pub observer: FileObserver,
    stage: Stage,
}

enum Stage {
    Loading { start: HostStart, compiling: Findings, current_folder: PathBuf },
    Loaded { history: History, answered: u64 },
}

/// Makes the observer for a host of `language`, or for a compiler if that is `None`.
pub fn observer(
    command: &CommandLine,
    language: Option<Language>,
    folder: &HostFolder,
    connection: &HostConnection,
) -> io::Result<FileObserver> {
    let environment = match language {
        Some(_) => language::environment_for_observing(folder.path())?,
        None => Vec::new(),
    };
    let tokens = connection.tokens.clone();
    let process = ObservedProcess {
        program: command[0].clone(),
        language,
        current_folder: env::current_dir()?,
        own_folder: folder.path().into(),
        code_folder: folder.code.clone(),
        current_call: Box::new(move || tokens.started()),
    };
    Ok(FileObserver::new(process, environment))
}

impl HostObservation {
    /// `compiling` is what the host's compilers found.
    pub fn new(
        observer: FileObserver,
        language: Language,
        digest: Digest,
        tool: &Path,
        compiling: Findings,
    ) -> io::Result<Self> {
        let (machine, variables) = (host_name(), Variables::of_this_process());
        let start = HostStart { machine, language, digest, tool: tool.into(), variables };
        let current_folder = env::current_dir()?;
        Ok(Self { observer, stage: Stage::Loading { start, compiling, current_folder } })
    }

    /// Notes that the host has loaded its code.
    pub fn loaded(&mut self) {
        let Stage::Loading { start, compiling, current_folder } = &mut self.stage else { return };
        let mut loading = self.observer.findings(0);
        loading.found.append(&mut compiling.found);
        loading.is_incomplete |= compiling.is_incomplete;
        // A shell function runs in a subshell, which ends with the call.
        let calls_share_memory = start.language != Language::Shell;
        let history =
            History::new(start.clone(), loading, current_folder.clone(), calls_share_memory);
        self.stage = Stage::Loaded { history, answered: 0 };
    }

    /// What the call that the host has just answered depends on.
    pub fn answered(&mut self, arguments: &[Value], result: Option<&Value>) -> Observation {
        let Stage::Loaded { history, answered } = &mut self.stage else {
            return Observation::default();
        };
        *answered += 1;
        history.observe(arguments, result, self.observer.findings(*answered))
    }
}
