//! Frames for one node, and for everyone.

use bytes::Bytes;
use dmf_core::agent::{Address, Incoming, MAX_FRAME, Transport};
use futures::FutureExt;

use super::{Node, frames};

pub async fn frames_reach_only_their_node_and_in_order(transport: &dyn Transport) {
    let (mut sender, mut receiver) = (Node::join(transport).await, Node::join(transport).await);
    sender.send(receiver.address(), frames(0..1500)).await;
    sender.send(receiver.address(), Vec::new()).await;
    sender.send(receiver.address(), frames(1500..1501)).await;
    sender.send(sender.address(), frames(7..8)).await;
    receiver.expect_messages(frames(0..1501)).await;
    sender.expect_messages(frames(7..8)).await;
    tokio::join!(sender.expect_nothing(), receiver.expect_nothing());
}

pub async fn frames_of_any_size_and_content_arrive_unchanged(transport: &dyn Transport) {
    let mut node = Node::join(transport).await;
    let pattern = |size| (0..=250).cycle().take(size).collect::<Bytes>();
    let largest = pattern(MAX_FRAME);
    let frames = vec![pattern(0), pattern(65_000), largest.clone(), largest, "\r\n\0".into()];
    node.send(node.address(), frames.clone()).await;
    for frame in &frames {
        assert!(node.next().await == Incoming::Message(frame.clone()), "{} bytes", frame.len());
    }
    node.consume(node.fill(0, frames.clone()).await, 5).await;
    for frame in &frames {
        assert!(node.delivery().await.2 == frame, "{} bytes", frame.len());
    }
    node.agent.close().await.expect("close");
}

pub async fn frames_for_what_does_not_exist_are_dropped(transport: &dyn Transport) {
    let mut node = Node::join(transport).await;
    let latecomer = Node::member();
    node.send(Address::Node(latecomer.node), frames(0..2)).await;
    node.send(Address::Queue(node.queue(0)), frames(0..2)).await;
    node.send(node.address(), frames(2..3)).await;
    node.expect_messages(frames(2..3)).await;
    assert_eq!(node.waiting(0).await, 0);
    Node::join_as(transport, latecomer).await.expect_nothing().await;
}

pub async fn an_abandoned_receive_loses_nothing(transport: &dyn Transport) {
    let node = Node::join(transport).await;
    let mut received = Vec::new();
    node.send(node.address(), frames(0..100)).await;
    while received.len() < 100 {
        received.extend(node.agent.receive().now_or_never().into_iter().flat_map(Result::unwrap));
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    assert_eq!(received, frames(0..100).into_iter().map(Incoming::Message).collect::<Vec<_>>());
}

pub async fn a_broadcast_reaches_everyone_in_order(transport: &dyn Transport) {
    let (mut sender, mut other) = (Node::join(transport).await, Node::join(transport).await);
    let addresses = [Address::Everyone, other.address(), Address::Everyone];
    sender.agent.send(addresses.into_iter().zip(frames(0..3)).collect()).await.expect("send");
    other.expect_messages(frames(0..3)).await;
    sender.expect_messages([frames(0..1), frames(2..3)].concat()).await;
    Node::join(transport).await.expect_nothing().await;
}
