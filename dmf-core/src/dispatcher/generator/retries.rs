//! Decides whether a demand is tried again after its host or worker has crashed.
//!
//! Every demand that was running at a crash is a *suspect*, and is sent again in ever smaller
//! batches to find the one that is the cause. A demand fails only for a crash when it was alone in
//! its batch, and its last try has a worker to itself.

use rustc_hash::FxHashMap;

use crate::wire::StartRule;

/// How many suspects share a batch after their first crash.
const GROUP_SIZE: usize = 32;
/// The most tries that a demand gains from unexplained crashes of workers.
const MOST_EXTRA_TRIES: u32 = 12;

/// The crashes that one demand was running at.
#[derive(Clone, Copy, Default)]
pub struct CrashHistory {
    pub tries: u32,
    /// The number of the last such crash of a worker, or 0.
    worker_crash: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crash {
    Host,
    /// Crashes of workers are numbered from 1.
    Worker(u32),
}

pub enum RetryDecision {
    Fail,
    /// Send the demand again under this rule, in a batch of at most this size.
    Retry(StartRule, usize),
}

#[derive(Default)]
pub struct RetryPolicy {
    retries: u32,
    worker_crashes: u32,
    /// For each crash of a worker, how many of its suspects have not yet succeeded.
    suspects: FxHashMap<u32, usize>,
    /// Crashes whose suspects all succeeded later. They show that something else kills workers, so
    /// a demand that was running at several crashes may not be their cause.
    unexplained: u32,
}

impl RetryPolicy {
    pub fn new(retries: u32) -> Self {
        Self { retries, ..Self::default() }
    }

    pub fn new_worker_crash(&mut self) -> Crash {
        self.worker_crashes += 1;
        Crash::Worker(self.worker_crashes)
    }

    /// Decides about a demand that was running at a crash, in a batch of `size` demands.
    pub fn on_crash(
        &mut self,
        history: &mut CrashHistory,
        crash: Crash,
        size: usize,
    ) -> RetryDecision {
        history.tries += 1;
        self.suspects.remove(&history.worker_crash);
        let mut retries = self.retries;
        if crash != Crash::Host && retries > 0 {
            retries = retries.saturating_add(self.unexplained.min(MOST_EXTRA_TRIES));
        }
        if let Crash::Worker(number) = crash {
            history.worker_crash = number;
            *self.suspects.entry(number).or_default() += 1;
        }
        if history.tries > retries && size == 1 {
            RetryDecision::Fail
        } else if crash == Crash::Host {
            RetryDecision::Retry(StartRule::Ask, 1)
        } else if history.tries >= retries {
            RetryDecision::Retry(StartRule::Isolate, 1)
        } else {
            let is_grouped = history.tries == 1 && size > GROUP_SIZE;
            RetryDecision::Retry(StartRule::Ask, if is_grouped { GROUP_SIZE } else { 1 })
        }
    }

    /// Notes that a demand has returned, and so did not cause the last crash in its history.
    pub fn on_success(&mut self, history: CrashHistory) {
        if history.worker_crash != 0
            && let Some(suspects) = self.suspects.get_mut(&history.worker_crash)
        {
            *suspects -= 1;
            if *suspects == 0 {
                self.suspects.remove(&history.worker_crash);
                self.unexplained += 1;
            }
        }
    }
}
