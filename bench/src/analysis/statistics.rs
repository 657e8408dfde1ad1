//! Medians, with intervals that assume nothing of how the samples are distributed.

/// The confidence that an interval has, given enough samples.
const CONFIDENCE: f64 = 0.95;

/// A median and its confidence interval, whose ends are two of the samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The chance that such an interval holds the true median. Below six samples even their whole
    /// range has less than 95%.
    pub confidence: f64,
    /// The number of samples.
    pub count: usize,
}

impl Estimate {
    /// `None` without samples.
    pub fn of(mut samples: Vec<f64>) -> Option<Self> {
        samples.sort_by(f64::total_cmp);
        let (count, last) = (samples.len(), samples.len().checked_sub(1)?);
        let (dropped, confidence) = narrowest_interval(count);
        Some(Self {
            median: samples[last / 2].midpoint(samples[count / 2]),
            low: samples[dropped],
            high: samples[last - dropped],
            confidence,
            count,
        })
    }
}

/// How many of `count` sorted samples can be dropped from each end, and the confidence that is left.
///
/// Each sample falls below the true median with a chance of one half, so the number below it is
/// binomial. The chances are kept as logarithms, because 2⁻ⁿ is too small for a float from n = 1,075.
fn narrowest_interval(count: usize) -> (usize, f64) {
    let mut log_chance = -(count as f64);
    let mut confidence = 1.0 - 2.0 * log_chance.exp2();
    let mut dropped = 0;
    for below in 1..count {
        log_chance += ((count - below + 1) as f64 / below as f64).log2();
        let narrower = confidence - 2.0 * log_chance.exp2();
        if narrower < CONFIDENCE {
            break;
        }
        (dropped, confidence) = (below, narrower);
    }
    (dropped, confidence)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_the_tables_of_the_sign_test() {
        for (count, median, ranks, percent) in [
            (1, 1.0, (1.0, 1.0), 0.0),
            (5, 3.0, (1.0, 5.0), 93.8),
            (10, 5.5, (2.0, 9.0), 97.9),
            (20, 10.5, (6.0, 15.0), 95.9),
            (100, 50.5, (40.0, 61.0), 96.5),
            (1_074, 537.5, (505.0, 570.0), 95.3),
            (1_075, 538.0, (505.0, 571.0), 95.6),
            (1_000_000, 500_000.5, (499_020.0, 500_981.0), 95.0),
        ] {
            let found = Estimate::of((1..=count).rev().map(f64::from).collect()).unwrap();
            assert_eq!((found.median, (found.low, found.high)), (median, ranks));
            assert_eq!((found.confidence * 1000.0).round() / 10.0, percent);
        }
        assert_eq!(Estimate::of(Vec::new()), None);
    }
}
