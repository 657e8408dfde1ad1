//! One table and one chart of all the programs and commands in a study, across its sweeps.

use std::path::Path;

use super::block::ReportTable;
use super::chart::{Chart, Series};
use crate::analysis::{Estimate, ResultRow, varying};
use crate::experiment::{SweepAxis, Workload};
use crate::results::Metric;
use crate::units;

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
fn against_commands(row: &ResultRow, sweep: &[ResultRow]) -> String {
    let is_command = |row: &ResultRow| matches!(row.case.workload, Workload::Command { .. });
    let settings = |row: &ResultRow| {
        (row.case.transport.clone(), row.case.workers, row.case.batch, row.case.durable)
    };
    let commands =
        sweep.iter().filter(|other| is_command(other) && settings(other) == settings(row));
    let ratios = commands.filter(|_| !is_command(row)).filter_map(|command| {
        let ratio =
            row.estimate(Metric::Elapsed)?.median / command.estimate(Metric::Elapsed)?.median;
        Some(format!("{} × {}", units::number(ratio), command.case.workload.name()))
    });
    ratios.collect::<Vec<_>>().join(", ")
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
