//! Serves the store's socket. Each connected node gets an agent of a broker in memory, which
//! carries out the node's requests, and whose incoming frames are sent to the node.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dmf_core::agent::{
    ITransportAgent, Incoming, Membership, NodeId, QueueId, Transport, TransportError,
};
use dmf_core::memory::MemoryTransport;
use futures::stream::{self, AbortHandle, BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tokio::time::{MissedTickBehavior, interval};

use super::socket::Socket;
use super::wire::{self, StoreReply, StoreRequest, Unpacker};
use crate::network::ClientResult;

/// How many messages are read before their effects are passed on.
const BURST: usize = 64;

/// The routing id that ZeroMQ gives a connection.
type PeerId = Bytes;

type PeerIncoming = (PeerId, Result<Vec<Incoming>, TransportError>);

pub(super) struct Router {
    socket: Socket,
    broker: MemoryTransport,
    hosted: bool,
    peers: HashMap<PeerId, ConnectedNode>,
    received: SelectAll<BoxStream<'static, PeerIncoming>>,
}

struct ConnectedNode {
    agent: Arc<dyn ITransportAgent>,
    receiving: AbortHandle,
    unpacker: Unpacker,
    declared: BTreeSet<QueueId>,
}

impl Drop for ConnectedNode {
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

    /// Sends each node the frames that still wait for it, and says so if a hosted store is ending.
    fn finish(&mut self) -> io::Result<()> {
        self.received.clear();
        for (id, peer) in std::mem::take(&mut self.peers) {
            if let Some(Ok(incoming)) = peer.agent.receive().now_or_never() {
                self.reply(&id, incoming.into_iter().filter_map(reply))?;
            }
            self.reply(&id, self.hosted.then_some(StoreReply::Ended))?;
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
                    Ok(answers) => self.reply(&peer, answers.into_iter().map(StoreReply::Done))?,
                    Err(error) => {
                        tracing::debug!("the store dismisses a connection: {error}");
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
    async fn carry_out(&mut self, peer: &PeerId, message: &[u8]) -> ClientResult<Vec<u64>> {
        let mut answers = Vec::new();
        let requests = match self.peers.get_mut(peer) {
            Some(node) => node.unpacker.unpack(message)?,
            None => Unpacker::default().unpack(message)?,
        };
        let mut requests = requests.into_iter().peekable();
        while let Some(request) = requests.next() {
            let agent = self.peers.get(peer).map(|peer| &peer.agent).ok_or("it has not joined");
            match request {
                StoreRequest::Join { node, expiry_ms } => {
                    self.admit(peer.clone(), node, Duration::from_millis(expiry_ms.into())).await?;
                    answers.push(self.hosted.into());
                }
                StoreRequest::Send(address, frame) => {
                    let mut frames = vec![(address, frame)];
                    while let Some(StoreRequest::Send(address, frame)) =
                        requests.next_if(|next| matches!(next, StoreRequest::Send(..)))
                    {
                        frames.push((address, frame));
                    }
                    agent?.send(frames).await?;
                }
                StoreRequest::Declare(queue) => {
                    answers.push(agent?.declare(queue).await?);
                    self.peers.entry(peer.clone()).and_modify(|it| _ = it.declared.insert(queue));
                }
                StoreRequest::Consume(queue, credit) => {
                    agent?.consume(queue, credit).await?;
                    answers.push(0);
                }
                StoreRequest::Acknowledge(receipts) => agent?.acknowledge(receipts).await?,
                StoreRequest::Close => {
                    agent?.close().await?;
                    self.peers.remove(peer);
                    answers.push(0);
                }
            }
        }
        Ok(answers)
    }

    async fn admit(&mut self, peer: PeerId, node: NodeId, expiry: Duration) -> ClientResult {
        let member = Membership { node, durable: false, expiry };
        let agent: Arc<dyn ITransportAgent> = self.broker.connect(&member).await?.into();
        let (received, receiving) =
            stream::abortable(stream::unfold((peer.clone(), agent.clone()), async |state| {
                Some(((state.0.clone(), state.1.receive().await), state))
            }));
        self.received.push(received.boxed());
        let (unpacker, declared) = Default::default();
        self.peers.insert(peer, ConnectedNode { agent, receiving, unpacker, declared });
        Ok(())
    }

    /// Removes the connections and queues that vanished nodes have left. It renews the queues of
    /// the others, whose own declarations can wait behind frames for long on a slow link.
    async fn sweep(&mut self) -> io::Result<()> {
        // A ROUTER learns that a connection has ended only by writing to it.
        for peer in self.peers.keys().cloned().collect::<Vec<_>>() {
            self.reply(&peer, [])?;
        }
        for node in self.peers.values() {
            for &queue in &node.declared {
                // An agent that has failed is dismissed when it next receives.
                let _ = node.agent.declare(queue).await;
            }
        }
        self.broker.remove_expired_queues();
        Ok(())
    }

    fn dismiss(&mut self, peer: &PeerId) -> io::Result<()> {
        self.peers.remove(peer);
        self.reply(peer, [StoreReply::Dismissed])
    }

    /// Writes to a peer. If the peer has gone, its agent is dropped, which requeues its deliveries.
    fn reply(
        &mut self,
        peer: &PeerId,
        replies: impl IntoIterator<Item = StoreReply>,
    ) -> io::Result<()> {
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

fn reply(incoming: Incoming) -> Option<StoreReply> {
    match incoming {
        Incoming::Message(frame) => Some(StoreReply::Message(frame)),
        Incoming::Delivery { queue, receipt, frame } => {
            Some(StoreReply::Delivery(queue, receipt, frame))
        }
        Incoming::Blocked(_) => None,
    }
}
