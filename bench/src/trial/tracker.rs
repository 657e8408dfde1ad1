//! Tracks which of a trial's demands have results. Demands are numbered from 0.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::error::TrialError;

/// Checks that each demand gets exactly one result, and that results keep coming.
pub struct DemandTracker {
    /// The first demand without a result.
    pub oldest: u64,
    /// Whether each demand from `oldest` on has a result.
    answered: VecDeque<bool>,
    pub outstanding: usize,
    pub last_result: Instant,
}

impl DemandTracker {
    pub fn new() -> Self {
        Self { oldest: 0, answered: VecDeque::new(), outstanding: 0, last_result: Instant::now() }
    }

    /// The number of the next demand.
    pub fn next(&self) -> u64 {
        self.oldest + self.answered.len() as u64
    }

    pub fn unanswered(&self) -> impl Iterator<Item = u64> {
        (self.oldest..).zip(&self.answered).filter(|(_, answered)| !**answered).map(|(it, _)| it)
    }

    /// Numbers some demands that are about to be sent.
    pub fn open(&mut self, count: usize) -> Range<u64> {
        if self.outstanding == 0 {
            self.last_result = Instant::now();
        }
        let first = self.next();
        self.answered.resize(self.answered.len() + count, false);
        self.outstanding += count;
        first..self.next()
    }

    /// Records the results of these demands.
    pub fn record_results(&mut self, numbers: &[u64]) -> Result<(), TrialError> {
        for &number in numbers {
            let index = number.checked_sub(self.oldest);
            match index.and_then(|index| self.answered.get_mut(index as usize)) {
                Some(answered) if !*answered => *answered = true,
                _ => return Err(TrialError::Wrong(format!("demand {number} was not outstanding"))),
            }
            self.outstanding -= 1;
            self.last_result = Instant::now();
        }
        while self.answered.pop_front_if(|answered| *answered).is_some() {
            self.oldest += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_repeated_or_was_never_asked_for_is_wrong() {
        let mut tracker = DemandTracker::new();
        assert_eq!(tracker.open(3), 0..3);
        tracker.record_results(&[2, 0]).unwrap();
        assert_eq!((tracker.oldest, tracker.outstanding), (1, 1));
        for number in [0, 2, 3] {
            assert!(matches!(tracker.record_results(&[number]), Err(TrialError::Wrong(_))));
        }
    }
}
