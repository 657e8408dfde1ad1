//! Gathers the trials of each case into one row of results.

use std::collections::HashMap;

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
        let mut trials = HashMap::<_, Vec<_>>::new();
        for trial in &self.trials {
            trials.entry((trial.sweep, &trial.case)).or_default().push(trial);
        }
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
        let mut notes: Vec<&str> =
            self.trials.iter().flat_map(|it| &it.sample.notes).map(|it| &**it).collect();
        notes.sort_unstable();
        let counted = notes.chunk_by(|one, other| one == other).map(|same| match same.len() {
            count if count >= self.trials.len() => same[0].to_owned(),
            count => format!("{} ({count} of {} trials)", same[0], self.trials.len()),
        });
        self.errors.iter().map(|error| error.to_string()).chain(counted).collect()
    }
}

/// The axes along which some of these cases differ.
pub fn varying<'a>(cases: impl IntoIterator<Item = &'a Case> + Clone) -> Vec<SweepAxis> {
    let varies = |axis: &SweepAxis| {
        let mut phrases = cases.clone().into_iter().map(|case| axis.phrase(case));
        phrases.next().is_some_and(|first| phrases.any(|other| other != first))
    };
    SweepAxis::ALL.into_iter().filter(varies).collect()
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
