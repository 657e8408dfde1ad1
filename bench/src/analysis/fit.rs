//! Fits a [`Model`] to timed rounds, and finds out how well it predicts.

use std::collections::BTreeSet;
use std::iter::zip;

use itertools::Itertools;

use super::model::Model;
use super::row::{ResultRow, group};
use super::statistics::Estimate;
use crate::experiment::{Case, Measure, SweepAxis};
use crate::results::Results;

/// A fit needs this many numbers of workers, because it is tested by leaving each one out.
pub const FEWEST_WORKER_COUNTS: usize = 3;

/// The model of one transport under one workload.
pub struct ModelFit<'a> {
    /// One of the cases that it was fitted to. The others differ in their workers and demands.
    pub case: &'a Case,
    /// Fitted to all their rounds.
    pub model: Model,
    /// For each number of workers, by what percentage a model fitted without it misses its rounds'
    /// times: the median, without sign.
    pub errors: Vec<(u64, f64)>,
}

#[derive(Clone, Copy)]
struct Round {
    demands: u64,
    workers: u64,
    seconds: f64,
}

impl ModelFit<'_> {
    /// Its workload and settings, in words.
    pub fn describe(&self) -> String {
        self.case.describe_without(&[SweepAxis::Workers, SweepAxis::Demands])
    }

    /// Its errors, in words.
    pub fn show_errors(&self) -> String {
        self.errors.iter().map(|(workers, error)| format!("{error:.0}% at {workers}")).join(", ")
    }
}

impl Results {
    /// A model of each transport and built-in workload that was timed on enough numbers of workers.
    pub fn fits(&self) -> Vec<ModelFit<'_>> {
        let rows = self.rows().into_iter().flatten().filter(|row| !row.case.raw);
        let key = |row: &ResultRow| Case {
            workers: 0,
            measure: Measure::Throughput { demands: None },
            ..row.case.clone()
        };
        let fits = group(rows, key).into_iter().filter_map(|(_, rows)| {
            let timed = || {
                rows.iter().flat_map(|row| &row.trials).filter(|it| !it.sample.rounds.is_empty())
            };
            let rounds = timed().flat_map(|trial| {
                let workers = trial.case.workers.max(1).into();
                trial.sample.rounds.iter().map(move |&(demands, seconds)| Round {
                    demands,
                    workers,
                    seconds,
                })
            });
            let rounds: Vec<_> = rounds.collect();
            let errors = errors_when_left_out(&rounds)?;
            Some(ModelFit { case: &timed().copied().next()?.case, model: fit(&rounds)?, errors })
        });
        fits.collect()
    }
}

fn errors_when_left_out(rounds: &[Round]) -> Option<Vec<(u64, f64)>> {
    let counts: BTreeSet<u64> = rounds.iter().map(|round| round.workers).collect();
    let error = |&workers: &u64| {
        let (left_out, kept): (Vec<Round>, Vec<Round>) =
            rounds.iter().partition(|it| it.workers == workers);
        let model = fit(&kept)?;
        let misses = left_out.iter().map(|round| 100.0 * miss(&model, round).abs());
        Some((workers, Estimate::of(misses.collect())?.median))
    };
    (counts.len() >= FEWEST_WORKER_COUNTS).then(|| counts.iter().map(error).collect())?
}

/// The model's error for a round, as a share of the round's time.
fn miss(model: &Model, round: &Round) -> f64 {
    model.time(round.demands, round.workers) / round.seconds - 1.0
}

/// Least squares of the relative errors, with no constant negative. The best such fit is the plain
/// one of some subset of the constants, and there are only fifteen.
fn fit(rounds: &[Round]) -> Option<Model> {
    let squares =
        |model: &Model| rounds.iter().map(|round| miss(model, round).powi(2)).sum::<f64>();
    let models = (1..16).filter_map(|subset| solve(rounds, subset));
    models.min_by(|one, other| squares(one).total_cmp(&squares(other)))
}

/// Solves the normal equations for the constants whose bits are set. The others are 0.
fn solve(rounds: &[Round], subset: u8) -> Option<Model> {
    let is_free = |index: usize| subset >> index & 1 == 1;
    let mut equations = [[0.0; 5]; 4];
    for round in rounds {
        let [a, b, c, d] =
            Model::terms(round.demands, round.workers).map(|term| term / round.seconds);
        let terms = [a, b, c, d, 1.0];
        for (equation, weight) in zip(&mut equations, terms) {
            zip(equation, terms).for_each(|(sum, term)| *sum += weight * term);
        }
    }
    let scales: [f64; 4] = std::array::from_fn(|index| equations[index][index]);
    for index in (0..4).filter(|&index| is_free(index)) {
        let pivot = equations[index];
        // The rounds cannot tell this constant from those before it.
        if pivot[index] <= 1e-9 * scales[index] {
            return None;
        }
        for (_, equation) in equations.iter_mut().enumerate().filter(|(other, _)| *other != index) {
            let factor = equation[index] / pivot[index];
            zip(equation, pivot).for_each(|(term, above)| *term -= factor * above);
        }
    }
    let constants @ [ts, cn, cp, cc] = std::array::from_fn(|index| {
        if is_free(index) { equations[index][4] / equations[index][index] } else { 0.0 }
    });
    constants.iter().all(|constant| *constant >= 0.0).then_some(Model { ts, cn, cp, cc })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds(seconds: impl Fn(u64, u64) -> f64) -> Vec<Round> {
        let sizes = [1, 2, 4, 8].into_iter().flat_map(|workers| [(25, workers), (200, workers)]);
        sizes
            .map(|(demands, workers)| Round {
                demands,
                workers,
                seconds: seconds(demands, workers),
            })
            .collect()
    }

    #[test]
    fn the_constants_behind_exact_times_are_recovered() {
        let truth = Model { ts: 10.0, cn: 2.5, cp: 2.0, cc: 10.0 };
        let rounds = rounds(|demands, workers| truth.time(demands, workers));
        assert_eq!(fit(&rounds).unwrap().to_string(), truth.to_string());
        assert!(errors_when_left_out(&rounds).unwrap().iter().all(|(_, error)| *error < 1e-6));
    }

    #[test]
    fn times_of_another_shape_give_no_negative_constant_and_show_in_the_errors() {
        let rounds = rounds(|demands, workers| demands as f64 / (workers * workers) as f64);
        let Model { ts, cn, cp, cc } = fit(&rounds).unwrap();
        assert!(ts > 0.0 && cn >= 0.0 && cp >= 0.0 && cc >= 0.0);
        assert!(errors_when_left_out(&rounds).unwrap()[0].1 > 50.0);
        assert!(errors_when_left_out(&rounds[..4]).is_none());
    }
}
