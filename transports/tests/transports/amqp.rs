//! `amqp` on RabbitMQ.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dmf_core::agent::{Address, Incoming, Membership, Transport, TransportError};
use gipsy_brokers::{Broker, BrokerKind, BrokerOptions};
use gipsy_transports::conformance::{self, Node, frames};
use tokio::sync::{Mutex, MutexGuard};

use crate::support::{eventually, open, rejection, start};

/// RabbitMQ takes seconds to start, so tests that leave it as they found it take turns on one.
async fn shared() -> (MutexGuard<'static, Broker>, Arc<dyn Transport>) {
    static BROKER: LazyLock<Mutex<Broker>> =
        LazyLock::new(|| Mutex::new(start(BrokerKind::RabbitMq).0));
    let broker = BROKER.lock().await;
    let transport = open(&broker.url());
    (broker, transport)
}

#[tokio::test(flavor = "multi_thread")]
async fn amqp_conforms() {
    let (_broker, transport) = shared().await;
    conformance::run(transport).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_grouped_acknowledgement_covers_exactly_its_deliveries_in_each_queue() {
    let (_broker, transport) = shared().await;
    let (mut owner, mut worker) = (Node::join(&*transport).await, Node::join(&*transport).await);
    let (mut queues, mut group) = (Vec::new(), Vec::new());
    // Each queue has a channel of its own, so the two have the same delivery tags.
    for (lane, done) in [(0, [5, 1, 0, 3]), (1, [1, 2, 4, 5])] {
        let queue = owner.fill(lane, frames(0..6)).await;
        worker.consume(queue, 6).await;
        let held = worker.expect_deliveries(queue, frames(0..6)).await;
        group.extend(done.map(|index| held[index]));
        queues.push(queue);
    }
    worker.acknowledge(&group).await;
    worker.agent.close().await.unwrap();

    for (queue, left) in queues.into_iter().zip([[2, 4], [0, 3]]) {
        owner.consume(queue, 6).await;
        owner.expect_deliveries(queue, left.map(|it| frames(it..it + 1)).concat()).await;
    }
    owner.expect_nothing().await;
}

#[tokio::test]
async fn a_trailing_slash_means_the_default_virtual_host_and_an_unknown_one_is_refused() {
    let (broker, _) = shared().await;
    Node::join(&*open(&format!("{}/", broker.url()))).await;
    let error = rejection(&format!("{}/nowhere", broker.url())).await;
    assert!(matches!(&error, TransportError::Refused { cause, .. } if cause.contains("nowhere")));
}

#[tokio::test(flavor = "multi_thread")]
async fn queues_are_durable_or_exclusive_and_go_with_their_node() {
    let (broker, _) = shared().await;
    broker.control(&["add_vhost", "tidy"]).unwrap();
    let least = r"^(gipsy\..*|amq\.(gen-.*|direct|default))$";
    broker.control(&["set_permissions", "-p", "tidy", "guest", least, least, least]).unwrap();
    let transport = open(&format!("{}/tidy", broker.url()));
    let queues = || {
        let listing = broker.control(&["list_queues", "-p", "tidy", "durable", "exclusive"]);
        let mut queues: Vec<_> = listing.unwrap().lines().map(str::to_owned).collect();
        queues.sort();
        queues
    };

    let leaver = Node::join(&*transport).await;
    leaver.fill(0, frames(0..3)).await;
    assert_eq!(queues(), ["false\ttrue", "true\tfalse", "true\tfalse"]);
    leaver.agent.close().await.unwrap();
    assert_eq!(queues(), [""; 0]);

    let brief = || Membership { expiry: Duration::from_secs(2), ..Node::member() };
    let worker = Node::join_as(&*transport, brief()).await;
    let killed = Node::join_as(&*transport, brief()).await;
    worker.consume(killed.fill(0, frames(0..3)).await, 1).await;
    drop(killed);
    eventually("only the worker's inbox is left", async || queues() == ["false\ttrue"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_memory_alarm_is_reported_and_stops_only_publishing() {
    let (broker, transport) = shared().await;
    let (mut node, mut leaver) = (Node::join(&*transport).await, Node::join(&*transport).await);
    let queue = node.fill(0, frames(0..2)).await;
    broker.control(&["set_vm_memory_high_watermark", "0.000001"]).unwrap();
    for node in [&mut node, &mut leaver] {
        node.send(Address::Queue(node.queue(1)), frames(2..3)).await;
        assert_eq!(node.next().await, Incoming::Blocked(Some("RabbitMQ is low on memory".into())));
    }
    leaver.agent.close().await.unwrap();

    assert_eq!(node.waiting(0).await, 2);
    node.consume(queue, 1).await;
    for number in 0..2 {
        let held = node.expect_deliveries(queue, frames(number..number + 1)).await;
        node.acknowledge(&held).await;
    }
    {
        let mut send = std::pin::pin!(node.send(node.address(), frames(3..4)));
        assert!(tokio::time::timeout(Duration::from_millis(300), &mut send).await.is_err());
        broker.control(&["set_vm_memory_high_watermark", "0.4"]).unwrap();
        send.await;
    }
    let next = [node.next().await, node.next().await];
    assert!(next.contains(&Incoming::Blocked(None)), "{next:?}");
    assert!(next.contains(&Incoming::Message(frames(3..4).remove(0))), "{next:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_broker_is_noticed() {
    let (broker, _) = shared().await;
    let mut node = Node::join(&*open(&format!("{}?heartbeat=2", broker.url()))).await;
    broker.pause().unwrap();
    let declared = node.agent.declare(node.queue(0)).await;
    broker.resume().unwrap();
    assert!(matches!(declared, Err(TransportError::Lost { .. })), "{declared:?}");
    node.expect_loss().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow"]
async fn only_durable_frames_outlive_a_restart() {
    let (mut broker, transport) = start(BrokerKind::RabbitMq);
    let mut members = Vec::new();
    for durable in [true, false] {
        let node = Node::join_as(&*transport, Membership { durable, ..Node::member() }).await;
        node.fill(0, frames(0..3)).await;
        members.push(node.member);
    }
    broker.restart_with_data().unwrap();
    let mut durable = Node::join_as(&*transport, members.remove(0)).await;
    assert_eq!(Node::join_as(&*transport, members.remove(0)).await.waiting(0).await, 0);
    durable.consume(durable.queue(0), 3).await;
    durable.expect_deliveries(durable.queue(0), frames(0..3)).await;

    broker.restart_empty().unwrap();
    durable.expect_loss().await;
    assert_eq!(Node::join_as(&*transport, durable.member).await.waiting(0).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow"]
async fn a_delivery_held_past_the_consumer_timeout_ends_the_agent_and_waits_again() {
    let config = vec!["consumer_timeout = 1000".into()];
    let broker = Broker::start_with(
        BrokerKind::RabbitMq,
        BrokerOptions { config, ..BrokerOptions::default() },
    );
    let broker = broker.unwrap();
    let transport = open(&broker.url());
    let (owner, mut worker) = (Node::join(&*transport).await, Node::join(&*transport).await);
    let queue = owner.fill(0, frames(0..1)).await;
    worker.consume(queue, 1).await;
    worker.expect_deliveries(queue, frames(0..1)).await;
    assert!(worker.expect_loss().await.contains("timed out"));
    eventually("the frame waits again", async || owner.waiting(0).await == 1).await;
}
