//! A trial's end of the pipes to its study.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use super::{Outcome, TrialError, Word};

/// The line to the study.
pub(super) struct Line {
    lines: Mutex<Receiver<String>>,
    output: Mutex<Box<dyn Write + Send>>,
    downtime: OnceLock<f64>,
}

impl Line {
    pub fn new(lines: Receiver<String>, output: impl Write + Send + 'static) -> Self {
        Self {
            lines: lines.into(),
            output: Mutex::new(Box::new(output)),
            downtime: OnceLock::new(),
        }
    }

    pub fn say(&self, word: &Word) -> io::Result<()> {
        let mut output = self.output.lock().expect("no writer panics");
        writeln!(output, "{}", serde_json::to_string(word)?)?;
        output.flush()
    }

    /// Fails once the study has ended.
    pub fn check(&self) -> Outcome<()> {
        match self.lines.lock().expect("no reader panics").try_recv() {
            Ok(line) => {
                _ = self.downtime.set(serde_json::from_str(&line).map_err(io::Error::from)?)
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return Err(TrialError::Dismissed),
        }
        Ok(())
    }

    /// Waits until the broker is back, and returns the seconds that it was down.
    pub fn await_broker(&self) -> Outcome<f64> {
        loop {
            self.check()?;
            match self.downtime.get() {
                Some(&seconds) => return Ok(seconds),
                None => thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// Waits until the study has ended.
    #[cfg(feature = "zmq")]
    pub fn await_end(&self) {
        self.lines.lock().expect("no reader panics").iter().for_each(drop);
    }
}

/// The lines of a pipe, read by a thread of their own.
pub(crate) fn lines_of(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}
