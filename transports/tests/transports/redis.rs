//! `redis` on Redis.

use std::time::Duration;

use dmf_core::agent::{Address, Incoming, Membership, TransportError};
use gipsy_brokers::{Broker, BrokerKind, BrokerOptions};
use gipsy_transports::conformance::{self, Node, frames};

use crate::support::{eventually, open, rejection, start};

fn keys(broker: &Broker) -> Vec<String> {
    broker.control(&["keys", "*"]).unwrap().split_whitespace().map(str::to_owned).collect()
}

fn number(broker: &Broker, command: &[&str]) -> i64 {
    broker.control(command).unwrap().trim().parse().unwrap()
}

fn brief() -> Membership {
    Membership { expiry: Duration::from_secs(3), ..Node::member() }
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_conforms_and_every_key_has_an_expiry() {
    let (broker, transport) = start(BrokerKind::Redis);
    conformance::run(transport).await;
    let keys = keys(&broker);
    assert!(!keys.is_empty());
    for key in keys {
        assert_ne!(number(&broker, &["pttl", &key]), -1, "{key}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn entries_go_once_they_are_read_or_acknowledged() {
    let (broker, transport) = start(BrokerKind::Redis);
    let mut node = Node::join(&*transport).await;
    node.send(node.address(), frames(0..10)).await;
    node.expect_messages(frames(0..10)).await;
    let queue = node.fill(0, frames(0..9000)).await;
    node.consume(queue, 9000).await;
    let held = node.expect_deliveries(queue, frames(0..9000)).await;
    node.acknowledge(&held).await;
    for key in keys(&broker).iter().filter(|key| key.contains("inbox") || key.contains("queue")) {
        eventually(key, async || number(&broker, &["xlen", key]) == 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_key_is_left_after_closing_or_expiry_even_by_a_late_frame() {
    let (broker, transport) = start(BrokerKind::Redis);
    let leaver = Node::join(&*transport).await;
    leaver.consume(leaver.fill(0, frames(0..3)).await, 1).await;
    leaver.agent.close().await.unwrap();
    assert_eq!(keys(&broker), [""; 0]);

    let (killed, late) = (Node::join_as(&*transport, brief()).await, Node::join(&*transport).await);
    let (address, queue) = (killed.address(), killed.fill(0, frames(0..3)).await);
    late.consume(queue, 1).await;
    drop(killed);
    eventually("the killed node's keys expire", async || {
        for to in [address, Address::Queue(queue), Address::Everyone] {
            late.send(to, frames(0..1)).await;
        }
        !keys(&broker).concat().contains(&queue.owner.to_string())
    })
    .await;
    late.send(Address::Everyone, frames(0..1)).await;
    late.agent.close().await.unwrap();
    assert_eq!(keys(&broker), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_killed_consumer_held_is_cleared() {
    let (broker, transport) = start(BrokerKind::Redis);
    let (owner, mut worker) =
        (Node::join_as(&*transport, brief()).await, Node::join(&*transport).await);
    let queue = owner.fill(0, frames(0..3)).await;
    worker.consume(queue, 2).await;
    worker.expect_deliveries(queue, frames(0..2)).await;
    drop(worker);
    let key = format!("gipsy:v1:queue:{}:0", queue.owner);
    eventually("its entries and its name go", async || {
        assert_eq!(owner.waiting(0).await, 1);
        let consumers = broker.control(&["xinfo", "consumers", &key, "gipsy"]).unwrap();
        number(&broker, &["xlen", &key]) == 1 && consumers.trim().is_empty()
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flush_under_a_blocked_read_ends_agents_and_new_ones_work() {
    let (broker, transport) = start(BrokerKind::Redis);
    let (mut owner, mut worker) = (Node::join(&*transport).await, Node::join(&*transport).await);
    worker.consume(owner.fill(0, Vec::new()).await, 1).await;
    worker.expect_nothing().await;
    broker.control(&["flushall"]).unwrap();
    assert!(worker.expect_loss().await.contains("flushed"));
    assert!(owner.expect_loss().await.contains("flushed"));
    assert_eq!(keys(&broker), [""; 0]);

    let mut worker = Node::join_as(&*transport, worker.member).await;
    let queue = Node::join_as(&*transport, owner.member).await.fill(0, frames(0..1)).await;
    worker.consume(queue, 1).await;
    worker.expect_deliveries(queue, frames(0..1)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_of_credit_interrupts_a_blocked_read() {
    let (broker, transport) = start(BrokerKind::Redis);
    let mut node = Node::join(&*transport).await;
    let (idle, busy) = (node.fill(0, Vec::new()).await, node.fill(1, frames(0..100)).await);
    node.consume(idle, 1).await;
    node.consume(busy, 1).await;
    // Were each read left to time out, this would take many minutes.
    let work = async {
        for number in 0..100 {
            let held = node.expect_deliveries(busy, frames(number..number + 1)).await;
            tokio::time::sleep(Duration::from_millis(2)).await;
            node.acknowledge(&held).await;
        }
    };
    tokio::time::timeout(conformance::PATIENCE, work).await.unwrap();
    let bell = format!("gipsy:v1:bell:{}", node.member.node);
    eventually("the bell is empty", async || number(&broker, &["xlen", &bell]) == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_redis_blocks_queues_and_still_lets_a_worker_join_and_answer() {
    let (broker, transport) = start(BrokerKind::Redis);
    let mut owner = Node::join(&*transport).await;
    let queue = owner.fill(0, frames(0..1)).await;
    broker.control(&["config", "set", "maxmemory", "1"]).unwrap();
    let mut worker = Node::join(&*transport).await;
    let unblock = async {
        let reason = Some("Redis has reached its maxmemory".into());
        assert_eq!(owner.agent.receive().await.unwrap(), [Incoming::Blocked(reason)]);
        worker.consume(queue, 5).await;
        let held = worker.expect_deliveries(queue, frames(0..1)).await;
        worker.acknowledge(&held).await;
        for (to, frame) in [Address::Everyone, owner.address()].into_iter().zip(frames(8..10)) {
            worker.send(to, vec![frame.clone()]).await;
            assert_eq!(owner.agent.receive().await.unwrap(), [Incoming::Message(frame)]);
        }
        worker.expect_messages(frames(8..9)).await;
        broker.control(&["config", "set", "maxmemory", "0"]).unwrap();
    };
    owner.send(Address::Queue(queue), frames(1..4)).await;
    tokio::time::timeout(conformance::PATIENCE, unblock).await.unwrap();
    assert_eq!(owner.next().await, Incoming::Blocked(None));
    worker.expect_deliveries(queue, frames(1..4)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn frames_outlive_a_restart_that_keeps_the_data() {
    let (mut broker, _) = start(BrokerKind::Redis);
    let transport = open(&format!("{}/2", broker.url()));
    let mut node = Node::join_as(&*transport, Membership { durable: true, ..Node::member() }).await;
    node.fill(0, frames(0..3)).await;
    assert_eq!((number(&broker, &["dbsize"]), number(&broker, &["-n", "2", "dbsize"])), (0, 4));
    broker.restart_with_data().unwrap();
    node.expect_loss().await;
    let node = Node::join_as(&*transport, node.member).await;
    assert_eq!(node.waiting(0).await, 3);
    broker.restart_empty().unwrap();
    assert_eq!(Node::join_as(&*transport, node.member).await.waiting(0).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow"]
async fn a_frozen_broker_is_noticed() {
    let (broker, transport) = start(BrokerKind::Redis);
    let mut node = Node::join(&*transport).await;
    broker.pause().unwrap();
    node.expect_loss().await;
    assert!(matches!(node.agent.declare(node.queue(0)).await, Err(TransportError::Lost { .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_redis_says_so_with_or_without_a_password() {
    for password in [None, Some("s3cret".into())] {
        let options = BrokerOptions { config: vec!["maxclients 2".into()], password, tls: None };
        let broker = Broker::start_with(BrokerKind::Redis, options).unwrap();
        let error = rejection(&broker.url()).await;
        let is_full = |cause: &str| cause.contains("maxclients");
        assert!(
            matches!(&error, TransportError::Unreachable { cause, remedy, .. } if is_full(cause) && is_full(remedy)),
            "{error}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_node_outlasts_the_servers_timeout() {
    let (broker, transport) = start(BrokerKind::Redis);
    let mut node = Node::join(&*transport).await;
    broker.control(&["config", "set", "timeout", "5"]).unwrap();
    // The server closes this connection once it has been idle for the timeout.
    let address = broker.url().replace("redis://", "");
    let mut idle = std::net::TcpStream::connect(address.trim_end_matches('/')).unwrap();
    tokio::task::spawn_blocking(move || std::io::copy(&mut idle, &mut std::io::sink()))
        .await
        .unwrap()
        .unwrap();
    let queue = node.fill(0, frames(0..3)).await;
    node.consume(queue, 3).await;
    node.expect_deliveries(queue, frames(0..3)).await;
}
