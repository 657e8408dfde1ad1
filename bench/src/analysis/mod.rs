//! Makes figures of trials: a row for each cell, comparisons, and a model for sizing a fleet.

pub mod compare;
pub mod curve;
pub mod fit;
mod model;
mod statistics;

use std::collections::HashMap;

pub use model::Model;
pub use statistics::Estimate;

use crate::experiment::{Axis, Cell, Sweep};
use crate::results::{Metric, Results, Trial};

/// A cell with its trials.
pub struct Row<'a> {
    /// The sweep that it belongs to.
    pub sweep: &'a Sweep,
    /// What was measured.
    pub cell: &'a Cell,
    /// Those that succeeded.
    pub trials: Vec<&'a Trial>,
    /// Why others failed.
    pub errors: Vec<&'a str>,
    /// Whether its transport did not answer.
    pub unavailable: bool,
}

impl Results {
    /// The rows of each sweep.
    pub fn rows(&self) -> Vec<Vec<Row<'_>>> {
        let mut trials = HashMap::<_, Vec<_>>::new();
        for trial in &self.trials {
            trials.entry((trial.sweep, &trial.cell)).or_default().push(trial);
        }
        let missing = |cell: &Cell| {
            self.header
                .transports
                .iter()
                .any(|it| it.name == cell.transport && it.unavailable.is_some())
        };
        let sweeps = self.header.plan.sweeps.iter().enumerate();
        let rows = sweeps.map(|(index, sweep)| {
            let row = |cell| {
                let mut trials = trials.remove(&(index, cell)).unwrap_or_default();
                let errors = trials.iter().filter_map(|trial| trial.error.as_deref()).collect();
                trials.retain(|trial| trial.error.is_none());
                Row { sweep, cell, trials, errors, unavailable: missing(cell) }
            };
            sweep.cells.iter().map(row).collect()
        });
        rows.collect()
    }
}

impl Row<'_> {
    /// A figure over its repeats, if they measured it.
    pub fn estimate(&self, metric: Metric) -> Option<Estimate> {
        Estimate::of(
            self.trials.iter().filter_map(|it| it.sample.metrics.get(&metric).copied()).collect(),
        )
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

    /// What its trials had to say, each once, and how often if not always.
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

/// The axes along which some of these cells differ.
pub fn varying<'a>(cells: impl IntoIterator<Item = &'a Cell> + Clone) -> Vec<Axis> {
    let varies = |axis: &Axis| {
        let mut phrases = cells.clone().into_iter().map(|cell| axis.phrase(cell));
        phrases.next().is_some_and(|first| phrases.any(|other| other != first))
    };
    Axis::ALL.into_iter().filter(varies).collect()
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
