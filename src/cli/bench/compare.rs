//! `gipsy bench compare`.

use std::path::PathBuf;

use clap::Args;
use gipsy_bench::analysis::compare::{Change, Comparison, FEWEST_REPEATS, Verdict};
use gipsy_bench::results::Results;

use crate::cli::console;
use crate::cli::error::CommandError;

#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  gipsy bench compare before after
  gipsy bench compare before after --threshold 10 --all")]
pub struct Options {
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

pub fn compare(options: &Options) -> Result<(), CommandError> {
    let (before, after) = (Results::open(&options.before)?, Results::open(&options.after)?);
    let Comparison { changes, unmatched } = Comparison::of(&before, &after);
    if changes.is_empty() {
        return Err(CommandError::usage(
            "the two studies measured no combination of settings in common",
        ));
    }
    let mut lines = Vec::new();
    for (name, Results { header, .. }) in [("A", &before), ("B", &after)] {
        lines.push(format!("{name}: {}, {}; {}", header.started, header.build, header.machine));
    }
    let verdict = |change: &Change| change.verdict(options.threshold.into());
    let word = |verdict| match verdict {
        Verdict::Better => "better",
        Verdict::Worse => "worse",
        Verdict::Noise => "within noise",
        Verdict::TooFewRepeats => "cannot tell",
    };
    let row = |change: &Change| {
        let [before, after] = [change.before, change.after].map(|it| change.metric.show(it.median));
        let percent = format!("{:+.1}%", change.percent());
        [
            change.cell.to_string(),
            change.metric.title().into(),
            before,
            after,
            percent,
            word(verdict(change)).into(),
        ]
    };
    let listed: Vec<_> =
        changes.iter().filter(|it| options.all || verdict(it) != Verdict::Noise).map(row).collect();
    if !listed.is_empty() {
        lines.push(format!(
            "\n{}\n",
            console::table(["CASE", "FIGURE", "A", "B", "CHANGE", "VERDICT"], listed)
        ));
    }
    let count = |wanted| changes.iter().filter(|change| verdict(change) == wanted).count();
    let counts = [Verdict::Better, Verdict::Worse, Verdict::Noise]
        .map(|it| format!("{} {}", count(it), word(it)));
    lines.push(counts.join(", "));
    if count(Verdict::TooFewRepeats) > 0 {
        lines.push(format!(
            "telling a change from noise takes {FEWEST_REPEATS} repeats or more in each study"
        ));
    }
    for (name, cells) in ["A", "B"].into_iter().zip(unmatched) {
        lines.extend(cells.iter().map(|cell| format!("only in {name}: {cell}")));
    }
    console::print(lines.join("\n"))
}
