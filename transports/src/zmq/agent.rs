//! One node's connection to the store.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::pin::pin;

use async_trait::async_trait;
use bytes::Bytes;
use dmf_core::agent::{
    Address, ITransportAgent, Incoming, Membership, QueueId, Receipt, TransportError,
};
use tokio::sync::{mpsc, oneshot};
use zmq::{POLLIN, POLLOUT, SocketEvent};

use super::socket::{self, Socket};
use super::wire::{self, Reply, Request};
use crate::network::{Fault, Inbox, Link, Rejection, answer, milliseconds};

/// How many calls, and then how many messages, may wait to be written before `send` waits.
const BACKLOG: usize = 16;

const GONE: &str = "the store has stopped, or no longer answers";

/// Requests, and who waits for the answer to the last of them.
type Call = (Vec<Request>, Option<oneshot::Sender<u64>>);

pub(super) struct Agent {
    link: Link,
    calls: mpsc::Sender<Call>,
    /// Whether the store is a standing one.
    pub standing: bool,
}

impl Agent {
    /// `at_end` is the error to give when a hosted store ends.
    pub async fn join(
        link: Link,
        member: &Membership,
        store: SocketAddr,
        at_end: TransportError,
    ) -> Result<Self, Rejection> {
        let (mut dealer, mut monitor) = dial(store)?;
        let join = Request::Join { node: member.node, expiry_ms: milliseconds(member.expiry) };
        for message in wire::pack([join]) {
            dealer.send(&message, 0)?;
        }
        let stranger = || Rejection::Unreachable("what answers is not a gipsy store".into());
        tokio::select! {
            biased;
            ready = dealer.wait(POLLIN) => ready?,
            _ = monitor.wait(POLLIN) => return Err(stranger()),
        }
        let standing = match wire::unpack(&dealer.receive()?.ok_or_else(stranger)?).as_deref() {
            Ok([Reply::Done(hosted)]) => *hosted == 0,
            Ok(_) => return Err(stranger()),
            Err(error) => return Err(Rejection::Refused(error.to_string())),
        };
        let (calls, receiver) = mpsc::channel(BACKLOG);
        link.spawn(converse(dealer, monitor, receiver, link.inbox(), at_end));
        Ok(Self { link, calls, standing })
    }

    async fn tell(&self, requests: Vec<Request>) -> Result<(), TransportError> {
        let tell = async { self.calls.send((requests, None)).await.map_err(|_| Fault::from(GONE)) };
        self.link.run(tell).await
    }

    async fn ask(&self, request: Request) -> Result<u64, TransportError> {
        let (done, finished) = oneshot::channel();
        let ask = async {
            let _ = self.calls.send((vec![request], Some(done))).await;
            answer(finished).await
        };
        self.link.run(ask).await
    }
}

/// Makes a socket that connects once, and another that becomes readable when that connection ends.
fn dial(store: SocketAddr) -> Result<(Socket, Socket), Rejection> {
    const MONITOR: &str = "inproc://monitor";
    let context = zmq::Context::new();
    let (dealer, address) = socket::for_tcp(&context, zmq::DEALER, store)?;
    // The agent is long gone by then. "Never" would discard what arrived just before the end.
    dealer.set_reconnect_ivl(3_600_000)?;
    dealer.set_sndhwm(BACKLOG as i32)?;
    let endings = [SocketEvent::DISCONNECTED, SocketEvent::CLOSED].map(SocketEvent::to_raw);
    dealer.monitor(MONITOR, (endings[0] | endings[1]).into())?;
    let monitor = context.socket(zmq::PAIR)?;
    monitor.set_linger(0)?;
    monitor.connect(MONITOR)?;
    dealer.connect(&address)?;
    Ok((Socket::new(dealer)?, Socket::new(monitor)?))
}

/// Writes calls and reads replies, until the connection ends.
async fn converse(
    mut dealer: Socket,
    mut monitor: Socket,
    mut calls: mpsc::Receiver<Call>,
    inbox: Inbox,
    at_end: TransportError,
) -> Result<(), Fault> {
    let mut ended = pin!(monitor.wait(POLLIN));
    let (mut batch, mut unsent, mut callers) = (Vec::new(), VecDeque::new(), VecDeque::new());
    let mut connected = true;
    while connected {
        let events = if unsent.is_empty() { POLLIN } else { POLLIN | POLLOUT };
        tokio::select! {
            biased;
            1.. = calls.recv_many(&mut batch, BACKLOG), if unsent.is_empty() => {
                unsent.extend(wire::pack(batch.drain(..).flat_map(|(requests, caller)| {
                    callers.extend(caller);
                    requests
                })));
            }
            ready = dealer.wait(events) => ready?,
            // What arrived before the end is still read below.
            _ = &mut ended => connected = false,
        }
        while let Some(message) = unsent.front() {
            match dealer.send(message, 0) {
                Err(zmq::Error::EAGAIN) => break,
                outcome => outcome?,
            }
            unsent.pop_front();
        }
        while let Some(message) = dealer.receive()? {
            for reply in wire::unpack(&message)? {
                match reply {
                    Reply::Done(count) => _ = callers.pop_front().map(|caller| caller.send(count)),
                    Reply::Message(frame) => inbox.push(Incoming::Message(frame)),
                    Reply::Delivery(queue, receipt, frame) => {
                        inbox.push(Incoming::Delivery { queue, receipt: Receipt(receipt), frame });
                    }
                    Reply::Dismissed => return Err("the store dismissed this node".into()),
                    Reply::Ended => return Err(at_end.into()),
                }
            }
        }
    }
    Err(GONE.into())
}

#[async_trait]
impl ITransportAgent for Agent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        self.tell(frames.into_iter().map(|(to, frame)| Request::Send(to, frame)).collect()).await
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        self.link.receive().await
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        self.ask(Request::Declare(queue)).await
    }

    async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), TransportError> {
        self.ask(Request::Consume(queue, credit)).await.map(drop)
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        let request = |some: &[Receipt]| Request::Acknowledge(some.iter().map(|it| it.0).collect());
        self.tell(receipts.chunks(4096).map(request).collect()).await
    }

    async fn close(&self) -> Result<(), TransportError> {
        self.ask(Request::Close).await?;
        self.link.end();
        Ok(())
    }
}
