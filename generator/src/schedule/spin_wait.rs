//! Blocks a thread on a future. If the future is likely to be ready soon, the thread spins instead
//! of sleeping.
//!
//! In a chain of dependent demands, waking a sleeping processor costs as much as the broker does.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The longest time that one wait spins.
const MAX_SPIN: Duration = Duration::from_micros(400);

/// It spins only if the last wait was short, and yields the processor to any other work as it does.
pub struct SpinWaiter {
    signal: Arc<WakeSignal>,
    was_short: bool,
}

struct WakeSignal {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for WakeSignal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Default for SpinWaiter {
    /// For the current thread.
    fn default() -> Self {
        let signal = WakeSignal { thread: thread::current(), is_woken: AtomicBool::new(false) };
        Self { signal: Arc::new(signal), was_short: false }
    }
}

impl SpinWaiter {
    /// Returns the future's output, unless `timeout` passes first. It spins only if `is_chain`, that
    /// is, if no other work would hide the time that waking takes.
    pub fn wait<T>(
        &mut self,
        is_chain: bool,
        timeout: Option<Duration>,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let (mut future, started) = (pin!(future), Instant::now());
        let waker = Waker::from(self.signal.clone());
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.was_short = started.elapsed() < MAX_SPIN;
                return Some(output);
            }
            while !self.signal.is_woken.swap(false, Ordering::Acquire) {
                if is_chain && self.was_short && started.elapsed() < MAX_SPIN {
                    thread::yield_now();
                } else if let Some(timeout) = timeout {
                    thread::park_timeout(timeout.checked_sub(started.elapsed())?);
                } else {
                    thread::park();
                }
            }
        }
    }
}
