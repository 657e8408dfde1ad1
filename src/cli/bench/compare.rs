//! `gipsy bench compare`.

use std::path::PathBuf;

use clap::Args;
use gipsy_bench::analysis::compare::{FEWEST_REPEATS, MetricChange, Significance, StudyComparison};
use gipsy_bench::results::Results;

use crate::cli::console;
use crate::cli::error::CommandError;

#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  gipsy bench compare before after
  gipsy bench compare before after --threshold 10 --all")]
pub struct CompareFlags {
    /// The folder of the earlier study
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The folder of the later study
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Take a change of less than this for noise, even if the intervals do not overlap
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    threshold: u16,
    /// List the figures that did not change too
    #[arg(long)]
    all: bool,
}

pub fn compare(options: &CompareFlags) -> Result<(), CommandError> {
    let (before, after) = (Results::open(&options.before)?, Results::open(&options.after)?);
    let StudyComparison { changes, unmatched } = StudyComparison::of(&before, &after);
    if changes.is_empty() {
        return Err(CommandError::usage(
            "the two studies measured no combination of settings in common",
        ));
    }
    let mut lines = Vec::new();
    for (name, Results { header, .. }) in [("A", &before), ("B", &after)] {
        lines.push(format!("{name}: {}, {}; {}", header.started, header.build, header.machine));
    }
    let significance = |change: &MetricChange| change.significance(options.threshold.into());
    let word = |significance| match significance {
        Significance::Better => "better",
        Significance::Worse => "worse",
        Significance::Noise => "within noise",
        Significance::TooFewRepeats => "cannot tell",
    };
    let row = |change: &MetricChange| {
        let [before, after] = [change.before, change.after].map(|it| change.metric.show(it.median));
        let percent = format!("{:+.1}%", change.percent());
        [
            change.case.to_string(),
            change.metric.title().into(),
            before,
            after,
            percent,
            word(significance(change)).into(),
        ]
    };
    let listed: Vec<_> = changes
        .iter()
        .filter(|it| options.all || significance(it) != Significance::Noise)
        .map(row)
        .collect();
    if !listed.is_empty() {
        lines.push(format!(
            "\n{}\n",
            console::table(["CASE", "FIGURE", "A", "B", "CHANGE", "VERDICT"], listed)
        ));
    }
    let count = |wanted| changes.iter().filter(|change| significance(change) == wanted).count();
    let counts = [Significance::Better, Significance::Worse, Significance::Noise]
        .map(|it| format!("{} {}", count(it), word(it)));
    lines.push(counts.join(", "));
    if count(Significance::TooFewRepeats) > 0 {
        lines.push(format!(
            "telling a change from noise takes {FEWEST_REPEATS} repeats or more in each study"
        ));
    }
    for (name, cases) in ["A", "B"].into_iter().zip(unmatched) {
        lines.extend(cases.iter().map(|case| format!("only in {name}: {case}")));
    }
    console::print(lines.join("\n"))
}
