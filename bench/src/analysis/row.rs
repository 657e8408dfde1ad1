//! Gathers the trials of each case into one row of results.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::statistics::Estimate;
use crate::experiment::{Case, Sweep, SweepAxis};
use crate::results::{Metric, Results, Trial};

/// A case with its trials.
pub struct ResultRow<'a> {
    /// The sweep that it belongs to.
    pub sweep: &'a Sweep,
    /// What was measured.
    pub case: &'a Case,
    /// The trials that succeeded.
    pub trials: Vec<&'a Trial>,
    /// Why the other trials failed.
    pub errors: Vec<&'a str>,
    /// Whether its transport did not answer.
    pub unavailable: bool,
}

impl Results {
    /// The rows of each sweep.
    pub fn rows(&self) -> Vec<Vec<ResultRow<'_>>> {
        let mut trials = self.trials.iter().into_group_map_by(|trial| (trial.sweep, &trial.case));
        let missing = |case: &Case| {
            self.header
                .transports
                .iter()
                .any(|it| it.name == case.transport && it.unavailable.is_some())
        };
        let sweeps = self.header.plan.sweeps.iter().enumerate();
        let rows = sweeps.map(|(index, sweep)| {
            let row = |case| {
                let mut trials = trials.remove(&(index, case)).unwrap_or_default();
                let errors = trials.iter().filter_map(|trial| trial.error.as_deref()).collect();
                trials.retain(|trial| trial.error.is_none());
                ResultRow { sweep, case, trials, errors, unavailable: missing(case) }
            };
            sweep.cases.iter().map(row).collect()
        });
        rows.collect()
    }
}

impl ResultRow<'_> {
    /// A figure over its repeats, if they measured it.
    pub fn estimate(&self, metric: Metric) -> Option<Estimate> {
        Estimate::of(
            self.trials.iter().filter_map(|it| it.sample.metrics.get(&metric).copied()).collect(),
        )
    }

    /// A figure's median and, if asked for, its interval. It is empty if nothing was measured.
    pub fn show(&self, metric: Metric, with_interval: bool) -> String {
        self.estimate(metric).map_or_else(String::new, |it| {
            let [median, low, high] = [it.median, it.low, it.high].map(|value| metric.show(value));
            if with_interval && low != high { format!("{median} [{low}, {high}]") } else { median }
        })
    }

    /// `ok`, `failed`, `unavailable` or `unfinished`.
    pub fn status(&self) -> &'static str {
        match self.trials.len() {
            _ if !self.errors.is_empty() => "failed",
            count if count >= self.sweep.method.repeats as usize => "ok",
            _ if self.unavailable => "unavailable",
            _ => "unfinished",
        }
    }

    /// Its errors, and each note of its trials once, with a count if only some trials have it.
    pub fn notes(&self) -> Vec<String> {
        let notes = self.trials.iter().flat_map(|it| &it.sample.notes).sorted();
        let counted = notes.dedup_with_count().map(|(count, note)| match self.trials.len() {
            trials if count >= trials => note.clone(),
            trials => format!("{note} ({count} of {trials} trials)"),
        });
        self.errors.iter().map(|error| error.to_string()).chain(counted).collect()
    }
}

/// The axes along which some of these cases differ.
pub fn varying<'a>(cases: impl IntoIterator<Item = &'a Case> + Clone) -> Vec<SweepAxis> {
    let phrases = |axis: SweepAxis| cases.clone().into_iter().map(move |case| axis.phrase(case));
    SweepAxis::iter().filter(|&axis| !phrases(axis).all_equal()).collect()
}

/// Gathers the items that have one key, in the order in which the keys first come.
pub(crate) fn group<T, K: PartialEq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, members)) => members.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}
