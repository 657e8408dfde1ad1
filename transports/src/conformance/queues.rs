//! Frames that wait for a consumer.

use dmf_core::agent::{Address, Incoming, Transport};

use super::{Node, frames};

pub async fn frames_wait_and_come_oldest_first(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    assert_eq!(owner.waiting(0).await, 0);
    let queue = owner.fill(0, frames(0..1200)).await;
    assert_eq!((owner.waiting(0).await, owner.waiting(1).await), (1200, 0));
    worker.consume(queue, u16::MAX).await;
    let receipts = worker.expect_deliveries(queue, frames(0..1200)).await;
    assert_eq!(owner.waiting(0).await, 0);
    worker.acknowledge(&receipts).await;
    owner.send(Address::Queue(queue), frames(1200..1201)).await;
    worker.expect_deliveries(queue, frames(1200..1201)).await;
}

pub async fn each_frame_goes_to_one_consumer(transport: &dyn Transport) {
    let owner = Node::join(transport).await;
    let mut workers = [Node::join(transport).await, Node::join(transport).await];
    let queue = owner.fill(0, Vec::new()).await;
    for worker in &workers {
        worker.consume(queue, 5).await;
    }
    owner.send(Address::Queue(queue), frames(10..20)).await;
    let mut delivered = Vec::new();
    for worker in &mut workers {
        for _ in 0..5 {
            delivered.push(worker.delivery().await.2);
        }
    }
    delivered.sort();
    assert_eq!(delivered, frames(10..20));
}

pub async fn a_missing_queue_disturbs_no_other_and_is_picked_up_later(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let (present, missing) = (owner.fill(0, frames(0..1)).await, owner.queue(1));
    worker.consume(present, 1).await;
    let held = worker.expect_deliveries(present, frames(0..1)).await;
    worker.consume(missing, 3).await;
    worker.expect_nothing().await;
    worker.acknowledge(&held).await;
    owner.send(Address::Queue(present), frames(1..2)).await;
    worker.expect_deliveries(present, frames(1..2)).await;

    owner.fill(1, frames(2..4)).await;
    worker.consume(missing, 3).await;
    worker.expect_deliveries(missing, frames(2..4)).await;
}

pub async fn acknowledged_frames_never_come_again(transport: &dyn Transport) {
    let (mut owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let queue = owner.fill(0, frames(0..6)).await;
    worker.consume(queue, 6).await;
    let receipts = worker.expect_deliveries(queue, frames(0..6)).await;
    worker.acknowledge(&[receipts[5], receipts[1], receipts[0]]).await;
    worker.acknowledge(&[receipts[3]]).await;
    worker.agent.close().await.expect("close");

    // Frames 2 and 4 may come again, or be lost.
    owner.fill(0, frames(6..7)).await;
    owner.consume(queue, 10).await;
    let allowed = [frames(2..3), frames(4..5)].concat();
    loop {
        let (_, _, frame) = owner.delivery().await;
        if frames(6..7).contains(&frame) {
            break;
        }
        assert!(allowed.contains(&frame), "{frame:?} was acknowledged");
    }
}

pub async fn all_methods_may_run_at_once(transport: &dyn Transport) {
    const COUNT: u32 = 3000;
    let node = Node::join(transport).await;
    let queue = node.fill(0, Vec::new()).await;
    let send = async |to| {
        for batch in frames(0..COUNT).chunks(100) {
            node.send(to, batch.to_vec()).await;
        }
    };
    let renew = async {
        for _ in 0..10 {
            node.consume(queue, 200).await;
            node.waiting(0).await;
        }
    };
    let receive = async {
        let (mut messages, mut deliveries) = (Vec::new(), Vec::new());
        while messages.len() + deliveries.len() < 2 * COUNT as usize {
            let mut receipts = Vec::new();
            for incoming in node.agent.receive().await.expect("receive") {
                match incoming {
                    Incoming::Message(frame) => messages.push(frame),
                    Incoming::Delivery { receipt, frame, .. } => {
                        receipts.push(receipt);
                        deliveries.push(frame);
                    }
                    Incoming::Blocked(_) => {}
                }
            }
            node.acknowledge(&receipts).await;
        }
        assert!(messages == frames(0..COUNT) && deliveries == messages);
    };
    tokio::join!(receive, send(node.address()), send(Address::Queue(queue)), renew);
}
