//! One table and one chart of all the programs and commands in a study, across its sweeps.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::block::ReportTable;
use super::chart::{Chart, Series};
use crate::analysis::{Estimate, ResultRow, varying};
use crate::experiment::{SweepAxis, Workload};
use crate::results::Metric;
use crate::units;

/// Fewer ratios than this are taken in at a glance.
const MIN_FOR_MEAN: usize = 10;

/// Each measured program and command, with the rows of its sweep.
fn measured<'r, 'a>(
    sweeps: &'r [Vec<ResultRow<'a>>],
) -> impl Iterator<Item = (&'r ResultRow<'a>, &'r [ResultRow<'a>])> {
    let all = sweeps.iter().flat_map(|rows| rows.iter().map(move |row| (row, &rows[..])));
    all.filter(|(row, _)| row.case.workload.is_process() && !row.trials.is_empty())
}

/// The title of a row's sweep, and what tells the row from the others in it.
fn name(row: &ResultRow, sweep: &[ResultRow]) -> String {
    let mut parts = vec![row.sweep.title.clone()];
    if sweep.iter().any(|other| other.case.transport != row.case.transport) {
        parts.push(row.case.transport.clone());
    }
    for axis in varying(sweep.iter().map(|row| row.case)) {
        parts.extend(match (axis, &row.case.workload) {
            (SweepAxis::Workload, Workload::Program(path)) => {
                Path::new(path).file_name().map(|name| name.to_string_lossy().into())
            }
            _ => axis.phrase(row.case),
        });
    }
    parts.join(", ")
}

/// A program's time as a multiple of each command's that ran with the same settings.
fn ratios<'r>(row: &ResultRow, sweep: &'r [ResultRow]) -> Vec<(&'r str, f64)> {
    let is_command = |row: &ResultRow| matches!(row.case.workload, Workload::Command { .. });
    let settings = |row: &ResultRow| {
        (row.case.transport.clone(), row.case.workers, row.case.batch, row.case.durable)
    };
    let commands =
        sweep.iter().filter(|other| is_command(other) && settings(other) == settings(row));
    let ratios = commands.filter(|_| !is_command(row)).filter_map(|command| {
        let ratio =
            row.estimate(Metric::Elapsed)?.median / command.estimate(Metric::Elapsed)?.median;
        Some((command.case.workload.name(), ratio))
    });
    ratios.collect()
}

fn against_commands(row: &ResultRow, sweep: &[ResultRow]) -> String {
    let show = |(command, ratio)| format!("{} × {command}", units::number(ratio));
    ratios(row, sweep).into_iter().map(show).join(", ")
}

/// For each command that many programs ran beside, the geometric mean and the worst of their ratios.
pub fn means(sweeps: &[Vec<ResultRow>]) -> Vec<String> {
    let mut by_command: BTreeMap<&str, Vec<(f64, &str)>> = BTreeMap::new();
    for (row, sweep) in measured(sweeps) {
        for (command, ratio) in ratios(row, sweep) {
            by_command.entry(command).or_default().push((ratio, &row.sweep.title));
        }
    }
    by_command.into_iter().filter_map(|(command, ratios)| mean(command, &ratios)).collect()
}

/// Each ratio comes with the title of its sweep.
fn mean(command: &str, ratios: &[(f64, &str)]) -> Option<String> {
    let count = Some(ratios.len()).filter(|&count| count >= MIN_FOR_MEAN)?;
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / count as f64).exp();
    let (worst, title) = ratios.iter().max_by(|one, other| one.0.total_cmp(&other.0))?;
    let (mean, worst) = (units::number(mean), units::number(*worst));
    Some(format!(
        "Over {count} programs, the geometric mean is {mean} × {command}, and the worst is {worst} ({title})."
    ))
}

/// A program without procedures makes no demands, so its rate of 0 says nothing.
fn throughput(row: &ResultRow) -> Option<Estimate> {
    row.estimate(Metric::Throughput).filter(|rate| rate.median > 0.0)
}

/// The table, without the columns that would be blank.
pub fn table(sweeps: &[Vec<ResultRow>]) -> Option<ReportTable> {
    const HEADER: [&str; 5] = ["Run", "Time", "Against", "Throughput", "Peak memory"];
    let line = |(row, sweep)| {
        [
            name(row, sweep),
            row.show(Metric::Elapsed, false),
            against_commands(row, sweep),
            throughput(row).map(|rate| Metric::Throughput.show(rate.median)).unwrap_or_default(),
            row.show(Metric::GeneratorMemory, false),
        ]
    };
    let lines: Vec<_> = measured(sweeps).map(line).collect();
    let is_used = |column: &usize| lines.iter().any(|line| !line[*column].is_empty());
    let used: Vec<_> = (0..HEADER.len()).filter(is_used).collect();
    let select = |line: &[String; 5]| used.iter().map(|&column| line[column].clone()).collect();
    (!lines.is_empty()).then(|| ReportTable {
        header: select(&HEADER.map(String::from)),
        rows: lines.iter().map(select).collect(),
    })
}

/// A bar for each throughput, the highest first.
pub fn chart<'a>(sweeps: &[Vec<ResultRow<'a>>]) -> Option<Chart<'a>> {
    let bars = measured(sweeps).filter_map(|(row, sweep)| {
        Some(Series {
            name: name(row, sweep),
            case: row.case,
            points: vec![(0.0, throughput(row)?)],
        })
    });
    let mut series: Vec<_> = bars.collect();
    series.sort_by(|one, other| other.points[0].1.median.total_cmp(&one.points[0].1.median));
    let metric = Metric::Throughput;
    (!series.is_empty()).then(|| Chart { title: metric.title().into(), metric, axis: None, series })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ratios_get_a_geometric_mean_and_a_worst_case() {
        let ratios = [[(1.0, "quick"), (4.0, "slow")]; 5].concat();
        let expected = "Over 10 programs, the geometric mean is 2 × C, and the worst is 4 (slow).";
        assert_eq!(mean("C", &ratios).as_deref(), Some(expected));
        assert_eq!(mean("C", &ratios[..2]), None);
    }
}
