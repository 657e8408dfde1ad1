//! The line that shows a long run's progress on a terminal.

use std::convert::Infallible;
use std::io::{self, IsTerminal};
use std::time::Duration;

use gipsy_runtime::RunControl;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::cli::console::PROGRESS;

/// A run that is shorter than this shows no progress line.
const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);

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
    let line =
        PROGRESS.get_or_init(|| ProgressBar::no_length().with_style(style).with_elapsed(DELAY));
    loop {
        update(line, run);
        line.tick();
        tokio::time::sleep(REFRESH).await;
    }
}

fn update(line: &ProgressBar, run: &RunControl) {
    let progress = run.progress();
    let rows = HumanCount(progress.rows);
    let Some(demands) = progress.demands else { return line.set_message(format!("{rows} rows")) };
    let (done, outstanding) = (HumanCount(demands.done), HumanCount(demands.outstanding as u64));
    line.set_length(done.0 + outstanding.0);
    line.set_position(done.0);
    let rate = demands.done as f64 / line.elapsed().as_secs_f64();
    let rate = if rate < 10.0 { format!("{rate:.1}") } else { HumanCount(rate as u64).to_string() };
    let calls = format!("{done} done, {outstanding} outstanding, {rate}/s");
    line.set_message(format!("{calls}, {} workers, {rows} rows", demands.workers));
}

pub fn hide() {
    if let Some(line) = PROGRESS.get() {
        line.finish_and_clear();
    }
}
