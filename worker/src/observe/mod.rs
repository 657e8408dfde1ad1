//! Records which files a process and its children use, so that what they computed is used again
//! only while those files are the same.
//!
//! The kernel pauses each system call that names a file (`seccomp`), and a thread of the worker
//! works out what it does (`system_calls`, `recorder`). That thread asks the file system a
//! `question` about the path (`files`), and keeps it with its answer as a `fact`. The facts of one
//! procedure call are its `findings`. A host's `history` turns findings into lists for the store.

mod fact;
mod files;
mod findings;
mod history;
mod question;
mod recorder;
mod seccomp;
mod system_calls;
mod temporary;
mod variables;

use std::ffi::OsString;
use std::io;
use std::process::{Child, Command};
use std::sync::{Arc, Weak, mpsc};
use std::thread;

use parking_lot::Mutex;

pub use fact::{Fact, HostStart, ListBody};
pub use files::PathHasher;
pub use findings::Findings;
pub use history::History;
pub use recorder::ObservedProcess;
use recorder::Recorder;
use seccomp::Listener;
pub use variables::{ChangedVariables, Variables};

/// Watches one process and all that it starts. Dropping it ends the recording.
pub struct FileObserver {
    recorder: Arc<Mutex<Recorder>>,
    /// The variables to set for the process.
    environment: Vec<(&'static str, OsString)>,
}

impl FileObserver {
    pub fn new(process: ObservedProcess, environment: Vec<(&'static str, OsString)>) -> Self {
        Self { recorder: Arc::new(Mutex::new(Recorder::new(process))), environment }
    }

    /// Starts the process to watch. If the system cannot observe, the process still starts, and all
    /// its findings are incomplete.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.envs(self.environment.iter().cloned());
        let (send_listener, listener) = mpsc::sync_channel(1);
        let recorder = Arc::downgrade(&self.recorder);
        thread::Builder::new().name("gipsy-observer".into()).spawn(move || {
            if let Ok(listener) = listener.recv() {
                listen(&listener, &recorder);
            }
        })?;
        // A filter cannot be removed, and child processes inherit it. So it is installed on a
        // short-lived thread, which starts the process.
        let filtered = || {
            match Listener::filter_this_thread(
                &[system_calls::OBSERVED, system_calls::LEGACY].concat(),
            ) {
                Ok(listener) => send_listener.send(listener).map_err(io::Error::other)?,
                Err(error) => {
                    tracing::debug!("files cannot be observed: {error}");
                    self.recorder.lock().mark_incomplete();
                }
            }
            command.spawn()
        };
        thread::scope(|scope| {
            let spawning = thread::Builder::new().spawn_scoped(scope, filtered)?;
            spawning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// What the call with this number found. The call must have ended. Loading is call 0.
    pub fn findings(&self, call: u64) -> Findings {
        self.recorder.lock().take(call)
    }
}

/// Answers the paused system calls until no process has the filter any more.
fn listen(listener: &Listener, recorder: &Weak<Mutex<Recorder>>) {
    while let Some(paused) = listener.next() {
        if paused.sets_signal_handler() {
            paused.add_restart_flag();
        } else if let Some(recorder) = recorder.upgrade() {
            recorder.lock().record(&paused);
        }
        listener.resume(&paused);
    }
}
