//! `results.csv`: a row for each cell, and a column for each setting and figure.

use crate::analysis::Row;
use crate::experiment::{Axis, Measure};
use crate::results::{Metric, Results};
use crate::units;

type Column = (&'static str, fn(&Row) -> Option<String>);

const SETTINGS: &[Column] = &[
    ("sweep", |row| text(&row.sweep.title)),
    ("measure", |row| text(row.cell.measure.name())),
    ("transport", |row| text(&row.cell.transport)),
    ("raw", |row| Some(row.cell.raw.to_string())),
    ("workload", |row| text(row.cell.workload.name())),
    ("task_us", |row| Axis::Task.position(row.cell).map(|seconds| number(seconds * 1e6))),
    ("payload_bytes", |row| position(Axis::Payload, row)),
    ("workers", |row| Some(row.cell.workers.to_string())),
    ("batch", |row| Some(row.cell.batch().to_string())),
    ("durable", |row| Some(row.cell.durable.to_string())),
    ("demands", |row| position(Axis::Demands, row)),
    ("offered_per_s", |row| position(Axis::Rate, row)),
    ("fault", |row| match row.cell.measure {
        Measure::Recovery { fault } => text(fault.name()),
        _ => None,
    }),
    ("memory_cap_bytes", |row| position(Axis::Cap, row)),
    ("status", |row| text(row.status())),
    ("repeats", |row| Some(row.trials.len().to_string())),
    ("confidence_percent", |row| {
        row.estimate(Metric::judging(row.cell)[0]).map(|it| number(100.0 * it.confidence))
    }),
];

/// The figures whose intervals have columns too.
const BOUNDED: [Metric; 7] = {
    use Metric::*;
    [Throughput, Elapsed, Efficiency, LatencyP50, LatencyP99, Held, Recovery]
};

pub(super) fn render(results: &Results) -> Vec<u8> {
    let mut header: Vec<String> = SETTINGS.iter().map(|(name, _)| name.to_string()).collect();
    for &metric in Metric::ALL {
        header.extend(
            ["", "low_", "high_"]
                .iter()
                .take(width(metric))
                .map(|it| format!("{it}{}", metric.column())),
        );
    }
    header.push("notes".into());
    let line = |row: Row| {
        let mut line: Vec<_> = SETTINGS.iter().map(|(_, value)| value(&row)).collect();
        for &metric in Metric::ALL {
            let values = row.estimate(metric).map(|it| [it.median, it.low, it.high]);
            line.extend((0..width(metric)).map(|index| values.map(|values| number(values[index]))));
        }
        line.push(text(&row.notes().join("; ")));
        line.into_iter().map(Option::unwrap_or_default).collect()
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in [header].into_iter().chain(results.rows().into_iter().flatten().map(line)) {
        writer.write_record(record).expect("writing to memory cannot fail");
    }
    writer.into_inner().expect("writing to memory cannot fail")
}

fn width(metric: Metric) -> usize {
    if BOUNDED.contains(&metric) { 3 } else { 1 }
}

fn position(axis: Axis, row: &Row) -> Option<String> {
    axis.position(row.cell).map(|position| position.to_string())
}

fn number(value: f64) -> String {
    if value.fract() == 0.0 { value } else { units::significant(value, 6) }.to_string()
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text.
fn text(text: &str) -> Option<String> {
    let runs =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    Some(format!("{}{text}", if runs { "'" } else { "" }))
}
