//! Times rounds of demands, each from an idle fleet to its last result.

use std::time::Instant;

use super::channel::DemandChannel;
use super::context::TrialContext;
use super::error::TrialResult;
use super::tracker::DemandTracker;
use super::usage::UsageMeter;
use crate::results::{Metric, Sample};

/// How many times smaller than the timed round the one before it is. Having two sizes lets a
/// model tell the cost of a demand from the cost of a round.
const SHORT_ROUND: u64 = 8;
/// Each round of the warm-up has at most this many times the demands of the one before.
const GROWTH: f64 = 8.0;

pub fn measure(
    context: &TrialContext,
    channel: &dyn DemandChannel,
    mut meter: UsageMeter,
    demands: Option<u64>,
) -> TrialResult<Sample> {
    let (case, method) = (&context.spec.case, &context.spec.method);
    let (workers, tracker) = (u64::from(case.workers), &mut DemandTracker::new());
    let mut timed = |count| round(context, channel, tracker, count).map(|seconds| (count, seconds));

    // The first round pays for making queues, and so says nothing about the rate.
    timed(workers)?;
    let warm_up = method.warm_up.as_secs_f64();
    let (mut count, mut seconds) = timed(workers)?;
    let warming = Instant::now();
    while warming.elapsed() < method.warm_up && seconds < warm_up {
        let growth = (warm_up / 2.0 / seconds).clamp(1.0, GROWTH);
        (count, seconds) = timed((count as f64 * growth).ceil() as u64)?;
    }
    // The demands that fill 1/`share` of the duration at a measured rate, the same for each worker.
    let filling = |(count, seconds): (u64, f64), share: u64| match demands {
        Some(demands) => demands.div_ceil(share),
        None => {
            let count = count as f64 / seconds * method.duration.as_secs_f64() / share as f64;
            (count as u64).max(1).next_multiple_of(workers)
        }
    };
    let short = timed(filling((count, seconds), SHORT_ROUND))?;
    // Noise only slows a round, so the faster of the two is the better estimate of the rate.
    let faster =
        if short.0 as f64 / short.1 > count as f64 / seconds { short } else { (count, seconds) };
    meter.start();
    let (count, seconds) = timed(filling(faster, 1))?;

    let rate = count as f64 / seconds;
    let mut metrics = meter.finish(seconds);
    metrics.extend([(Metric::Throughput, rate), (Metric::Elapsed, seconds)]);
    let mebibytes = case.payload_bytes.map(|size| size as f64 / f64::from(1 << 20));
    metrics.extend(mebibytes.map(|size| (Metric::Bandwidth, rate * size)));
    let busy = case.workload.demand_time().map(|time| rate * time.as_secs_f64() / workers as f64);
    metrics.extend(busy.map(|share| (Metric::Efficiency, 100.0 * share)));
    Ok(Sample { metrics, rounds: vec![short, (count, seconds)], ..Sample::default() })
}

/// Sends demands as fast as the window allows, and returns the seconds until all had results.
pub fn round(
    context: &TrialContext,
    channel: &dyn DemandChannel,
    tracker: &mut DemandTracker,
    count: u64,
) -> TrialResult<f64> {
    let (end, started) = (tracker.next() + count, Instant::now());
    let most = context.spec.method.in_flight.map_or(usize::MAX, |count| count as usize);
    while tracker.oldest < end {
        let room = channel.window().min(most).saturating_sub(tracker.outstanding);
        let count = room.min((end - tracker.next()) as usize);
        if count > 0 {
            channel.send(tracker.open(count))?;
        }
        tracker.record_results(&channel.receive()?)?;
        context.check(tracker)?;
    }
    Ok(started.elapsed().as_secs_f64())
}
