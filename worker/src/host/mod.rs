//! Hosts: child processes that hold one run's code in one language, and call it for a slot.

mod calls;
mod folder;
mod frames;
mod link;
mod output;
mod process;
mod values;

use std::ffi::OsStr;
use std::io;
use std::time::{Duration, Instant};

use dmf_core::Language;

use crate::language::{NotInstalled, Support};
use crate::package::{Package, PackageError};
use crate::progress::{Progress, TICK};
use calls::Calls;
use folder::Folder;
use link::Link;
use process::Process;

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
}

/// A host. Dropping it kills it and removes its files.
pub struct Host {
    language: Language,
    loaded: bool,
    // Fields drop in this order, so the process is gone before its files are.
    process: Process,
    link: Link,
    folder: Folder,
}

impl Host {
    /// Starts a host for a packaged program, without waiting for it to load.
    pub fn start(language: Language, resource: &[u8]) -> Result<Self, StartError> {
        let support = Support::of(language);
        let program = support.find()?;
        let package = Package::open(resource)?;
        let folder = Folder::new(support, &package)?;
        let (mut link, ends) = Link::new()?;
        link.send(frames::load(link.mark(), &folder.source, &package.file_name), 0)?;

        let mut command = vec![program.as_os_str()];
        command.extend(support.options.iter().map(OsStr::new));
        command.push(folder.entry.as_os_str());
        let process = Process::spawn(&command, folder.path(), ends)?;
        tracing::debug!(%language, program = package.file_name, "started a host");
        Ok(Self { language, loaded: false, process, link, folder })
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
