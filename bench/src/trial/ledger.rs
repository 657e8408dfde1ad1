//! The account of a trial's demands, which are numbered from 0.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::{Outcome, TrialError};

/// Sees that each demand gets exactly one result, and that results keep coming.
pub struct Ledger {
    /// The first demand without a result.
    pub oldest: u64,
    /// From there on, whether each has one.
    answered: VecDeque<bool>,
    pub outstanding: usize,
    pub last_heard: Instant,
}

impl Ledger {
    pub fn new() -> Self {
        Self { oldest: 0, answered: VecDeque::new(), outstanding: 0, last_heard: Instant::now() }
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
            self.last_heard = Instant::now();
        }
        let first = self.next();
        self.answered.resize(self.answered.len() + count, false);
        self.outstanding += count;
        first..self.next()
    }

    pub fn settle(&mut self, numbers: &[u64]) -> Outcome<()> {
        for &number in numbers {
            let place = number.checked_sub(self.oldest);
            match place.and_then(|place| self.answered.get_mut(place as usize)) {
                Some(answered) if !*answered => *answered = true,
                _ => return Err(TrialError::Wrong(format!("demand {number} was not outstanding"))),
            }
            self.outstanding -= 1;
            self.last_heard = Instant::now();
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
        let mut ledger = Ledger::new();
        assert_eq!(ledger.open(3), 0..3);
        ledger.settle(&[2, 0]).unwrap();
        assert_eq!((ledger.oldest, ledger.outstanding), (1, 1));
        for number in [0, 2, 3] {
            assert!(matches!(ledger.settle(&[number]), Err(TrialError::Wrong(_))));
        }
    }
}
