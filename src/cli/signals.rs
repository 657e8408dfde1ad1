//! The requests to stop: Ctrl-C and SIGTERM.

use std::convert::Infallible;

use gipsy_runtime::RunControl;
use rustix::process::{self, getpid, kill_process};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::error::CommandError;

/// Catches both signals from the moment that it is made.
pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> Result<Self, CommandError> {
        catch_file_size_limit()?;
        Ok(Self {
            interrupt: catch(SignalKind::interrupt())?,
            terminate: catch(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }

    /// Waits for SIGTERM alone.
    pub async fn termination(&mut self) {
        self.terminate.recv().await;
    }

    /// The outcome of some work, unless a signal comes first.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            () = self.next() => None,
        }
    }
}

/// Makes a write past `ulimit -f` fail, as on a full disk, instead of killing the process.
pub fn catch_file_size_limit() -> Result<(), CommandError> {
    catch(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

fn catch(kind: SignalKind) -> Result<Signal, CommandError> {
    signal(kind).map_err(|error| CommandError::failed(format!("cannot catch signals: {error}")))
}

/// On Ctrl-Z, tells the workers before the process stops, so that they keep their results for it.
pub async fn suspend_on_ctrl_z(run: &RunControl) -> Infallible {
    if let Ok(mut stops) = signal(SignalKind::from_raw(process::Signal::TSTP.as_raw())) {
        while stops.recv().await.is_some() {
            run.suspend(|| _ = kill_process(getpid(), process::Signal::STOP)).await;
        }
    }
    std::future::pending().await
}
