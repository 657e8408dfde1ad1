//! Waits for a future on a thread of one's own, without falling asleep if it is about to be ready.
//!
//! In a chain of dependent demands, waking a sleeping processor costs as much as the broker does.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The longest wait that is spent awake.
const SOON: Duration = Duration::from_micros(400);

/// One thread's waits. It stays awake only if the last was short, and yields to any other work.
pub struct Eager {
    signal: Arc<Signal>,
    was_short: bool,
}

struct Signal {
    thread: Thread,
    is_given: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_given.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl Default for Eager {
    /// For the current thread.
    fn default() -> Self {
        let signal = Signal { thread: thread::current(), is_given: AtomicBool::new(false) };
        Self { signal: Arc::new(signal), was_short: false }
    }
}

impl Eager {
    /// The future's output. `is_chain`: whether no other work would hide the time to wake.
    pub fn wait<T>(&mut self, is_chain: bool, future: impl Future<Output = T>) -> T {
        let (mut future, started) = (pin!(future), Instant::now());
        let waker = Waker::from(self.signal.clone());
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.was_short = started.elapsed() < SOON;
                return output;
            }
            while !self.signal.is_given.swap(false, Ordering::Acquire) {
                if is_chain && self.was_short && started.elapsed() < SOON {
                    thread::yield_now();
                } else {
                    thread::park();
                }
            }
        }
    }
}
