//! Tells what changed between two studies by more than their noise.

use super::{Estimate, Row};
use crate::experiment::Cell;
use crate::results::{Metric, Results};

/// With this many repeats on each side, chance alone parts two ranges 1 time in 35.
pub const FEWEST_REPEATS: usize = 4;

/// What a difference amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The second study did better.
    Better,
    /// The second study did worse.
    Worse,
    /// The intervals overlap, or the medians differ by less than the threshold.
    Noise,
    /// One side has fewer than [`FEWEST_REPEATS`].
    TooFewRepeats,
}

/// One figure of a cell that both studies measured.
pub struct Change<'a> {
    /// The cell.
    pub cell: &'a Cell,
    /// The figure.
    pub metric: Metric,
    /// In the first study.
    pub before: Estimate,
    /// In the second.
    pub after: Estimate,
}

impl Change<'_> {
    /// The change of the median, in percent.
    pub fn percent(&self) -> f64 {
        let (before, after) = (self.before.median, self.after.median);
        if before == after { 0.0 } else { 100.0 * (after - before) / before }
    }

    /// A change of less than `threshold` percent is noise, however steady the trials were.
    pub fn verdict(&self, threshold: f64) -> Verdict {
        let (before, after) = (self.before, self.after);
        let overlap = before.low <= after.high && after.low <= before.high;
        match after.median > before.median {
            _ if before.count.min(after.count) < FEWEST_REPEATS => Verdict::TooFewRepeats,
            _ if overlap || self.percent().abs() < threshold => Verdict::Noise,
            rose if rose == self.metric.is_gain() => Verdict::Better,
            _ => Verdict::Worse,
        }
    }
}

/// Two studies side by side.
pub struct Comparison<'a> {
    /// In the first study's order.
    pub changes: Vec<Change<'a>>,
    /// The cells that only the first study measured, and those that only the second did.
    pub unmatched: [Vec<&'a Cell>; 2],
}

impl<'a> Comparison<'a> {
    /// Pairs the cells that have the same settings.
    pub fn of(first: &'a Results, second: &'a Results) -> Self {
        let measured = |results: &'a Results| -> Vec<Row> {
            results.rows().into_iter().flatten().filter(|row| !row.trials.is_empty()).collect()
        };
        let (mut others, mut changes, mut alone) = (measured(second), Vec::new(), Vec::new());
        for row in measured(first) {
            let same = |other: &Row| {
                other.cell == row.cell && other.sweep.method.arguments == row.sweep.method.arguments
            };
            let Some(other) = others.iter().position(same).map(|index| others.remove(index)) else {
                alone.push(row.cell);
                continue;
            };
            changes.extend(Metric::judging(row.cell).iter().filter_map(|&metric| {
                Some(Change {
                    cell: row.cell,
                    metric,
                    before: row.estimate(metric)?,
                    after: other.estimate(metric)?,
                })
            }));
        }
        Self { changes, unmatched: [alone, others.iter().map(|row| row.cell).collect()] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::Settings;

    #[test]
    fn a_change_counts_only_if_it_is_clear_of_the_noise_and_large_enough() {
        let cell = &Settings::default().cross(&["local".into()]).unwrap().cells[0];
        let verdict = |metric, after: &[f64]| {
            let [before, after] =
                [&[99.0, 100.0, 100.0, 101.0], after].map(|it| Estimate::of(it.into()).unwrap());
            Change { cell, metric, before, after }.verdict(5.0)
        };
        assert_eq!(verdict(Metric::Throughput, &[120.0; 4]), Verdict::Better);
        assert_eq!(verdict(Metric::LatencyP50, &[120.0; 4]), Verdict::Worse);
        assert_eq!(verdict(Metric::Throughput, &[100.0, 120.0, 120.0, 120.0]), Verdict::Noise);
        assert_eq!(verdict(Metric::Throughput, &[103.0; 4]), Verdict::Noise);
        assert_eq!(verdict(Metric::Throughput, &[120.0; 3]), Verdict::TooFewRepeats);
    }
}
