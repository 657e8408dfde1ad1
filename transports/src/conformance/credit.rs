//! How many deliveries a consumer may hold.

use dmf_core::agent::{Address, Transport};

use super::{Node, frames};

pub async fn credit_bounds_what_is_unacknowledged(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let queue = owner.fill(0, frames(0..10)).await;
    worker.consume(queue, 3).await;
    let held = worker.expect_deliveries(queue, frames(0..3)).await;
    worker.consume(queue, 3).await;
    worker.expect_nothing().await;
    assert_eq!(owner.waiting(0).await, 7);
    worker.acknowledge(&held[1..]).await;
    worker.expect_deliveries(queue, frames(3..5)).await;
    worker.expect_nothing().await;
}

pub async fn a_change_of_credit_counts_what_is_held(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let queue = owner.fill(0, frames(0..20)).await;
    worker.consume(queue, 2).await;
    let mut held = worker.expect_deliveries(queue, frames(0..2)).await;
    worker.consume(queue, 5).await;
    held.extend(worker.expect_deliveries(queue, frames(2..5)).await);
    worker.expect_nothing().await;

    worker.consume(queue, 3).await;
    worker.acknowledge(&held[..2]).await;
    worker.expect_nothing().await;
    worker.acknowledge(&held[2..3]).await;
    worker.expect_deliveries(queue, frames(5..6)).await;
    worker.expect_nothing().await;
    worker.acknowledge(&held[3..]).await;
    worker.expect_deliveries(queue, frames(6..8)).await;
    worker.expect_nothing().await;
}

pub async fn credit_zero_stops_deliveries(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let queue = owner.fill(0, frames(0..1)).await;
    worker.consume(queue, 4).await;
    let held = worker.expect_deliveries(queue, frames(0..1)).await;
    worker.consume(queue, 0).await;
    owner.fill(0, frames(1..3)).await;
    worker.acknowledge(&held).await;
    worker.expect_nothing().await;
    assert_eq!(owner.waiting(0).await, 2);
    worker.consume(queue, 4).await;
    worker.expect_deliveries(queue, frames(1..3)).await;
}

pub async fn each_queue_has_its_own_credit(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let (narrow, wide) = (owner.fill(0, Vec::new()).await, owner.fill(1, Vec::new()).await);
    worker.consume(narrow, 1).await;
    worker.consume(wide, 50).await;
    owner.send(Address::Queue(wide), frames(0..40)).await;
    worker.expect_deliveries(wide, frames(0..40)).await;
    owner.send(Address::Queue(narrow), frames(0..3)).await;
    for number in 0..3 {
        let held = worker.expect_deliveries(narrow, frames(number..number + 1)).await;
        worker.expect_nothing().await;
        worker.acknowledge(&held).await;
    }
}

pub async fn no_frame_is_lost_or_repeated_while_credit_keeps_changing(transport: &dyn Transport) {
    let (owner, mut worker) = (Node::join(transport).await, Node::join(transport).await);
    let queue = owner.fill(0, frames(0..1000)).await;
    let mut random = fastrand::Rng::with_seed(1);
    let mut credit = 1;
    let mut held = Vec::new();
    worker.consume(queue, credit).await;
    for frame in frames(0..1000) {
        held.extend(worker.expect_deliveries(queue, vec![frame]).await);
        if random.u8(..10) == 0 {
            worker.consume(queue, random.u16(..60)).await;
            credit = random.u16(1..60);
            worker.consume(queue, credit).await;
        }
        if held.len() >= credit.into() {
            random.shuffle(&mut held);
            worker.acknowledge(&held.split_off(random.usize(..usize::from(credit)))).await;
        }
    }
    worker.expect_nothing().await;
    assert_eq!(owner.waiting(0).await, 0);
}
