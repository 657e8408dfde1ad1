//! Intensional demands. The slot passes them to an [`Evaluator`], which has a thread for each
//! program, since this crate knows no Lucid.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use bytes::Bytes;
use dmf_core::dispatch::Assignment;
use dmf_core::observation::Observation;
use dmf_core::{Outcome, Value};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::progress::{Advice, Progress, TICK};

/// Evaluates distributed variables.
pub trait Evaluator: Send + Sync {
    /// Answers each demand in turn, until there are no more.
    fn serve(&self, conversation: Conversation);
}

/// One slot's demands for one run's variable.
pub struct Conversation {
    /// The resource that the demands name.
    pub program: Bytes,
    /// How long each procedure call may take.
    pub timeout: Option<Duration>,
    /// Whether the run wants to know which files each demand uses.
    pub observed: bool,
    /// The arguments of each demand.
    pub demands: Receiver<Vec<Value>>,
    /// Takes the answer to each.
    pub answers: Sender<Answer>,
    /// Fires when the current demand is no longer wanted.
    pub stop: CancellationToken,
}

/// What an intensional demand gave.
pub struct Answer {
    /// How it ended.
    pub outcome: Outcome,
    /// What its calls printed.
    pub printed: String,
    /// What its calls depend on, all together.
    pub observation: Observation,
}

/// The slot's end of a [`Conversation`]. Dropping it ends the evaluator's thread.
pub(crate) struct Evaluation {
    demands: Sender<Vec<Value>>,
    answers: Receiver<Answer>,
    stop: DropGuard,
    thread: thread::JoinHandle<()>,
}

impl Evaluation {
    pub fn start(
        evaluator: Arc<dyn Evaluator>,
        program: Bytes,
        assignment: &Assignment,
    ) -> io::Result<Self> {
        let ((ask, demands), (reply, answers)) = (mpsc::channel(), mpsc::channel());
        let stop = CancellationToken::new();
        let Assignment { timeout, observed, .. } = *assignment;
        let conversation = Conversation {
            program,
            timeout,
            observed,
            demands,
            answers: reply,
            stop: stop.clone(),
        };
        let thread = thread::Builder::new()
            .name("gipsy-lucid".into())
            .spawn(move || evaluator.serve(conversation))?;
        Ok(Self { demands: ask, answers, stop: stop.drop_guard(), thread })
    }

    /// Returns when the evaluator has ended, and with it its hosts.
    pub fn retire(self) {
        drop((self.demands, self.stop));
        let _ = self.thread.join();
    }

    /// Answers an assignment, and returns itself if it can take another.
    pub fn compute(self, mut progress: Progress<'_>) -> Option<Self> {
        progress.lap(Instant::now());
        while let Some(demand) = progress.owed().first() {
            // If the evaluator has gone, the wait for its answer says so.
            let _ = self.demands.send(demand.arguments.clone());
            let Answer { outcome, printed, observation } = loop {
                match self.answers.recv_timeout(TICK) {
                    Ok(answer) => break answer,
                    Err(RecvTimeoutError::Disconnected) => {
                        progress.fail(
                            Outcome::Crashed("its evaluation stopped on a fault".into()),
                            String::new(),
                        );
                        return None;
                    }
                    // The timeout is for the calls inside, so being overdue means only being slow.
                    Err(RecvTimeoutError::Timeout) => match progress.tick(Instant::now()) {
                        Advice::Cancelled => return None,
                        Advice::Continue => {}
                        Advice::Shed | Advice::Overdue(_) => progress.keep(1),
                    },
                }
            };
            let now = Instant::now();
            let computing = progress.lap(now);
            progress.answer_observed(outcome, printed, computing, observation);
            if progress.tick(now) == Advice::Shed {
                break;
            }
        }
        Some(self)
    }
}
