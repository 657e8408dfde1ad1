//! Times rounds of demands, each from an idle fleet to its last result.

use std::time::Instant;

use super::{Context, Ledger, Meter, Outcome, Port};
use crate::results::{Metric, Sample};

/// How many times smaller than the timed round the one before it is. Having two sizes lets a
/// model tell the cost of a demand from the cost of a round.
const SHORT_ROUND: u64 = 8;
/// How many times larger than the last a round of the warm-up can be.
const GROWTH: f64 = 8.0;

pub(super) fn measure(
    context: &Context,
    port: &dyn Port,
    mut meter: Meter,
    demands: Option<u64>,
) -> Outcome<Sample> {
    let (cell, method) = (&context.task.cell, &context.task.method);
    let (workers, ledger) = (u64::from(cell.workers), &mut Ledger::new());
    let mut timed = |count| round(context, port, ledger, count).map(|seconds| (count, seconds));

    // The first round pays for making queues, and so says nothing about the rate.
    timed(workers)?;
    let warm_up = method.warm_up.as_secs_f64();
    let (mut count, mut seconds) = timed(workers)?;
    let warming = Instant::now();
    while warming.elapsed() < method.warm_up && seconds < warm_up {
        let growth = (warm_up / 2.0 / seconds).clamp(1.0, GROWTH);
        (count, seconds) = timed((count as f64 * growth).ceil() as u64)?;
    }
    // Each worker gets as many as the others.
    let filling = |(count, seconds): (u64, f64), share: u64| match demands {
        Some(demands) => demands.div_ceil(share),
        None => {
            let count = count as f64 / seconds * method.duration.as_secs_f64() / share as f64;
            (count as u64).max(1).next_multiple_of(workers)
        }
    };
    let short = timed(filling((count, seconds), SHORT_ROUND))?;
    // A round only ever seems slower than the fleet is, so the faster one is the better guide.
    let faster =
        if short.0 as f64 / short.1 > count as f64 / seconds { short } else { (count, seconds) };
    meter.start();
    let (count, seconds) = timed(filling(faster, 1))?;

    let rate = count as f64 / seconds;
    let mut metrics = meter.finish(seconds);
    metrics.extend([(Metric::Throughput, rate), (Metric::Elapsed, seconds)]);
    let mebibytes = cell.payload_bytes.map(|size| size as f64 / f64::from(1 << 20));
    metrics.extend(mebibytes.map(|size| (Metric::Bandwidth, rate * size)));
    let busy = cell.workload.task().map(|task| rate * task.as_secs_f64() / workers as f64);
    metrics.extend(busy.map(|share| (Metric::Efficiency, 100.0 * share)));
    Ok(Sample { metrics, rounds: vec![short, (count, seconds)], ..Sample::default() })
}

/// Sends demands as fast as the window allows, and returns the seconds until all had results.
pub(super) fn round(
    context: &Context,
    port: &dyn Port,
    ledger: &mut Ledger,
    count: u64,
) -> Outcome<f64> {
    let (end, started) = (ledger.next() + count, Instant::now());
    let most = context.task.method.in_flight.map_or(usize::MAX, |count| count as usize);
    while ledger.oldest < end {
        let room = port.window().min(most).saturating_sub(ledger.outstanding);
        let count = room.min((end - ledger.next()) as usize);
        if count > 0 {
            port.send(ledger.open(count))?;
        }
        ledger.settle(&port.receive()?)?;
        context.check(ledger)?;
    }
    Ok(started.elapsed().as_secs_f64())
}
