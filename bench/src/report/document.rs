//! What a report says, in blocks that HTML and Markdown can both show.

use super::{Table, charts, slug, svg};
use crate::analysis::{Estimate, Row, group, varying};
use crate::experiment::{Cell, Measure, Sweep};
use crate::results::{Metric, Results, TransportRecord};
use crate::units;

const METHOD: &str = "Each trial has a new generator process, new worker processes with one slot each, and a \
    fleet of its own; every result is checked. Every combination has one trial before any has the next, in a \
    changing order. Figures are medians over the trials, and whiskers and brackets are confidence intervals of \
    the median. Latency counts from when a demand was due to be sent. A raw row makes the same round trips with \
    the client crate alone, one to a message, with threads for workers. CPU is in percent of one core.";

const MODEL: &str = "T = ⌈n/p⌉·Ts + cn·n + cp·p + cc for n demands on p workers, fitted to the timed rounds. The \
    error at a number of workers is that of a model fitted without it. gipsy bench plan answers questions with \
    these models.";

/// The transports that have the same colour in every study.
const USUAL: [&str; 5] = ["local", "amqp", "redis", "zmq", "zmq-store"];

/// All text in it is plain.
pub(super) enum Block {
    Heading(String),
    Text(String),
    List(Vec<String>),
    Table(Table),
    Plot { file: String, title: String, svg: String },
}

/// The whole report.
pub(super) fn whole(results: &Results) -> Vec<Block> {
    let mut blocks =
        vec![Block::Text(results.header.plan.description.clone()), Block::Text(setup(results))];
    blocks.extend([Block::Table(transports(results)), Block::List(gaps(results))]);
    for (index, rows) in results.rows().iter().enumerate() {
        let sweep = &results.header.plan.sweeps[index];
        blocks
            .extend([Block::Heading(sweep.title.clone()), Block::Text(sweep.description.clone())]);
        blocks.extend(plots(results, index, rows));
        blocks.extend([
            Block::Text(method(sweep, rows)),
            Block::Table(details(rows)),
            Block::List(notes(rows)),
        ]);
    }
    if let Some(table) = models(results) {
        blocks.extend([
            Block::Heading("Sizing a fleet".into()),
            Block::Text(MODEL.into()),
            Block::Table(table),
        ]);
    }
    blocks.extend([Block::Heading("Method".into()), Block::Text(METHOD.into())]);
    without_blanks(blocks)
}

/// The figures alone, for a page that has its own words around them.
pub(super) fn figures(results: &Results) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (index, rows) in results.rows().iter().enumerate() {
        blocks.extend(plots(results, index, rows));
        blocks.push(Block::List(notes(rows)));
    }
    blocks.extend(models(results).map(Block::Table));
    blocks.push(Block::Text(setup(results)));
    without_blanks(blocks)
}

fn without_blanks(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.retain(|block| match block {
        Block::Text(text) => !text.is_empty(),
        Block::List(items) => !items.is_empty(),
        _ => true,
    });
    blocks
}

fn setup(results: &Results) -> String {
    let header = &results.header;
    let mut software = vec![header.build.to_string()];
    software.extend(header.transports.iter().filter_map(|transport| transport.version.clone()));
    software.dedup();
    let mut text = format!(
        "Measured from {} with {}. Machine: {}.",
        header.started,
        software.join(", "),
        header.machine
    );
    let loads = || results.trials.iter().filter_map(|trial| trial.load_average);
    if let (Some(first), Some(highest)) = (loads().next(), loads().reduce(f32::max)) {
        text += &format!(" Load average: {first} before the first trial, {highest} at most.");
    }
    text
}

fn transports(results: &Results) -> Table {
    let used = results.header.transports.iter().filter(|it| it.unavailable.is_none());
    let row = |it: &TransportRecord| {
        vec![it.name.clone(), it.place.clone(), it.version.clone().unwrap_or_default()]
    };
    Table {
        header: ["Transport", "Where", "Version"].map(Into::into).into(),
        rows: used.map(row).collect(),
    }
}

/// What is missing from the results, and why.
fn gaps(results: &Results) -> Vec<String> {
    let transports = results.header.transports.iter();
    let missing = transports
        .filter_map(|it| Some(format!("{} is left out: {}", it.name, it.unavailable.as_ref()?)));
    let unfinished = results.rows().iter().flatten().any(|row| row.status() == "unfinished");
    let unfinished =
        unfinished.then(|| "the study was interrupted, so some rows have fewer trials".into());
    missing.chain(results.header.plan.left_out.clone()).chain(unfinished).collect()
}

fn plots(results: &Results, sweep: usize, rows: &[Row]) -> Vec<Block> {
    let others =
        results.header.transports.iter().map(|it| &*it.name).filter(|it| !USUAL.contains(it));
    let transports: Vec<_> = USUAL.into_iter().chain(others).collect();
    let mut blocks = Vec::new();
    for (index, chart) in charts(rows).into_iter().enumerate() {
        let file = format!("{}-{}-{}.svg", sweep + 1, index + 1, slug(chart.metric.title()));
        blocks.push(Block::Plot {
            file,
            svg: svg::render(&chart, &transports),
            title: chart.title.clone(),
        });
        blocks.extend(chart.table().map(Block::Table));
    }
    blocks
}

fn method(sweep: &Sweep, rows: &[Row]) -> String {
    let method = &sweep.method;
    let mut text = format!("{} for each row", units::several(method.repeats.into(), "trial"));
    if let Some(Cell { measure: Measure::Throughput { .. } | Measure::Latency { .. }, .. }) =
        rows.first().map(|it| it.cell)
    {
        text += &format!(
            ", with a warm-up of {:?} and a duration of {:?}",
            method.warm_up, method.duration
        );
    }
    if let Some(estimate) =
        Estimate::of(vec![0.0; method.repeats as usize]).filter(|it| it.count > 1)
    {
        text += &format!("; the intervals have {:.0}% confidence", 100.0 * estimate.confidence);
    }
    if !method.arguments.is_empty() {
        text += &format!(". Programs ran with {}", method.arguments.join(" "));
    }
    text + "."
}

impl Row<'_> {
    /// A figure's median and, if asked for, its interval. It is empty if nothing was measured.
    pub fn show(&self, metric: Metric, with_interval: bool) -> String {
        self.estimate(metric).map_or_else(String::new, |it| {
            let [median, low, high] = [it.median, it.low, it.high].map(|value| metric.show(value));
            if with_interval && low != high { format!("{median} [{low}, {high}]") } else { median }
        })
    }
}

/// Every figure of every row.
fn details(rows: &[Row]) -> Table {
    let differing = varying(rows.iter().map(|row| row.cell));
    let judges =
        |metric: &Metric| rows.iter().any(|row| Metric::judging(row.cell).contains(metric));
    let mut metrics = Metric::ALL.to_vec();
    metrics.retain(|&metric| rows.iter().any(|row| row.estimate(metric).is_some()));
    metrics.sort_by_key(|metric| !judges(metric));
    let line = |row: &Row| {
        let start = [
            row.cell.contestant(),
            row.cell.describe(differing.iter().copied()),
            row.status().into(),
        ];
        start
            .into_iter()
            .chain(metrics.iter().map(|metric| row.show(*metric, judges(metric))))
            .collect()
    };
    let header =
        ["Transport", "Case", "Status"].into_iter().chain(metrics.iter().map(|it| it.title()));
    Table { header: header.map(Into::into).collect(), rows: rows.iter().map(line).collect() }
}

/// What the trials of a sweep had to say, each after the rows that said it.
pub fn notes(rows: &[Row]) -> Vec<String> {
    let differing = varying(rows.iter().filter(|row| !row.cell.raw).map(|row| row.cell));
    let said = rows
        .iter()
        .flat_map(|row| row.notes().into_iter().map(|note| (note, row.cell.name(&differing))));
    let notes = group(said, |(note, _)| note.clone()).into_iter().map(|(note, rows)| {
        format!("{}: {note}", rows.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join("; "))
    });
    notes.collect()
}

fn models(results: &Results) -> Option<Table> {
    let fits = results.fits();
    let rows = fits.iter().map(|fit| {
        let constants =
            [fit.model.ts, fit.model.cn, fit.model.cp, fit.model.cc].map(units::seconds);
        [fit.cell.contestant(), fit.case()]
            .into_iter()
            .chain(constants)
            .chain([fit.show_errors()])
            .collect()
    });
    let header = ["Transport", "Case", "Ts", "cn", "cp", "cc", "Error at workers left out"];
    (!fits.is_empty())
        .then(|| Table { header: header.map(Into::into).into(), rows: rows.collect() })
}
