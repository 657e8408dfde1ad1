//! The study's end of a `gipsy bench trial` process.

use std::fs;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::trial::protocol::{StudyRequest, TrialMessage, lines_of};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a process has, once its input is closed, to remove its queues from the broker.
const EXIT_LIMIT: Duration = Duration::from_secs(5);
/// How many of the last lines of its log explain a failure.
const LOG_LINES: usize = 20;

/// A trial's process. Dropping this ends the process and its workers.
pub struct TrialProcess {
    child: Child,
    messages: Receiver<String>,
    log: NamedTempFile,
}

impl TrialProcess {
    pub fn start(executable: &Path, request: &StudyRequest) -> io::Result<Self> {
        let log = NamedTempFile::new()?;
        let mut command = Command::new(executable);
        // The clients' own logs may quote a URL. Ctrl-C arrives as the end of the input.
        command.args(["bench", "trial"]).env_remove("GIPSY_LOG").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?);
        let mut child = command.spawn()?;
        let messages = lines_of(child.stdout.take().expect("it is piped"));
        let mut process = Self { child, messages, log };
        process.send(request)?;
        Ok(process)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes())
    }

    /// The process's next message, unless `limit` passes or the study is interrupted first.
    pub fn receive(
        &self,
        limit: Duration,
        interrupt: &CancellationToken,
    ) -> io::Result<TrialMessage> {
        let started = Instant::now();
        while started.elapsed() < limit && !interrupt.is_cancelled() {
            match self.messages.recv_timeout(POLL_INTERVAL) {
                Ok(line) => return Ok(serde_json::from_str(&line)?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("the trial's process died"));
                }
            }
        }
        Err(io::Error::other(
            "the trial passed its time limit; raise --timeout, or give an endless program `-- --take N`",
        ))
    }

    /// The last lines that the process and its workers have logged.
    pub fn log(&self) -> Vec<String> {
        let log = fs::read(self.log.path()).unwrap_or_default();
        let lines: Vec<_> = String::from_utf8_lossy(&log).lines().map(String::from).collect();
        lines[lines.len().saturating_sub(LOG_LINES)..].to_vec()
    }

    /// Kills the process and its workers.
    pub fn kill(&self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }
}

impl Drop for TrialProcess {
    fn drop(&mut self) {
        self.child.stdin = None;
        // Its output closes as it ends. Until it is waited for, its group's number is not reused.
        while self.messages.recv_timeout(EXIT_LIMIT).is_ok() {}
        self.kill();
        let _ = self.child.wait();
    }
}
