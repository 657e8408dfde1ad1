//! Times a user's program under `gipsy run`.

use std::fs::File;
use std::io;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;

use super::{Context, Fleet, Outcome, TrialError};
use crate::results::{Metric, Sample};

/// The part of `--stats` that a trial uses.
#[derive(Deserialize)]
struct Stats {
    evaluation_seconds: f64,
    demands_per_second: f64,
}

/// It is asked to stop when dropped.
struct Run(Child);

impl Drop for Run {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        }
    }
}

pub(super) fn measure(context: &Context, fleet: &Fleet, path: &str) -> Outcome<Sample> {
    let warming = Instant::now();
    while warming.elapsed() < context.task.method.warm_up {
        run(context, fleet, path)?;
    }
    run(context, fleet, path)
}

fn run(context: &Context, fleet: &Fleet, path: &str) -> Outcome<Sample> {
    let (cell, stats) = (&context.task.cell, tempfile::NamedTempFile::new()?);
    let slots = if fleet.is_remote() { 0 } else { cell.workers };
    let flags = [format!("--workers={slots}"), format!("--batch={}", cell.batch())];
    let mut command = fleet.command(["run", "--quiet", "--stats"])?;
    command.arg(stats.path()).args(flags).args(&context.task.method.arguments).args(["--", path]);

    let mut meter = fleet.meter();
    meter.start();
    let started = Instant::now();
    let mut run = Run(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
    meter.follow_generator(run.0.id());
    let output = run.0.stdout.take().expect("it is piped");
    let hash =
        thread::spawn(|| io::Result::Ok(blake3::Hasher::new().update_reader(output)?.finalize()));
    while !hash.is_finished() {
        context.study.check()?;
        meter.glance();
        thread::sleep(Duration::from_millis(5));
    }
    // A process can still be read after its end, until it has been waited for.
    let mut metrics = meter.finish(started.elapsed().as_secs_f64());
    let status = run.0.wait()?;
    if !status.success() {
        return Err(TrialError::Failed(format!("`gipsy run` failed ({status})")));
    }
    let stats: Stats =
        serde_json::from_reader(File::open(stats.path())?).map_err(io::Error::from)?;
    metrics.insert(Metric::Elapsed, stats.evaluation_seconds);
    metrics.insert(Metric::Throughput, stats.demands_per_second);
    let output = Some(hash.join().expect("hashing does not panic")?.to_string());
    Ok(Sample { metrics, output, ..Sample::default() })
}
