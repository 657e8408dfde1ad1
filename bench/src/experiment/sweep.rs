//! Crosses the lists of a sweep into cases.

use std::num::NonZeroUsize;
use std::time::Duration;

use dmf_core::agent::MAX_FRAME;
use dmf_core::dispatcher::Batch;
use dmf_core::value::MAX_SIZE;
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

use super::case::{Case, Measure};
use super::error::ExperimentError;
use super::settings::Settings;
use super::workload::Workload;
use crate::units;

const MAX_CASES: u64 = 10_000;
const MAX_REPEATS: u64 = 1000;
const MAX_WORKERS: u64 = 1024;
const MAX_DEMANDS: u64 = 1_000_000_000;
const MAX_SECONDS: u64 = 24 * 60 * 60;
/// A payload starts with its demand's number.
const SMALLEST_PAYLOAD: u64 = 8;

/// Cases that are measured in one way, and shown together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// Its heading in the report.
    pub title: String,
    /// What the report says below the heading.
    pub description: String,
    /// How each case is measured.
    pub method: TrialMethod,
    /// Its cases. Those that differ only in their transport are next to each other.
    #[serde(rename = "cells")]
    pub cases: Vec<Case>,
}

impl Sweep {
    /// Whether it has a command. Its programs are then timed from start to exit, as commands are.
    pub fn has_command(&self) -> bool {
        self.cases.iter().any(|case| matches!(case.workload, Workload::Command { .. }))
    }
}

/// How the trials of a case are run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialMethod {
    /// How many trials each case has.
    pub repeats: u32,
    /// How long a trial runs before it is timed.
    pub warm_up: Duration,
    /// How long a trial is timed.
    pub duration: Duration,
    /// The most demands that a timed round keeps outstanding, if that is less than the window.
    pub in_flight: Option<u32>,
    /// Flags for `gipsy run`.
    pub arguments: Vec<String>,
}

impl Settings {
    /// Every combination of the lists, on transports with these names.
    pub fn cross(&self, transports: &[String]) -> Result<Sweep, ExperimentError> {
        let method = self.method()?;
        let measures = self.measures()?;
        let loads = self.loads(measures[0])?;
        let (workers, batches) = match measures[0] {
            Measure::Capacity { .. } => (vec![0], vec![None]),
            _ => (
                given(&self.workers, |count| count.get()).unwrap_or(vec![1, 2, 4]),
                given(&self.batches, |batch| match batch {
                    Batch::Auto => None,
                    Batch::Fixed(size) => Some(*size),
                })
                .unwrap_or(vec![None]),
            ),
        };
        at_most("workers", workers.iter().copied().max().unwrap_or(0).into(), MAX_WORKERS)?;
        let durable = self.durable.clone().unwrap_or(vec![false]);
        let lengths =
            [measures.len(), workers.len(), batches.len(), durable.len(), transports.len()];
        let size = lengths.iter().fold(loads.len(), |size, length| size.saturating_mul(*length));
        at_most("combinations in a sweep", size as u64, MAX_CASES)?;

        let cases = iproduct!(loads, &measures, workers, durable, &batches, transports).map(
            |((workload, payload_bytes), &measure, workers, durable, &batch, transport)| Case {
                transport: transport.clone(),
                raw: false,
                workload,
                workers,
                payload_bytes,
                batch,
                durable,
                measure,
            },
        );
        // A raw case follows the case with `--batch 1`, or else the case with the first batch size.
        let beside = batches.iter().find(|&&batch| batch == UNBATCHED).unwrap_or(&batches[0]);
        let with_raw = |case: Case| {
            let wanted = self.raw != Some(false) && case.batch == *beside;
            let raw = raw_case(&case).filter(|_| wanted);
            [Some(case), raw].into_iter().flatten()
        };
        let name = measures[0].to_string();
        Ok(Sweep {
            title: self.title.clone().unwrap_or_else(|| name[..1].to_uppercase() + &name[1..]),
            description: self.description.clone().unwrap_or_default(),
            method,
            cases: cases.flat_map(with_raw).unique().collect(),
        })
    }

    fn method(&self) -> Result<TrialMethod, ExperimentError> {
        let usual = Duration::from_millis(if self.memory_cap.is_some() { 20_000 } else { 500 });
        let method = TrialMethod {
            repeats: self.repeats.map_or(5, |count| count.get()),
            warm_up: self.warm_up.map_or(Duration::from_millis(200), Into::into),
            duration: self.duration.map_or(usual, Into::into),
            in_flight: self.in_flight.map(|count| count.get()),
            arguments: self.arguments.clone().unwrap_or_default(),
        };
        at_most("repeats", method.repeats.into(), MAX_REPEATS)?;
        at_most("seconds in a trial", method.warm_up.max(method.duration).as_secs(), MAX_SECONDS)?;
        if method.duration.is_zero() {
            return refuse("the duration must be above 0");
        }
        if method.arguments.iter().any(|argument| argument.starts_with("--transport")) {
            return refuse(
                "the study chooses a program's transport; leave it out of its arguments",
            );
        }
        Ok(method)
    }

    fn measures(&self) -> Result<Vec<Measure>, ExperimentError> {
        let most = self.demands.iter().flatten().max().map_or(0, |count| count.get());
        at_most("demands", most, MAX_DEMANDS)?;
        let kinds = [
            given(&self.demands, |count| Measure::Throughput { demands: Some(count.get()) }),
            given(&self.rates, |rate| Measure::Latency { rate: rate.get() }),
            given(&self.faults, |&fault| Measure::Recovery { fault }),
            self.memory_cap.map(|cap| vec![Measure::Capacity { cap_bytes: cap.0 }]),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (None, _) => Ok(vec![Measure::Throughput { demands: None }]),
            (Some(measures), None) => Ok(measures),
            _ => refuse(
                "a sweep measures one thing: give only one of demands, rates, faults and memory-cap",
            ),
        }
    }

    /// The workloads, with `payload` once for each size.
    fn loads(&self, measure: Measure) -> Result<Vec<(Workload, Option<u64>)>, ExperimentError> {
        let fills = matches!(measure, Measure::Capacity { .. });
        let workloads = self.workloads.clone().unwrap_or_else(|| match measure {
            _ if fills || self.payloads.is_some() => vec![Workload::Payload],
            Measure::Recovery { .. } => vec![Workload::Sleep(Duration::from_millis(10))],
            Measure::Latency { .. } => vec![Workload::Noop],
            _ => vec![Workload::Pi],
        });
        if self.payloads.is_some() && !workloads.contains(&Workload::Payload) {
            return refuse("payload sizes are only for the workload `payload`");
        }
        let sizes = given(&self.payloads, |size| size.0).unwrap_or(vec![1024]);
        let largest = match measure {
            Measure::Capacity { cap_bytes } => cap_bytes.min(MAX_FRAME as u64),
            _ => MAX_SIZE as u64,
        };
        if sizes.iter().any(|size| !(SMALLEST_PAYLOAD..=largest).contains(size)) {
            let limit = units::bytes(largest as f64);
            return refuse(&format!("a payload must have from {SMALLEST_PAYLOAD} B to {limit}"));
        }
        let mut loads = Vec::new();
        for workload in workloads {
            match workload {
                Workload::Payload => {
                    loads.extend(sizes.iter().map(|&size| (Workload::Payload, Some(size))));
                }
                _ if fills => return refuse("a broker is filled with the workload `payload` only"),
                _ if workload.is_process()
                    && measure != (Measure::Throughput { demands: None }) =>
                {
                    return refuse(
                        "a program or a command is timed whole, so it takes no demands, rates or faults",
                    );
                }
                _ => loads.push((workload, None)),
            }
        }
        Ok(loads)
    }
}

const UNBATCHED: Option<NonZeroUsize> = Some(NonZeroUsize::MIN);

/// The raw case that makes the same round trips as `case`, if there can be one.
fn raw_case(case: &Case) -> Option<Case> {
    let echoes = matches!(case.workload, Workload::Noop | Workload::Payload);
    let timed = matches!(case.measure, Measure::Throughput { .. } | Measure::Latency { .. });
    let one_message = case.payload_bytes.is_none_or(|size| size <= MAX_FRAME as u64);
    (echoes && timed && one_message && !case.durable).then(|| Case {
        raw: true,
        batch: UNBATCHED,
        ..case.clone()
    })
}

fn given<T, U>(list: &Option<Vec<T>>, convert: impl Fn(&T) -> U) -> Option<Vec<U>> {
    list.as_ref().map(|list| list.iter().map(convert).collect())
}

fn at_most(what: &str, count: u64, limit: u64) -> Result<(), ExperimentError> {
    match [count, limit].map(units::count) {
        _ if count <= limit => Ok(()),
        [count, limit] => refuse(&format!("{count} {what} are more than the limit of {limit}")),
    }
}

fn refuse<T>(why: &str) -> Result<T, ExperimentError> {
    Err(ExperimentError(why.into()))
}
