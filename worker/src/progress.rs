//! What a slot still owes for an assignment, and when it reports results and hands demands back.

use std::mem;
use std::time::{Duration, Instant};

use dmf_core::dispatch::Assignment;
use dmf_core::observation::Observation;
use dmf_core::{Computed, Demand, DemandSource, Outcome, Value};

/// How often a busy slot reports results and looks for cancellation.
pub const TICK: Duration = Duration::from_millis(10);
/// A call that has run this long keeps no demands waiting behind it.
const SLOW_CALL: Duration = Duration::from_millis(20);
/// Nor does an assignment that has run this long, although none of its calls was slow.
const SLOW_ASSIGNMENT: Duration = Duration::from_millis(500);

/// What a slot should do about the call that it is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Let it run.
    Continue,
    /// Let it run, and hand back the demands behind it.
    Shed,
    /// End it: it has passed this timeout.
    Overdue(Duration),
    /// End it: nobody wants its result.
    Cancelled,
}

/// An assignment under way, whose demands are answered in order. Dropping it reports the last
/// results and hands back whatever is still owed, so no path through a slot loses a demand.
pub struct Progress<'a> {
    dispatcher: &'a dyn DemandSource,
    assignment: &'a Assignment,
    owed: &'a [Demand],
    unreported: Vec<Computed>,
    began: Instant,
    call_began: Instant,
    next_tick: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(dispatcher: &'a dyn DemandSource, assignment: &'a Assignment) -> Self {
        let now = Instant::now();
        Self {
            dispatcher,
            assignment,
            owed: &assignment.demands,
            unreported: Vec::new(),
            began: now,
            call_began: now,
            next_tick: now + TICK,
        }
    }

    /// The demands neither answered nor handed back. The first is the current call.
    pub fn owed(&self) -> &'a [Demand] {
        self.owed
    }

    /// The large values in its arguments that other calls have too.
    pub fn shared(&self) -> &'a [Value] {
        &self.assignment.shared
    }

    /// The name of the procedure that the assignment calls.
    pub fn procedure(&self) -> &'a str {
        &self.assignment.demands[0].procedure.name
    }

    /// The names of each call's last arguments.
    pub fn keywords(&self) -> &'a [String] {
        &self.assignment.demands[0].procedure.keywords
    }

    /// Starts the clock of the next call, and returns how long the last one took.
    pub fn lap(&mut self, now: Instant) -> Duration {
        now - mem::replace(&mut self.call_began, now)
    }

    /// How long the current call has run.
    pub fn running(&self, now: Instant) -> Duration {
        now - self.call_began
    }

    /// Answers the current call.
    pub fn answer(&mut self, outcome: Outcome, printed: String, computing: Duration) {
        self.answer_observed(outcome, printed, computing, Observation::default());
    }

    /// The same for a call whose files were observed.
    pub fn answer_observed(
        &mut self,
        outcome: Outcome,
        printed: String,
        computing: Duration,
        observation: Observation,
    ) {
        let Some(Demand { signature, .. }) = self.owed.first() else { return };
        self.unreported.reserve(self.owed.len());
        self.unreported.push(Computed {
            signature: *signature,
            outcome,
            printed,
            computing,
            observation,
        });
        self.owed = &self.owed[1..];
    }

    /// Answers the current call, which did not return.
    pub fn fail(&mut self, outcome: Outcome, printed: String) {
        self.answer(outcome, printed, self.call_began.elapsed());
    }

    /// Answers every demand: their code cannot be used.
    pub fn refuse(&mut self, why: &str) {
        while !self.owed.is_empty() {
            self.answer(Outcome::Unusable(why.into()), String::new(), Duration::ZERO);
        }
    }

    /// The outcome of a call that passed `timeout`.
    pub fn timed_out(&self, timeout: Duration) -> Outcome {
        Outcome::Returned(Value::error(format!("{} timed out after {timeout:?}", self.procedure())))
    }

    /// Reports results when that is due, and judges the current call. It costs two comparisons
    /// between ticks.
    pub fn tick(&mut self, now: Instant) -> Advice {
        let due = now >= self.next_tick;
        if due {
            self.next_tick = now + TICK;
            if self.assignment.cancelled.is_cancelled() {
                self.owed = &[];
                return Advice::Cancelled;
            }
            self.report();
        }
        match self.assignment.timeout {
            Some(timeout) if self.running(now) >= timeout => Advice::Overdue(timeout),
            _ if due && (self.running(now) >= SLOW_CALL || now - self.began >= SLOW_ASSIGNMENT) => {
                Advice::Shed
            }
            _ => Advice::Continue,
        }
    }

    /// Hands back all but the first `count` of the demands owed.
    pub fn keep(&mut self, count: usize) {
        let (kept, rest) = self.owed.split_at(count.min(self.owed.len()));
        self.owed = kept;
        if !rest.is_empty() {
            let signatures = rest.iter().map(|demand| demand.signature).collect();
            self.dispatcher.hand_back(self.assignment.ticket, signatures);
        }
    }

    fn report(&mut self) {
        if !self.unreported.is_empty() {
            self.dispatcher.write_results(self.assignment.ticket, mem::take(&mut self.unreported));
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if !self.assignment.cancelled.is_cancelled() {
            self.report();
            self.keep(0);
        }
    }
}
