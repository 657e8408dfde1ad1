//! The line that shows a long run's progress on a terminal.

use std::convert::Infallible;
use std::io::{self, IsTerminal};
use std::time::Duration;

use gipsy_runtime::{Progress, RunControl};
use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

use crate::cli::console::{PROGRESS, hide_progress_if_mid_line};

/// A run that is shorter than this shows no progress line.
const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);
const BAR_STEPS: u64 = 1000;

pub async fn show(run: &RunControl) -> Infallible {
    if !io::stderr().is_terminal() || !tracing::enabled!(tracing::Level::INFO) {
        return std::future::pending().await;
    }
    tokio::time::sleep(DELAY).await;
    let template = if run.progress().demands.is_some() {
        "{elapsed} [{bar:16}] {wide_msg}"
    } else {
        "{elapsed} {spinner} {wide_msg}"
    };
    let style = ProgressStyle::with_template(template)
        .expect("the template is valid")
        .progress_chars("=> ");
    let line = PROGRESS.get_or_init(|| ProgressBar::no_length().with_elapsed(DELAY));
    loop {
        if !hide_progress_if_mid_line() {
            line.set_style(style.clone());
            update(line, run);
            line.tick();
        }
        tokio::time::sleep(REFRESH).await;
    }
}

fn update(line: &ProgressBar, run: &RunControl) {
    let progress = run.progress();
    let rows = HumanCount(progress.rows);
    let left = time_left(&progress, line.elapsed()).unwrap_or_default();
    let Some(demands) = progress.demands else {
        return line.set_message(format!("{left}rows: {rows}"));
    };
    let (done, outstanding) = (HumanCount(demands.done), HumanCount(demands.outstanding as u64));
    line.set_length(BAR_STEPS);
    line.set_position(share_done(&progress).map_or(0, |it| (it.share * BAR_STEPS as f64) as u64));
    let rate = demands.done as f64 / line.elapsed().as_secs_f64();
    let rate = if rate < 10.0 { format!("{rate:.1}") } else { HumanCount(rate as u64).to_string() };
    let calls = format!("{done} done, {outstanding} outstanding, {rate}/s");
    line.set_message(format!("{left}{calls}, workers: {}, rows: {rows}", demands.workers));
}

/// How much of a run is done, from 0 to 1.
struct ShareDone {
    share: f64,
    /// Whether the run may have more work than is known, so that the true share is smaller.
    may_be_less: bool,
}

/// Counts rows if their number is known and one has come, and otherwise the calls known so far.
fn share_done(progress: &Progress) -> Option<ShareDone> {
    let of_rows = progress.most_rows.filter(|_| progress.rows > 0);
    let of_rows = of_rows.map(|most| progress.rows as f64 / most as f64);
    let demands = progress.demands.filter(|demands| demands.done > 0 && demands.outstanding > 0);
    match (of_rows, demands) {
        (Some(share), _) => Some(ShareDone { share, may_be_less: false }),
        (None, Some(demands)) => Some(ShareDone {
            share: demands.done as f64 / (demands.done + demands.outstanding as u64) as f64,
            may_be_less: demands.is_window_full || progress.most_rows.is_none(),
        }),
        (None, None) => None,
    }
}

/// The start of the line, such as `about 3 minutes left, `.
fn time_left(progress: &Progress, elapsed: Duration) -> Option<String> {
    let ShareDone { share, may_be_less } = share_done(progress)?;
    let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - share) / share).ok()?;
    let left = HumanDuration(left.max(Duration::from_secs(1)));
    Some(format!("{} {left} left, ", if may_be_less { "at least" } else { "about" }))
}

pub fn hide() {
    if let Some(line) = PROGRESS.get() {
        line.finish_and_clear();
    }
}

#[cfg(test)]
mod tests {
    use dmf_core::dispatcher;

    use super::*;

    #[test]
    fn the_time_left_comes_from_rows_or_else_from_calls() {
        let calls = dispatcher::Progress { done: 10, outstanding: 30, ..Default::default() };
        let full = dispatcher::Progress { is_window_full: true, ..calls };
        for (rows, most_rows, demands, expected) in [
            (10, Some(110), Some(full), Some("about 10 minutes left, ")),
            (0, Some(1), Some(calls), Some("about 3 minutes left, ")),
            (0, Some(1), Some(full), Some("at least 3 minutes left, ")),
            (5, None, Some(calls), Some("at least 3 minutes left, ")),
            (5, None, None, None),
        ] {
            let left = time_left(&Progress { rows, most_rows, demands }, Duration::from_secs(60));
            assert_eq!(left.as_deref(), expected);
        }
    }
}
