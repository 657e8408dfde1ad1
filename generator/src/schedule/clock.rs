//! What happens every few milliseconds, however busy the machine is.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Halt, Scheduler, heed};
use crate::RunError;
use crate::retirement::Retirement;

/// How long the machine runs between looks at memory, interruption and buffered output.
const TICK: Duration = Duration::from_millis(4);

/// Asks for attention once a tick. It sleeps until it has been given it, so that a run that only
/// waits costs nothing, and it ends with the channel.
pub fn keep_time(attention: &AtomicBool, ticked: &mpsc::Receiver<()>) {
    loop {
        match ticked.recv_timeout(TICK) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) => {
                attention.store(true, Ordering::Relaxed);
                let _ = ticked.recv();
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Scheduler<'_> {
    pub(super) fn tick(&mut self) -> Result<(), Halt> {
        self.attention.store(false, Ordering::Relaxed);
        if self.environment.interrupt.is_cancelled() {
            return Err(RunError::Interrupted.into());
        }
        self.retirement.iter_mut().for_each(Retirement::tick);
        self.retire();
        self.machine.collect_garbage();
        let limit = self.environment.max_memory;
        if self.machine.is_at_capacity()
            || memory_stats::memory_stats().is_some_and(|used| used.physical_mem as u64 > limit)
        {
            let (name, depth) = self.machine.glutton();
            return Err(RunError::OutOfMemory {
                name: name.text.to_string(),
                span: name.span,
                depth,
            }
            .into());
        }
        let _ = self.ticked.send(());
        self.machine.tasks.take_up();
        self.results_due = true;
        self.machine.gives_way = self.machine.demands.dispatcher().is_some();
        self.machine.demands.flush();
        heed(self.sink.flush())
    }
}
