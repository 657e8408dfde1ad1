//! Kills a worker or the broker under a steady load, and times the demands that it held up.
//!
//! The clock starts when the worker is killed, or when the broker serves again. It stops when
//! every demand that was outstanding at that moment has its result.

use std::thread;
use std::time::{Duration, Instant};

use super::{Context, Fleet, Ledger, Outcome, Port, Word};
use crate::experiment::Fault;
use crate::results::{Metric, Sample};

/// Demands outstanding for each worker: enough to keep it busy, and too few to queue for long.
const LOAD: usize = 2;
/// The longest extra wait for the fault, so that it falls anywhere between two signs of life.
const JITTER: Duration = Duration::from_millis(500);

pub(super) fn measure(context: &Context, fleet: &mut Fleet, fault: Fault) -> Outcome<Sample> {
    let window = LOAD * context.task.cell.workers as usize;
    let refill =
        |fleet: &Fleet, ledger: &mut Ledger| fleet.send(ledger.open(window - ledger.outstanding));
    let step = |fleet: &Fleet, ledger: &mut Ledger| {
        ledger.settle(&fleet.receive()?)?;
        context.check(ledger)?;
        refill(fleet, ledger)
    };
    let ledger = &mut Ledger::new();
    let strike = Instant::now() + context.task.method.warm_up + JITTER.mul_f64(fastrand::f64());
    refill(fleet, ledger)?;
    while Instant::now() < strike || ledger.oldest < window as u64 {
        step(fleet, ledger)?;
    }

    let mut sample = Sample::default();
    let started = match fault {
        Fault::Worker => fleet.kill_worker().map(|()| Instant::now())?,
        Fault::Broker => {
            context.study.say(&Word::RestartBroker)?;
            let (downtime, back) = thread::scope(|scope| {
                // A wait for results would notice the broker's return too late.
                let watch =
                    scope.spawn(|| context.study.await_broker().map(|it| (it, Instant::now())));
                while !watch.is_finished() {
                    ledger.last_heard = Instant::now();
                    step(fleet, ledger)?;
                }
                watch.join().expect("the watch does not panic")
            })?;
            sample.metrics.insert(Metric::Downtime, downtime);
            back
        }
    };
    let held_up = ledger.next();
    while ledger.oldest < held_up {
        step(fleet, ledger)?;
    }
    let stats = fleet.generator.stats();
    sample.metrics.insert(Metric::Recovery, started.elapsed().as_secs_f64());
    sample.metrics.insert(Metric::Resent, (stats.resent + stats.retries) as f64);
    Ok(sample)
}
