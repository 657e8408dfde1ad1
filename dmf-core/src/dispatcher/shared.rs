//! A node's state under one lock, with the means to wait for it to change.
//!
//! Callers and link tasks change the state themselves, so a demand passes through no task but the
//! one that sends it.

use std::mem;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::node::Node;

pub struct Shared {
    node: Mutex<Node>,
    born: Instant,
    /// For each link.
    pub senders: Vec<Notify>,
    /// For each link.
    pub intakes: Vec<Notify>,
    pub timer: Notify,
    pub results: Notify,
    pub slots: Notify,
    pub watchers: Notify,
    pub closing: CancellationToken,
}

impl Shared {
    pub fn new(node: Node) -> Self {
        let for_each_link = || node.links.all().map(|_| Notify::new()).collect();
        Self {
            senders: for_each_link(),
            intakes: for_each_link(),
            node: Mutex::new(node),
            born: Instant::now(),
            timer: Notify::new(),
            results: Notify::new(),
            slots: Notify::new(),
            watchers: Notify::new(),
            closing: CancellationToken::new(),
        }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Node) -> T) -> T {
        look(&self.node.lock())
    }

    /// Changes the state, then wakes those whom the change concerns.
    pub fn update<T>(&self, change: impl FnOnce(&mut Node) -> T) -> T {
        let mut node = self.node.lock();
        node.links.now = node.links.now.max(self.born.elapsed());
        let outcome = change(&mut node);
        let wake = mem::take(&mut node.links.wake);
        drop(node);
        if wake.slot {
            self.slots.notify_one();
        }
        if wake.results {
            self.results.notify_waiters();
        }
        if wake.senders {
            self.senders.iter().for_each(Notify::notify_one);
        }
        if wake.intakes {
            self.intakes.iter().for_each(Notify::notify_one);
        }
        if wake.timer {
            self.timer.notify_one();
        }
        if wake.watchers {
            self.watchers.notify_waiters();
        }
        outcome
    }

    /// Tries something, and again each time that `signal` is given, until it gives a result.
    pub async fn wait<T>(
        &self,
        signal: &Notify,
        mut attempt: impl FnMut(&mut Node) -> Option<T>,
    ) -> T {
        loop {
            // A signal for all waiters counts from here, and one for a single waiter is kept.
            let signalled = pin!(signal.notified());
            if let Some(outcome) = self.update(&mut attempt) {
                return outcome;
            }
            signalled.await;
        }
    }

    /// Waits, but not for longer than `patience`.
    pub async fn watch<T>(
        &self,
        patience: Duration,
        attempt: impl FnMut(&mut Node) -> Option<T>,
    ) -> Option<T> {
        tokio::time::timeout(patience, self.wait(&self.watchers, attempt)).await.ok()
    }

    pub fn close(&self) {
        self.update(Node::close);
        self.closing.cancel();
    }

    /// Lets time pass for the node, until it closes.
    pub async fn keep_time(&self) {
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
