//! A node under one lock, and the signals that tasks wait on for it to change.
//!
//! Callers and link tasks change the node themselves, so a demand passes through no task but the
//! one that sends it.

use std::mem;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::node::{Node, Role};

pub struct SharedNode<R> {
    node: Mutex<Node<R>>,
    created: Instant,
    /// For each link: there may be packets to send.
    pub senders: Vec<Notify>,
    /// For each link: there are credits or acknowledgements to pass on.
    pub consumers: Vec<Notify>,
    pub timer: Notify,
    pub results: Notify,
    pub printed: Notify,
    pub slots: Notify,
    /// Wakes callers that wait for any other change, such as a worker joining.
    pub watchers: Notify,
    pub closing: CancellationToken,
}

impl<R: Role> SharedNode<R> {
    pub fn new(node: Node<R>) -> Self {
        let for_each_link = || node.links.all().map(|_| Notify::new()).collect();
        Self {
            senders: for_each_link(),
            consumers: for_each_link(),
            node: Mutex::new(node),
            created: Instant::now(),
            timer: Notify::new(),
            results: Notify::new(),
            printed: Notify::new(),
            slots: Notify::new(),
            watchers: Notify::new(),
            closing: CancellationToken::new(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Node<R>) -> T) -> T {
        look(&self.node.lock())
    }

    /// Changes the node, then wakes the tasks that the change has marked in `links.wake`.
    pub fn update<T>(&self, change: impl FnOnce(&mut Node<R>) -> T) -> T {
        let mut node = self.node.lock();
        node.links.now = node.links.now.max(self.created.elapsed());
        let outcome = change(&mut node);
        let wake = mem::take(&mut node.links.wake);
        drop(node);
        if wake.slot {
            self.slots.notify_one();
        }
        if wake.results {
            self.results.notify_waiters();
        }
        if wake.printed {
            self.printed.notify_waiters();
        }
        if wake.senders {
            self.senders.iter().for_each(Notify::notify_one);
        }
        if wake.consumers {
            self.consumers.iter().for_each(Notify::notify_one);
        }
        if wake.timer {
            self.timer.notify_one();
        }
        if wake.watchers {
            self.watchers.notify_waiters();
        }
        outcome
    }

    /// Calls `attempt` now and after each `signal`, until it gives a result.
    pub async fn wait<T>(
        &self,
        signal: &Notify,
        mut attempt: impl FnMut(&mut Node<R>) -> Option<T>,
    ) -> T {
        loop {
            // This is made before the attempt, so that a signal during the attempt is not missed.
            let signalled = pin!(signal.notified());
            if let Some(outcome) = self.update(&mut attempt) {
                return outcome;
            }
            signalled.await;
        }
    }

    /// Waits on the signal `watchers`, but not for longer than `timeout`.
    pub async fn watch<T>(
        &self,
        timeout: Duration,
        attempt: impl FnMut(&mut Node<R>) -> Option<T>,
    ) -> Option<T> {
        tokio::time::timeout(timeout, self.wait(&self.watchers, attempt)).await.ok()
    }

    pub fn close(&self) {
        self.update(Node::close);
        self.closing.cancel();
    }

    /// Calls the node's `tick` whenever it is due, until the node closes.
    pub async fn run_timers(&self) {
        while let Some(pause) = self.update(|node| (!node.closed).then(|| node.tick())) {
            tokio::select! {
                biased;
                () = self.closing.cancelled() => {}
                () = self.timer.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }
}
