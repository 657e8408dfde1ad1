//! `amqp` with the addresses of several servers.

use dmf_core::agent::{Address, TransportError};
use gipsy_brokers::{Broker, BrokerKind, free_port};
use gipsy_transports::conformance::{Node, frames};
use tokio::net::TcpListener;

use crate::support::{eventually, open, rejection};

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_whose_server_dies_is_made_again_on_another() {
    let mut first = Broker::start(BrokerKind::RabbitMq).unwrap();
    let second = first.start_cluster_peer().unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let silent = silent.local_addr().unwrap();
    let survivor = open(&format!("amqp://{silent},127.0.0.1:{}", second.port()));

    // The queue stays on the first server when its owner moves to the second.
    let owner = Node::join(&*open(&first.url())).await;
    let queue = owner.fill(0, frames(0..2)).await;
    let member = owner.member.clone();
    drop(owner);
    let (owner, mut worker) =
        (Node::join_as(&*survivor, member).await, Node::join(&*survivor).await);
    assert_eq!(owner.waiting(0).await, 2);
    worker.consume(queue, 1).await;
    worker.expect_deliveries(queue, frames(0..1)).await;

    first.kill().unwrap();
    eventually("the queue is made again", async || owner.waiting(0).await == 0).await;
    owner.fill(0, frames(2..3)).await;
    owner.send(Address::Everyone, frames(9..10)).await;
    worker.expect_messages(frames(9..10)).await;
    worker.consume(queue, 2).await;
    worker.expect_deliveries(queue, frames(2..3)).await;
    owner.agent.close().await.unwrap();
    worker.agent.close().await.unwrap();
}

#[tokio::test]
async fn a_cluster_that_is_down_gives_the_cause_for_each_server() {
    let hosts = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
    let error = rejection(&format!("amqp://ann:s3cret@{}", hosts.join(","))).await;
    let TransportError::Unreachable { label, cause, .. } = error else { panic!("{error}") };
    assert_eq!(label, format!("amqp://{}", hosts.join(",")));
    for host in hosts {
        assert!(cause.contains(&format!("{host}: Connection refused")), "{cause}");
    }
}
