//! What stays and what goes when nodes leave, vanish or come back.

use std::time::Duration;

use dmf_core::agent::{Address, Membership, Transport};
use tokio::time::{Instant, sleep};

use super::{Node, frames};

const EXPIRY: Duration = Duration::from_secs(4);

async fn join_briefly(transport: &dyn Transport) -> Node {
    Node::join_as(transport, Membership { expiry: EXPIRY, ..Node::member() }).await
}

pub async fn a_node_keeps_its_address_and_queues_when_it_connects_again(transport: &dyn Transport) {
    let (node, other) = (Node::join(transport).await, Node::join(transport).await);
    let queue = node.fill(0, frames(0..2)).await;
    let member = node.member.clone();
    drop(node);
    let mut node = Node::join_as(transport, member).await;
    other.send(node.address(), frames(2..3)).await;
    node.expect_messages(frames(2..3)).await;
    assert_eq!(node.waiting(0).await, 2);
    node.consume(queue, 2).await;
    node.expect_deliveries(queue, frames(0..2)).await;
}

pub async fn closing_sends_what_is_buffered(transport: &dyn Transport) {
    let (leaver, mut stayer) = (Node::join(transport).await, Node::join(transport).await);
    leaver.send(stayer.address(), frames(0..1000)).await;
    leaver.agent.close().await.expect("close");
    assert!(leaver.agent.send(vec![(stayer.address(), "late".into())]).await.is_err());
    drop(leaver);
    stayer.expect_messages(frames(0..1000)).await;
}

pub async fn closing_removes_queues_and_their_consumers_carry_on(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let (busy, idle) = (owner.fill(0, frames(0..5)).await, owner.fill(1, Vec::new()).await);
    let own = worker.fill(0, Vec::new()).await;
    for queue in [busy, idle, own] {
        worker.consume(queue, 1).await;
    }
    let held = worker.expect_deliveries(busy, frames(0..1)).await;
    owner.agent.close().await.expect("close");
    worker.acknowledge(&held).await;
    worker.send(owner.address(), frames(5..6)).await;
    worker.expect_nothing().await;
    worker.send(Address::Queue(own), frames(6..7)).await;
    worker.expect_deliveries(own, frames(6..7)).await;

    let mut owner = Node::join_as(transport, owner.member).await;
    assert_eq!(owner.waiting(0).await, 0);
    owner.expect_nothing().await;
    owner.fill(0, frames(7..8)).await;
    worker.consume(busy, 1).await;
    worker.expect_deliveries(busy, frames(7..8)).await;
}

pub async fn a_vanished_nodes_queues_expire_even_with_consumers(transport: &dyn Transport) {
    let (owner, mut worker) = (join_briefly(transport).await, join_briefly(transport).await);
    let consumed = owner.fill(0, frames(0..5)).await;
    worker.consume(consumed, 1).await;
    worker.expect_deliveries(consumed, frames(0..1)).await;
    owner.fill(1, frames(0..5)).await;
    let member = owner.member.clone();
    drop(owner);
    sleep(2 * EXPIRY).await;
    let owner = Node::join_as(transport, member).await;
    assert_eq!((owner.waiting(0).await, owner.waiting(1).await), (0, 0));
    worker.expect_nothing().await;
}

pub async fn declaring_keeps_a_queue_and_an_idle_node_stays(transport: &dyn Transport) {
    while !outlive_the_expiry(transport).await {}
}

/// False if the machine stalled between two declarations, since the queue may then rightly expire.
async fn outlive_the_expiry(transport: &dyn Transport) -> bool {
    let mut declared = Instant::now();
    let (owner, mut worker) = (join_briefly(transport).await, join_briefly(transport).await);
    let queue = owner.fill(0, frames(0..3)).await;
    worker.consume(queue, 1).await;
    let held = worker.expect_deliveries(queue, frames(0..1)).await;
    for _ in 0..16 {
        sleep(EXPIRY / 8).await;
        let (asked, waiting) = (Instant::now(), owner.agent.declare(queue).await);
        if declared.elapsed() > EXPIRY * 3 / 4 {
            return false;
        }
        assert_eq!(waiting.expect("declare"), 2);
        declared = asked;
    }
    owner.send(worker.address(), frames(3..4)).await;
    worker.expect_messages(frames(3..4)).await;
    worker.acknowledge(&held).await;
    worker.expect_deliveries(queue, frames(1..2)).await;
    true
}
