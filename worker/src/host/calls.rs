//! One assignment on one host: sending its calls, collecting the answers, and deciding which
//! demand is to blame when the host dies or runs out of time.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use dmf_core::observation::Observation;
use dmf_core::value::Failure;
use dmf_core::{Outcome, Value};
use rustix::process::Signal;

use super::Host;
use super::frames::{self, Answer, Reply};
use super::link::broken_protocol;
use super::observed::Observed;
use crate::calling::Calling;
use crate::language;
use crate::progress::{Advice, Progress, TICK};

/// Loading is not a call, so a short timeout does not cut off slow imports.
const LEAST_TIME_TO_LOAD: Duration = Duration::from_secs(30);
/// How many bytes of its last output the description of a crash quotes.
const LAST_WORDS: usize = 4 << 10;
/// While this many calls are unanswered, the slot naps between reads. Waking it for each reply
/// would cost the host more than a small call does.
const MANY_CALLS: usize = 64;
const NAP: Duration = Duration::from_micros(100);
/// Replies this long are worth reading at once.
const LONG_READ: usize = 16 << 10;

/// Why a host can take no more calls.
enum End {
    Cancelled,
    Overdue(Duration),
    Exited(ExitStatus),
    Broken(io::Error),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

pub struct Calls<'a> {
    host: &'a mut Host,
    progress: Progress<'a>,
    calling: Calling<'a>,
    /// Calls of the current batch that are neither answered nor taken back.
    unanswered: usize,
    /// Tokens were taken back, and the host has yet to say that it found none. Until then it could
    /// spend the next batch's tokens on this one.
    stopping: bool,
}

impl<'a> Calls<'a> {
    pub fn new(host: &'a mut Host, progress: Progress<'a>) -> Self {
        let calling = Calling::new(host.language, progress.procedure(), &host.prototypes);
        if language::support(host.language).keeps_values() {
            host.kept.begin(progress.shared());
        }
        Self { host, progress, calling, unanswered: 0, stopping: false }
    }

    /// Settles the assignment, and says whether the host can take another.
    pub fn run(mut self) -> bool {
        self.call_all().map_err(|end| self.abandon(end)).is_ok()
    }

    fn call_all(&mut self) -> Result<(), End> {
        loop {
            if self.host.loaded && self.unanswered == 0 && !self.stopping {
                self.unanswered = self.send()?;
                if self.unanswered == 0 {
                    return Ok(());
                }
                self.progress.lap(Instant::now());
            }
            let received = self.host.link.exchange(TICK)?;
            let replied = self.collect()?;
            if received == 0
                && let Some(status) = self.host.process.exited()?
            {
                return Err(End::Exited(status));
            }
            let now = Instant::now();
            if replied {
                self.progress.lap(now);
            }
            self.follow_advice(now)?;
            if replied && self.unanswered >= MANY_CALLS && received < LONG_READ {
                thread::sleep(NAP);
            }
        }
    }

    /// Sends the next batch, and counts its calls. A batch ends before a call whose arguments do
    /// not fit, which is answered here once it is the first.
    fn send(&mut self) -> io::Result<usize> {
        let mut batch = frames::Batch::new(self.calling.target(), self.progress.keywords());
        let kept = &mut self.host.kept;
        while let Some(next) = self.progress.owed().get(batch.calls).filter(|_| !batch.is_full()) {
            match kept.arguments(&self.calling, &next.arguments) {
                Ok(arguments) if batch.calls == 0 => {
                    batch.add(next.seed, &arguments, &mut |value| kept.number_at_start(value))
                }
                Ok(arguments) => batch.add(next.seed, &arguments, &mut |value| kept.number(value)),
                Err(_) if batch.calls > 0 => break,
                Err(cause) => {
                    let outcome = Outcome::Returned(Value::error(cause));
                    self.progress.answer(outcome, String::new(), Duration::ZERO);
                }
            }
        }
        let calls = batch.calls;
        if calls > 0 {
            self.host.link.send(batch.after(mem::take(&mut kept.requests)), calls)?;
        }
        Ok(calls)
    }

    /// Handles the replies that have come, and says whether there were any.
    fn collect(&mut self) -> io::Result<bool> {
        let mut replied = false;
        while let Some(reply) = self.host.link.reply(&self.host.home)? {
            replied = true;
            match reply {
                Reply::Loaded if !self.host.loaded => {
                    self.host.loaded = true;
                    self.host.observed.iter_mut().for_each(Observed::loaded);
                }
                Reply::Stopped if self.stopping => self.stopping = false,
                Reply::Answered(answer, computing) if self.unanswered > 0 => {
                    self.unanswered -= 1;
                    let (outcome, printed) = (self.outcome(answer), self.printed());
                    let observation = self.observation();
                    self.progress.answer_observed(outcome, printed, computing, observation);
                }
                _ => return Err(broken_protocol()),
            }
        }
        Ok(replied)
    }

    fn outcome(&mut self, answer: Answer) -> Outcome {
        let translate = |text| self.host.folder.translate(text);
        Outcome::Returned(match answer {
            Answer::Value(value) => self.calling.result(value),
            Answer::Held(value) => {
                self.host.kept.hold(&value);
                self.calling.result(value)
            }
            Answer::PastLimit(limit) => {
                Value::error(format!("{} returned too much: {limit}", self.progress.procedure()))
            }
            Answer::Raised { mut cause, trace } => {
                if self.host.folder.misses_a_file(&cause) {
                    cause += "; only code and the files of packages travel to workers, so pass a data file as `file(\"…\")`";
                }
                Failure { trace: translate(trace), ..Failure::new(translate(cause)) }.into()
            }
            Answer::Unusable(message) => return Outcome::Unusable(translate(message)),
        })
    }

    /// What the call that has just been answered depends on.
    fn observation(&mut self) -> Observation {
        match (&mut self.host.observed, self.progress.owed().first()) {
            (Some(observed), Some(demand)) => observed.answered(&demand.arguments),
            _ => Observation::default(),
        }
    }

    fn printed(&mut self) -> String {
        self.host.folder.translate(self.host.link.printed())
    }

    fn follow_advice(&mut self, now: Instant) -> Result<(), End> {
        match self.progress.tick(now) {
            Advice::Continue => {}
            Advice::Shed => self.shed(),
            Advice::Cancelled => return Err(End::Cancelled),
            Advice::Overdue(timeout) => {
                self.shed();
                let limit =
                    if self.host.loaded { timeout } else { timeout.max(LEAST_TIME_TO_LOAD) };
                // With two unanswered, the slow call has just ended and its answer is on the way.
                if self.unanswered <= 1 && self.progress.running(now) >= limit {
                    return Err(End::Overdue(limit));
                }
            }
        }
        Ok(())
    }

    /// Hands back every demand that has not started, but for the next if none is running.
    fn shed(&mut self) {
        let unstarted = self.host.link.take_back();
        self.unanswered = self.unanswered.saturating_sub(unstarted);
        self.stopping |= unstarted > 0;
        self.progress.keep(self.unanswered.max(1));
    }

    /// Kills the host, and answers for the call that it was in, if any.
    fn abandon(&mut self, end: End) {
        self.host.process.kill();
        self.host.link.drain();
        let loading = !self.host.loaded;
        // Answers that came before the end still count, up to any that is garbled.
        let _ = self.collect();
        let in_call = self.unanswered > self.host.link.take_back();
        if !in_call && !loading {
            return;
        }
        let printed = self.printed();
        let host = format!("the {} host", self.host.language);
        let (what, from_outside) = match end {
            End::Cancelled => return,
            End::Overdue(timeout) if !loading => {
                return self.progress.fail(self.progress.timed_out(timeout), printed);
            }
            End::Overdue(limit) => (format!("{host} timed out after {limit:?}"), false),
            End::Exited(status) => (format!("{host} ended with {status}"), was_killed(status)),
            End::Broken(error) => (format!("{host} failed: {error}"), false),
        };
        let when = if loading { " while loading the program" } else { "" };
        let description = format!("{what}{when}{}", last_words(&printed));
        if loading && !from_outside {
            self.progress.refuse(&description);
        } else {
            self.progress.fail(Outcome::Crashed(description), String::new());
        }
    }
}

/// Whether an operator or the kernel ended the host, so that another try may go better.
fn was_killed(status: ExitStatus) -> bool {
    [Signal::KILL, Signal::TERM].iter().any(|signal| status.signal() == Some(signal.as_raw()))
}

fn last_words(printed: &str) -> String {
    let start = printed.ceil_char_boundary(printed.len().saturating_sub(LAST_WORDS));
    match printed[start..].trim_end() {
        "" => String::new(),
        words => format!("\nits last output:\n{words}"),
    }
}
