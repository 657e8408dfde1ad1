//! One assignment of a Rust procedure. Its calls run on a thread of their own, so that the slot can
//! report, hand back and time out meanwhile.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread, vec};

use dmf_core::{Outcome, Value};

use super::{RustProcedure, RustProcedures};
use crate::progress::{Advice, Progress, TICK};

/// What a program's main thread has.
const STACK: usize = 8 << 20;

/// The argument lists of the calls that have not started.
#[derive(Clone)]
struct Unstarted(Arc<Mutex<vec::IntoIter<Vec<Value>>>>);

impl Unstarted {
    fn next(&self) -> Option<Vec<Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).next()
    }

    /// Sees to it that none of them starts, and counts them.
    fn take_back(&self) -> usize {
        mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)).len()
    }
}

pub fn compute(procedures: &RustProcedures, mut progress: Progress<'_>) {
    let name = progress.procedure();
    let Some(procedure) = procedures.get(name).cloned() else {
        return progress.refuse(&format!("this worker has no Rust procedure {name}"));
    };
    let mut calls = progress.owed().iter().map(|demand| demand.arguments.clone());
    // The first always starts, so every assignment gets somewhere.
    let first = calls.next();
    let unstarted = Unstarted(Arc::new(Mutex::new(calls.collect::<Vec<_>>().into_iter())));
    let (rest, (answer, answers)) = (unstarted.clone(), mpsc::channel());
    let calls = first.into_iter().chain(std::iter::from_fn(move || rest.next()));
    let thread = thread::Builder::new().name(name.into()).stack_size(STACK);
    if let Err(error) = thread.spawn(move || call_all(&procedure, calls, &answer)) {
        let cause = format!("its thread could not start: {error}");
        return progress.fail(Outcome::Crashed(cause), String::new());
    }
    while !progress.owed().is_empty() {
        for (value, computing) in answers.recv_timeout(TICK).into_iter().chain(answers.try_iter()) {
            progress.lap(Instant::now());
            progress.answer(Outcome::Returned(value), String::new(), computing);
        }
        let advice = progress.tick(Instant::now());
        if advice != Advice::Continue {
            progress.keep(progress.owed().len().saturating_sub(unstarted.take_back()));
        }
        // A thread cannot be killed. One that is overdue or cancelled ends with its call.
        if let (Advice::Overdue(timeout), [_]) = (advice, progress.owed()) {
            progress.fail(progress.timed_out(timeout), String::new());
        }
    }
}

fn call_all(
    procedure: &RustProcedure,
    calls: impl Iterator<Item = Vec<Value>>,
    answer: &Sender<(Value, Duration)>,
) {
    let name = &procedure.name;
    for arguments in calls {
        let began = Instant::now();
        let value = match panic::catch_unwind(AssertUnwindSafe(|| (procedure.call)(&arguments))) {
            Ok(Ok(Value::Eod)) => Value::error(format!("{name} returned eod")),
            Ok(returned) => returned.unwrap_or_else(Value::error),
            Err(panic) => Value::error(format!("{name} panicked: {}", message(&*panic))),
        };
        let _ = answer.send((value, began.elapsed()));
    }
}

fn message(panic: &dyn Any) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
