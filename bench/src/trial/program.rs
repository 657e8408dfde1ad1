//! Times a user's program under `gipsy run`.

use std::fs::File;
use std::io;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;

use super::context::TrialContext;
use super::error::{TrialError, TrialResult};
use super::fleet::TrialFleet;
use crate::results::{Metric, Sample};

/// The part of `--stats` that a trial uses.
#[derive(Deserialize)]
struct ReportedStats {
    evaluation_seconds: f64,
    demands_per_second: f64,
}

/// It is asked to stop when dropped.
struct Invocation(Child);

impl Drop for Invocation {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        }
    }
}

pub fn measure(context: &TrialContext, fleet: &TrialFleet, path: &str) -> TrialResult<Sample> {
    let warming = Instant::now();
    while warming.elapsed() < context.spec.method.warm_up {
        run(context, fleet, path)?;
    }
    run(context, fleet, path)
}

fn run(context: &TrialContext, fleet: &TrialFleet, path: &str) -> TrialResult<Sample> {
    let (case, stats) = (&context.spec.case, tempfile::NamedTempFile::new()?);
    let slots = if fleet.is_remote() { 0 } else { case.workers };
    let flags = [format!("--workers={slots}"), format!("--batch={}", case.batch())];
    let mut command = fleet.command(["run", "--quiet", "--stats"])?;
    command.arg(stats.path()).args(flags).args(&context.spec.method.arguments).args(["--", path]);

    let mut meter = fleet.meter();
    meter.start();
    let started = Instant::now();
    let mut run = Invocation(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
    meter.follow_generator(run.0.id());
    let output = run.0.stdout.take().expect("it is piped");
    let hash =
        thread::spawn(|| io::Result::Ok(blake3::Hasher::new().update_reader(output)?.finalize()));
    while !hash.is_finished() {
        context.study.check()?;
        meter.sample_if_due();
        thread::sleep(Duration::from_millis(5));
    }
    // A process can still be read after its end, until it has been waited for.
    let mut metrics = meter.finish(started.elapsed().as_secs_f64());
    let status = run.0.wait()?;
    if !status.success() {
        return Err(TrialError::Failed(format!("`gipsy run` failed ({status})")));
    }
    let stats: ReportedStats =
        serde_json::from_reader(File::open(stats.path())?).map_err(io::Error::from)?;
    metrics.insert(Metric::Elapsed, stats.evaluation_seconds);
    metrics.insert(Metric::Throughput, stats.demands_per_second);
    let output = Some(hash.join().expect("hashing does not panic")?.to_string());
    Ok(Sample { metrics, output, ..Sample::default() })
}
