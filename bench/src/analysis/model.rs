//! How long a number of demands takes on a number of workers.

use std::{fmt, iter};

use crate::units;

/// T = ⌈n/p⌉·Ts + cn·n + cp·p + cc, for n demands on p workers. All are seconds, and none is negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    /// A worker's time for one demand.
    pub ts: f64,
    /// The cost of each demand that more workers do not share.
    pub cn: f64,
    /// The cost of each worker.
    pub cp: f64,
    /// The cost of a run.
    pub cc: f64,
}

impl Model {
    /// What each constant is multiplied by.
    pub(super) fn terms(demands: u64, workers: u64) -> [f64; 4] {
        [demands.div_ceil(workers), demands, workers, 1].map(|term| term as f64)
    }

    /// The seconds that some demands take on at least one worker.
    pub fn time(&self, demands: u64, workers: u64) -> f64 {
        let constants = [self.ts, self.cn, self.cp, self.cc];
        iter::zip(Self::terms(demands, workers), constants)
            .map(|(term, constant)| term * constant)
            .sum()
    }

    /// The most workers that still help: the fewest that give the shortest time.
    pub fn most_useful(&self, demands: u64) -> u64 {
        let time = |workers: &u64| self.time(demands, *workers);
        useful(demands).min_by(|one, other| time(one).total_cmp(&time(other))).unwrap_or(1)
    }

    /// The fewest workers that meet a deadline, if any number does.
    pub fn needed(&self, demands: u64, deadline: f64) -> Option<u64> {
        useful(demands).find(|&workers| self.time(demands, workers) <= deadline)
    }
}

/// The numbers of workers at which the busiest has fewer demands than with one worker less. There
/// are about 2√n, and any other number only adds cost.
fn useful(demands: u64) -> impl Iterator<Item = u64> {
    iter::successors(Some(1), move |&workers| {
        let share = demands.div_ceil(workers);
        (share > 1).then(|| demands.div_ceil(share - 1))
    })
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ts, cn, cp, cc] = [self.ts, self.cn, self.cp, self.cc].map(units::seconds);
        write!(out, "Ts = {ts}, cn = {cn}, cp = {cp}, cc = {cc}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: Model = Model { ts: 10.0, cn: 2.5, cp: 2.0, cc: 10.0 };

    #[test]
    fn the_published_example_comes_out() {
        assert_eq!(EXAMPLE.needed(100, 500.0), Some(5));
        assert_eq!([3, 4, 5].map(|workers| EXAMPLE.time(100, workers)), [606.0, 518.0, 470.0]);
        assert_eq!(EXAMPLE.most_useful(100), 20);
        assert_eq!(EXAMPLE.needed(100, 349.0), None);
    }

    #[test]
    fn the_answers_are_those_of_trying_every_number_of_workers() {
        for demands in 1..300 {
            let times: Vec<f64> =
                (1..=demands).map(|workers| EXAMPLE.time(demands, workers)).collect();
            let within =
                |limit| times.iter().position(|&time| time <= limit).map(|index| index as u64 + 1);
            let shortest = times.iter().copied().fold(f64::MAX, f64::min);
            assert_eq!(Some(EXAMPLE.most_useful(demands)), within(shortest));
            assert_eq!(EXAMPLE.needed(demands, 600.0), within(600.0));
        }
    }
}
