//! What a worker keeps to say which files each of a host's calls depends on.

use std::env;
use std::io;
use std::path::{Path, PathBuf};

use dmf_core::dispatcher::host_name;
use dmf_core::observation::Observation;
use dmf_core::{Digest, Language, Value};

use super::Folder;
use super::link::Link;
use crate::language::{self, Command};
use crate::observe::{Findings, History, Observer, Start, Surroundings, Variables};

pub struct Observed {
    pub observer: Observer,
    stage: Stage,
}

enum Stage {
    Loading { start: Start, compiling: Findings, current_folder: PathBuf },
    Calling { history: History, answered: u64 },
}

/// An observer for a compiler or, with a language, for a host that is reached over `link`.
pub fn observer(
    command: &Command,
    language: Option<Language>,
    folder: &Folder,
    link: &Link,
) -> io::Result<Observer> {
    let environment = match language {
        Some(_) => language::environment_for_observing(folder.path())?,
        None => Vec::new(),
    };
    Ok(Observer::new(
        Surroundings {
            program: command[0].clone(),
            language,
            current_folder: env::current_dir()?,
            own_folder: folder.path().into(),
            code_folder: folder.code.clone(),
            current_call: Box::new(link.current_call()),
        },
        environment,
    ))
}

impl Observed {
    /// `compiling` is what the host's compilers found.
    pub fn new(
        observer: Observer,
        language: Language,
        digest: Digest,
        tool: &Path,
        compiling: Findings,
    ) -> io::Result<Self> {
        let (machine, variables) = (host_name(), Variables::of_this_process());
        let start = Start { machine, language, digest, tool: tool.into(), variables };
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
        self.stage = Stage::Calling { history, answered: 0 };
    }

    /// What the call that the host has just answered depends on.
    pub fn answered(&mut self, arguments: &[Value]) -> Observation {
        let Stage::Calling { history, answered } = &mut self.stage else {
            return Observation::default();
        };
        *answered += 1;
        history.observe(arguments, self.observer.findings(*answered))
    }
}
