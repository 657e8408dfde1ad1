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
use super::wire::{self, StoreReply, StoreRequest, Unpacker};
use crate::network::{AgentTasks, ClientResult, ConnectFailure, Inbox, await_reply, milliseconds};

/// How many groups of requests, and then how many messages, may be unwritten before `send` waits.
const BACKLOG: usize = 16;
const UNWRITTEN_MESSAGES: i32 = 256;

const GONE: &str = "the store has stopped, or no longer answers";

/// Requests, and the caller that waits for the reply to the last of them.
type RequestGroup = (Vec<StoreRequest>, Option<oneshot::Sender<u64>>);

pub(super) struct Agent {
    tasks: AgentTasks,
    outgoing: mpsc::Sender<RequestGroup>,
    /// Whether the store is a standing one (`gipsy store`), and not hosted by a run.
    pub standing: bool,
}

impl Agent {
    /// `at_end` is the error to give when a hosted store ends.
    pub async fn join(
        tasks: AgentTasks,
        member: &Membership,
        store: SocketAddr,
        at_end: TransportError,
    ) -> Result<Self, ConnectFailure> {
        let (mut dealer, mut monitor) = open_sockets(store)?;
        let join = StoreRequest::Join { node: member.node, expiry_ms: milliseconds(member.expiry) };
        for message in wire::pack([join]) {
            dealer.send(&message, 0)?;
        }
        let not_a_store =
            || ConnectFailure::Unreachable("what answers is not a gipsy store".into());
        tokio::select! {
            biased;
            ready = dealer.wait(POLLIN) => ready?,
            _ = monitor.wait(POLLIN) => return Err(not_a_store()),
        }
        let reply = dealer.receive()?.ok_or_else(not_a_store)?;
        let standing = match Unpacker::default().unpack(&reply).as_deref() {
            Ok([StoreReply::Done(hosted)]) => *hosted == 0,
            Ok(_) => return Err(not_a_store()),
            Err(error) => return Err(ConnectFailure::Refused(error.to_string())),
        };
        let (outgoing, receiver) = mpsc::channel(BACKLOG);
        tasks.spawn(exchange_messages(dealer, monitor, receiver, tasks.inbox(), at_end));
        Ok(Self { tasks, outgoing, standing })
    }

    async fn tell(&self, requests: Vec<StoreRequest>) -> Result<(), TransportError> {
        let send = self.outgoing.send((requests, None));
        self.tasks.run(async { send.await.map_err(|_| GONE.into()) }).await
    }

    async fn ask(&self, request: StoreRequest) -> Result<u64, TransportError> {
        let (done, finished) = oneshot::channel();
        let ask = async {
            let _ = self.outgoing.send((vec![request], Some(done))).await;
            await_reply(finished).await
        };
        self.tasks.run(ask).await
    }
}

/// Makes a socket that connects once, and another that becomes readable when that connection ends.
fn open_sockets(store: SocketAddr) -> Result<(Socket, Socket), ConnectFailure> {
    const MONITOR: &str = "inproc://monitor";
    let context = zmq::Context::new();
    let (dealer, address) = socket::for_tcp(&context, zmq::DEALER, store)?;
    // An hour stands for never, since ZeroMQ's own "never" discards what came just before the end.
    dealer.set_reconnect_ivl(3_600_000)?;
    dealer.set_sndhwm(UNWRITTEN_MESSAGES)?;
    let endings = [SocketEvent::DISCONNECTED, SocketEvent::CLOSED].map(SocketEvent::to_raw);
    dealer.monitor(MONITOR, (endings[0] | endings[1]).into())?;
    let monitor = context.socket(zmq::PAIR)?;
    monitor.set_linger(0)?;
    monitor.connect(MONITOR)?;
    dealer.connect(&address)?;
    Ok((Socket::new(dealer)?, Socket::new(monitor)?))
}

/// Writes requests and reads replies, until the connection ends.
async fn exchange_messages(
    mut dealer: Socket,
    mut monitor: Socket,
    mut outgoing: mpsc::Receiver<RequestGroup>,
    inbox: Inbox,
    at_end: TransportError,
) -> ClientResult {
    let mut ended = pin!(monitor.wait(POLLIN));
    let (mut batch, mut unsent, mut callers) = (Vec::new(), VecDeque::new(), VecDeque::new());
    let mut unpacker = Unpacker::default();
    let mut connected = true;
    while connected {
        let events = if unsent.is_empty() { POLLIN } else { POLLIN | POLLOUT };
        tokio::select! {
            biased;
            1.. = outgoing.recv_many(&mut batch, BACKLOG), if unsent.is_empty() => {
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
            for reply in unpacker.unpack(&message)? {
                match reply {
                    StoreReply::Done(count) => {
                        _ = callers.pop_front().map(|caller| caller.send(count))
                    }
                    StoreReply::Message(frame) => inbox.push(Incoming::Message(frame)),
                    StoreReply::Delivery(queue, receipt, frame) => {
                        inbox.push(Incoming::Delivery { queue, receipt, frame });
                    }
                    StoreReply::Dismissed => return Err("the store dismissed this node".into()),
                    StoreReply::Ended => return Err(at_end.into()),
                }
            }
        }
    }
    Err(GONE.into())
}

#[async_trait]
impl ITransportAgent for Agent {
    async fn send(&self, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
        self.tell(frames.into_iter().map(|(to, frame)| StoreRequest::Send(to, frame)).collect())
            .await
    }

    async fn receive(&self) -> Result<Vec<Incoming>, TransportError> {
        self.tasks.receive().await
    }

    async fn declare(&self, queue: QueueId) -> Result<u64, TransportError> {
        self.ask(StoreRequest::Declare(queue)).await
    }

    async fn consume(&self, queue: QueueId, credit: u16) -> Result<(), TransportError> {
        self.ask(StoreRequest::Consume(queue, credit)).await.map(drop)
    }

    async fn acknowledge(&self, receipts: Vec<Receipt>) -> Result<(), TransportError> {
        let request = |some: &[Receipt]| StoreRequest::Acknowledge(some.into());
        self.tell(receipts.chunks(4096).map(request).collect()).await
    }

    async fn close(&self) -> Result<(), TransportError> {
        self.ask(StoreRequest::Close).await?;
        self.tasks.end();
        Ok(())
    }
}
