//! Hosts: child processes that hold one run's code in one language, and call it for a slot.

mod build;
mod cache;
mod calls;
mod folder;
mod frames;
mod kept;
mod link;
mod observed;
mod output;
mod process;
mod tokens;
mod values;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dmf_core::dispatch::Assignment;
use dmf_core::unit::Prototype;
use dmf_core::{Digest, Language};

use crate::language::{self, NotInstalled};
use crate::package::{Package, PackageError};
use crate::progress::{Progress, TICK};
use calls::Calls;
pub use folder::Folder;
use kept::Kept;
use link::Link;
use observed::Observed;
use process::Process;
pub use values::Encoding;

/// How long a host that is no longer needed has to flush its files and exit.
const GRACE: Duration = Duration::from_secs(1);

/// Why a host cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    NotInstalled(#[from] NotInstalled),
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error("this worker cannot start a language host: {0}")]
    System(#[from] io::Error),
    /// The compiler's message.
    #[error("{0}")]
    Rejected(String),
    #[error("the run has ended")]
    Cancelled,
}

/// A host. Dropping it kills it and removes its files.
pub struct Host {
    language: Language,
    /// The unit that it loads, as objects name it.
    home: Arc<str>,
    prototypes: Vec<Prototype>,
    loaded: bool,
    kept: Kept,
    /// Only if the run stores its results.
    observed: Option<Observed>,
    // Fields drop in this order, so the process is gone before its files are.
    process: Process,
    link: Link,
    folder: Folder,
}

impl Host {
    /// Compiles a package if need be, and starts its host without waiting for it to load.
    pub fn start(
        resource: &[u8],
        digest: Digest,
        assignment: &Assignment,
    ) -> Result<Self, StartError> {
        let package = Package::open(resource)?;
        let language = package.unit.language;
        let support = language::support(language);
        let program = support.tool().find()?;
        let folder = Folder::new(support, &package)?;
        let compiling = build::all(support, &program, &folder, resource, assignment)?;

        let (mut link, ends) = Link::new()?;
        link.send(frames::load(link.mark(), &folder.source, &folder.file_name), 0)?;
        let command = support.command(&program, &folder);
        let observe = || {
            let observer = observed::observer(&command, Some(language), &folder, &link)?;
            Observed::new(observer, language, digest, &program, compiling)
        };
        let observed = assignment.observed.then(observe).transpose()?;
        let observer = observed.as_ref().map(|observed| &observed.observer);
        let process = Process::spawn(&command, folder.path(), ends, observer)?;
        tracing::debug!(%language, program = folder.file_name, "started a host");
        let (home, prototypes) = (package.unit.to_string().into(), package.prototypes);
        Ok(Self {
            language,
            home,
            prototypes,
            loaded: false,
            kept: Kept::default(),
            observed,
            process,
            link,
            folder,
        })
    }

    /// The host, unless it has died.
    pub fn if_alive(mut self) -> Option<Self> {
        matches!(self.process.exited(), Ok(None)).then_some(self)
    }

    /// Computes an assignment, and returns the host if it can take another.
    pub fn compute(mut self, progress: Progress<'_>) -> Option<Self> {
        Calls::new(&mut self, progress).run().then_some(self)
    }

    /// Lets the host exit in its own way, then kills what is left of it.
    pub fn retire(mut self) {
        let began = Instant::now();
        let mut reachable = self.link.close().is_ok();
        while reachable && began.elapsed() < GRACE && matches!(self.process.exited(), Ok(None)) {
            reachable = self.link.exchange(TICK).is_ok();
        }
    }
}
