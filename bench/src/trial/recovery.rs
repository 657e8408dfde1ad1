//! Kills a worker or the broker under a steady load, and times the demands that it held up.
//!
//! The clock starts when the worker is killed, or when the broker serves again. It stops when
//! every demand that was outstanding at that moment has its result.

use std::thread;
use std::time::{Duration, Instant};

use super::channel::DemandChannel;
use super::context::TrialContext;
use super::error::TrialResult;
use super::fleet::TrialFleet;
use super::protocol::TrialMessage;
use super::tracker::DemandTracker;
use crate::experiment::InjectedFault;
use crate::results::{Metric, Sample};

/// Demands outstanding for each worker: enough to keep it busy, and too few to queue for long.
const LOAD: usize = 2;
/// The longest extra wait for the fault, so that it falls anywhere between two heartbeats.
const JITTER: Duration = Duration::from_millis(500);

pub fn measure(
    context: &TrialContext,
    fleet: &mut TrialFleet,
    fault: InjectedFault,
) -> TrialResult<Sample> {
    let window = LOAD * context.spec.case.workers as usize;
    let refill = |fleet: &TrialFleet, tracker: &mut DemandTracker| {
        fleet.send(tracker.open(window - tracker.outstanding))
    };
    let step = |fleet: &TrialFleet, tracker: &mut DemandTracker| {
        tracker.record_results(&fleet.receive()?)?;
        context.check(tracker)?;
        refill(fleet, tracker)
    };
    let tracker = &mut DemandTracker::new();
    let fault_time = Instant::now() + context.spec.method.warm_up + JITTER.mul_f64(fastrand::f64());
    refill(fleet, tracker)?;
    while Instant::now() < fault_time || tracker.oldest < window as u64 {
        step(fleet, tracker)?;
    }

    let mut sample = Sample::default();
    let started = match fault {
        InjectedFault::Worker => fleet.kill_worker().map(|()| Instant::now())?,
        InjectedFault::Broker => {
            context.study.send(&TrialMessage::RestartBroker)?;
            let (downtime, back) = thread::scope(|scope| {
                // A wait for results would notice the broker's return too late.
                let watch =
                    scope.spawn(|| context.study.await_broker().map(|it| (it, Instant::now())));
                while !watch.is_finished() {
                    tracker.last_result = Instant::now();
                    step(fleet, tracker)?;
                }
                watch.join().expect("the watch does not panic")
            })?;
            sample.metrics.insert(Metric::Downtime, downtime);
            back
        }
    };
    let held_up = tracker.next();
    while tracker.oldest < held_up {
        step(fleet, tracker)?;
    }
    let stats = fleet.generator.stats();
    sample.metrics.insert(Metric::Recovery, started.elapsed().as_secs_f64());
    sample.metrics.insert(Metric::Resent, (stats.resent + stats.retries) as f64);
    Ok(sample)
}
