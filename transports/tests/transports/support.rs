//! What the tests share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dmf_core::agent::{Transport, TransportError};
use gipsy_brokers::{Broker, BrokerKind};
use gipsy_transports::Registry;
use gipsy_transports::conformance::{Node, PATIENCE};

pub fn open(url: &str) -> Arc<dyn Transport> {
    Registry::default().open(url).unwrap()
}

pub fn start(kind: BrokerKind) -> (Broker, Arc<dyn Transport>) {
    let broker = Broker::start(kind).unwrap_or_else(|error| panic!("{error}"));
    let transport = open(&broker.url());
    (broker, transport)
}

/// Why connecting to this URL fails.
pub async fn rejection(url: &str) -> TransportError {
    open(url).connect(&Node::member()).await.err().expect("it connected")
}

/// Waits until a condition holds.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
