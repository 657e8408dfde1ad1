//! The procedures that a slot computes on its own thread.
//!
//! Nothing watches them from outside. One that may run long calls [`Pace::check`] at least every
//! millisecond or so, and that is when the slot reports, hands back, times out and cancels.

mod levenshtein;
mod pi;
mod wait;

use std::time::{Duration, Instant};

use dmf_core::{Outcome, Value};

use crate::progress::{Advice, Progress};

/// Why a built-in procedure gives no value.
#[derive(Debug, PartialEq)]
enum Stop {
    /// What is wrong with its arguments, worded to follow its name.
    Refused(String),
    Overdue(Duration),
    Cancelled,
}

/// Lets the slot attend to its assignment in the middle of a call.
trait Pace {
    fn check(&mut self) -> Result<(), Stop>;
}

impl Pace for Progress<'_> {
    fn check(&mut self) -> Result<(), Stop> {
        match self.tick(Instant::now()) {
            Advice::Continue => {}
            Advice::Shed => self.keep(1),
            Advice::Overdue(timeout) => return Err(Stop::Overdue(timeout)),
            Advice::Cancelled => return Err(Stop::Cancelled),
        }
        Ok(())
    }
}

/// Computes an assignment of a built-in procedure.
pub fn compute(mut progress: Progress<'_>) {
    let name = progress.procedure();
    let procedure: fn(&[Value], &mut dyn Pace) -> Result<Value, Stop> = match name {
        "echo" => |arguments, _| exactly(arguments).map(|[value]| value.clone()),
        "sleep_ms" => wait::sleep_ms,
        "spin_us" => wait::spin_us,
        "levenshtein" => levenshtein::levenshtein,
        "pi_digits" => pi::pi_digits,
        _ => return progress.refuse(&format!("this worker has no built-in procedure {name}")),
    };
    while let Some(demand) = progress.owed().first() {
        let outcome = match procedure(&demand.arguments, &mut progress) {
            Ok(value) => Outcome::Returned(value),
            Err(Stop::Refused(why)) => Outcome::Returned(Value::error(format!("{name} {why}"))),
            Err(Stop::Overdue(timeout)) => progress.timed_out(timeout),
            Err(Stop::Cancelled) => return,
        };
        let now = Instant::now();
        let computing = progress.lap(now);
        progress.answer(outcome, String::new(), computing);
        if progress.tick(now) == Advice::Shed {
            return;
        }
    }
}

fn exactly<const N: usize>(arguments: &[Value]) -> Result<&[Value; N], Stop> {
    arguments.try_into().map_err(|_| {
        let plural = if N == 1 { "" } else { "s" };
        Stop::Refused(format!("takes {N} argument{plural}, not {}", arguments.len()))
    })
}

/// Refuses an argument, showing it if it is a short number and its type otherwise.
fn needs(wanted: &str, given: &Value) -> Stop {
    Stop::Refused(match given {
        Value::Int(_) | Value::Float(_) => format!("needs {wanted}, not {given}"),
        Value::Big(big) => format!("needs {wanted}, not an integer of {} bits", big.bits()),
        _ => format!("needs {wanted}, not {}", given.kind()),
    })
}

#[cfg(test)]
struct Unhurried;

#[cfg(test)]
impl Pace for Unhurried {
    fn check(&mut self) -> Result<(), Stop> {
        Ok(())
    }
}
