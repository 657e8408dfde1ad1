//! The store's work: it holds an agent of a broker in memory for each connection, carries out the
//! node's requests on it, and passes on what it receives.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{
    ITransportAgent, Incoming, Membership, NodeId, Receipt, Transport, TransportError,
};
use dmf_core::memory::MemoryTransport;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tokio::time::{MissedTickBehavior, interval};

use super::socket::Socket;
use super::wire::{self, Reply, Request};
use crate::network::Fault;

/// How many messages are read before their effects are passed on.
const BURST: usize = 64;

/// A node that no process picks, short of a one in 2^64 chance.
const VISITOR: NodeId = NodeId(0x9e37_79b9_7f4a_7c15);

/// The routing id that ZeroMQ gives a connection.
type PeerId = Bytes;

type Received = (PeerId, Result<Vec<Incoming>, TransportError>);

pub(super) struct Router {
    socket: Socket,
    broker: MemoryTransport,
    hosted: bool,
    peers: HashMap<PeerId, Peer>,
    received: SelectAll<BoxStream<'static, Received>>,
}

struct Peer {
    agent: Arc<dyn ITransportAgent>,
    receiving: AbortHandle,
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.receiving.abort();
    }
}

impl Router {
    pub fn new(socket: Socket, broker: MemoryTransport, hosted: bool) -> Self {
        Self { socket, broker, hosted, peers: HashMap::new(), received: SelectAll::new() }
    }

    /// Serves until its socket fails, or it is dropped.
    pub async fn serve(mut self) -> io::Result<Infallible> {
        let mut sweeps = interval(Duration::from_secs(1));
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Some((peer, received)) = self.received.next() => match received {
                    Ok(incoming) => self.reply(&peer, incoming.into_iter().filter_map(reply))?,
                    Err(_) => self.dismiss(&peer)?,
                },
                _ = sweeps.tick() => self.sweep().await?,
                ready = self.socket.wait(zmq::POLLIN) => {
                    ready?;
                    self.read().await?;
                }
            }
        }
    }

    /// Passes on the last words of the node that hosts this store.
    fn finish(&mut self) -> io::Result<()> {
        self.received.clear();
        for (id, peer) in std::mem::take(&mut self.peers) {
            if let Some(Ok(incoming)) = peer.agent.receive().now_or_never() {
                self.reply(&id, incoming.into_iter().filter_map(reply))?;
            }
            self.reply(&id, self.hosted.then_some(Reply::Ended))?;
        }
        Ok(())
    }

    async fn read(&mut self) -> io::Result<()> {
        for _ in 0..BURST {
            let Some(peer) = self.socket.receive()? else { break };
            let peer = Bytes::copy_from_slice(&peer);
            while let Some(part) = self.socket.receive()? {
                match self.carry_out(&peer, &part).await {
                    Ok(answers) if answers.is_empty() => {}
                    Ok(answers) => self.reply(&peer, answers.into_iter().map(Reply::Done))?,
                    Err(fault) => {
                        tracing::debug!("the store dismisses a connection: {fault}");
                        self.dismiss(&peer)?;
                    }
                }
                if !part.get_more() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Carries out the requests of a message, and returns their answers.
    async fn carry_out(&mut self, peer: &PeerId, message: &[u8]) -> Result<Vec<u64>, Fault> {
        let mut answers = Vec::new();
        let mut requests = wire::unpack(message)?.into_iter().peekable();
        while let Some(request) = requests.next() {
            let agent = self.peers.get(peer).map(|peer| &peer.agent).ok_or("it has not joined");
            match request {
                Request::Join { node, expiry_ms } => {
                    self.admit(peer.clone(), node, Duration::from_millis(expiry_ms.into())).await?;
                    answers.push(self.hosted.into());
                }
                Request::Send(address, frame) => {
                    let mut frames = vec![(address, frame)];
                    while let Some(Request::Send(address, frame)) =
                        requests.next_if(|next| matches!(next, Request::Send(..)))
                    {
                        frames.push((address, frame));
                    }
                    agent?.send(frames).await?;
                }
                Request::Declare(queue) => answers.push(agent?.declare(queue).await?),
                Request::Consume(queue, credit) => {
                    agent?.consume(queue, credit).await?;
                    answers.push(0);
                }
                Request::Acknowledge(receipts) => {
                    agent?.acknowledge(receipts.into_iter().map(Receipt).collect()).await?;
                }
                Request::Close => {
                    agent?.close().await?;
                    self.peers.remove(peer);
                    answers.push(0);
                }
            }
        }
        Ok(answers)
    }

    async fn admit(&mut self, peer: PeerId, node: NodeId, expiry: Duration) -> Result<(), Fault> {
        let member = Membership { node, durable: false, expiry };
        let agent: Arc<dyn ITransportAgent> = self.broker.connect(&member).await?.into();
        let (received, receiving) =
            stream::abortable(stream::unfold((peer.clone(), agent.clone()), async |state| {
                Some(((state.0.clone(), state.1.receive().await), state))
            }));
        self.received.push(received.boxed());
        self.peers.insert(peer, Peer { agent, receiving });
        Ok(())
    }

    /// Lets go of what vanished nodes left.
    async fn sweep(&mut self) -> io::Result<()> {
        // A ROUTER learns that a connection has ended only by writing to it.
        for peer in self.peers.keys().cloned().collect::<Vec<_>>() {
            self.reply(&peer, [])?;
        }
        // The broker removes expired queues as a node connects, and an idle store sees none.
        let visitor = Membership { node: VISITOR, durable: false, expiry: Duration::ZERO };
        self.broker.connect(&visitor).await.map(drop).map_err(io::Error::other)
    }

    fn dismiss(&mut self, peer: &PeerId) -> io::Result<()> {
        self.peers.remove(peer);
        self.reply(peer, [Reply::Dismissed])
    }

    /// Writes to a peer. Forgetting one that has gone returns its deliveries to their queues.
    fn reply(&mut self, peer: &PeerId, replies: impl IntoIterator<Item = Reply>) -> io::Result<()> {
        for message in wire::pack(replies) {
            match self.socket.send(peer, zmq::SNDMORE) {
                Ok(()) => self.socket.send(&message, 0)?,
                Err(zmq::Error::EHOSTUNREACH | zmq::Error::EAGAIN) => {
                    self.peers.remove(peer);
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        // Nodes that miss this find the connection closed.
        let _ = self.finish();
    }
}

fn reply(incoming: Incoming) -> Option<Reply> {
    match incoming {
        Incoming::Message(frame) => Some(Reply::Message(frame)),
        Incoming::Delivery { queue, receipt, frame } => {
            Some(Reply::Delivery(queue, receipt.0, frame))
        }
        Incoming::Blocked(_) => None,
    }
}
