//! The task behind one link: it connects, moves frames both ways, and connects again.

use std::collections::HashSet;
use std::convert::Infallible;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::links::{Intake, Outgoing};
use super::shared::Shared;
use super::timing::{BEAT, EXPIRY, beats, seconds};
use crate::agent::{
    Address, ITransportAgent, Incoming, Membership, QueueId, Receipt, Transport, TransportError,
};
use crate::wire::{PROTOCOL_VERSION, Received, Rejection, Sealer};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A connection that breaks sooner than this is the same trouble as before, and no news.
const SETTLED: Duration = Duration::from_secs(2);
/// How long a broker gets to take a node's last words.
const FAREWELL: Duration = Duration::from_secs(2);
/// How many kinds of unusable frame are reported.
const MOST_COMPLAINTS: usize = 16;

type Agent = Box<dyn ITransportAgent>;

pub struct Connection {
    pub shared: Arc<Shared>,
    pub link: usize,
    pub transport: Arc<dyn Transport>,
    pub member: Membership,
    pub sealer: Sealer,
}

/// Something received, with its frame opened.
enum Opened {
    Message(Received),
    Delivery(QueueId, Receipt, Option<Received>),
}

impl Connection {
    /// Runs until the node closes. How the first attempt went is told to `first`.
    pub async fn run(self, first: mpsc::UnboundedSender<Result<(), TransportError>>) {
        let label = self.transport.label();
        let mut first = Some(first);
        let mut complaints = HashSet::new();
        let mut pause = FIRST_PAUSE;
        let mut told_lost = false;
        let mut told_refused = false;
        let closing = &self.shared.closing;
        while let Some(attempt) =
            closing.run_until_cancelled(self.transport.connect(&self.member)).await
        {
            if attempt.is_ok() {
                self.shared.update(|node| node.set_up(self.link, true));
            }
            if let Some(first) = first.take() {
                told_lost = attempt.is_err();
                told_refused = told_lost;
                // Nobody listens if the dispatcher has been dropped.
                first.send(attempt.as_ref().map(drop).map_err(Clone::clone)).ok();
            }
            match attempt {
                Ok(agent) => {
                    if mem::take(&mut told_lost) {
                        info!("connected to {label} again");
                    }
                    let since = Instant::now();
                    let Err(error) = self.serve(agent, &mut complaints).await else { return };
                    let losses = self.shared.update(|node| {
                        node.set_up(self.link, false);
                        let stats = &mut node.links.each[self.link].stats;
                        stats.connections_lost += 1;
                        stats.connections_lost
                    });
                    if since.elapsed() >= SETTLED || losses <= 3 {
                        warn!("{error}; trying again until it is back");
                        (pause, told_lost, told_refused) = (FIRST_PAUSE, true, false);
                    }
                }
                Err(error @ TransportError::Refused { .. }) if !told_refused => {
                    told_refused = true;
                    warn!("{error}; trying again");
                }
                Err(error) => debug!("{error}"),
            }
            // Nodes that lost one broker at one moment should not all come back at one moment.
            let spread = 0.75 + (self.member.node.0 % 256) as f64 / 1024.0;
            closing.run_until_cancelled(sleep(pause.mul_f64(spread))).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Uses an agent until it fails, or the node closes.
    async fn serve(
        &self,
        agent: Agent,
        complaints: &mut HashSet<Rejection>,
    ) -> Result<(), TransportError> {
        let send_then_close = async {
            self.send(&agent).await?;
            self.take_in(&agent, self.shared.update(|node| self.intake(node))).await?;
            Ok(())
        };
        let overdue = async {
            self.shared.closing.cancelled().await;
            sleep(FAREWELL / 2).await;
        };
        let outcome = tokio::select! {
            biased;
            Err(error) = self.receive(&agent, complaints) => Err(error),
            outcome = send_then_close => outcome,
            Err(error) = self.keep_taking_in(&agent) => Err(error),
            error = self.watch() => Err(error),
            () = overdue => Ok(()),
        };
        if !self.shared.closing.is_cancelled() {
            outcome?;
        }
        if let Ok(Err(error)) = timeout(FAREWELL, agent.close()).await {
            debug!("{error}");
        }
        Ok(())
    }

    /// Returns when the node has closed and all is sent.
    async fn send(&self, agent: &Agent) -> Result<(), TransportError> {
        let mut bytes_sent = 0;
        let mut messages_sent = 0;
        loop {
            let outgoing = self.shared.wait(&self.shared.senders[self.link], |node| {
                node.flush();
                // The flush is done, and only other links need to hear of it.
                node.links.wake.senders = false;
                for other in node.links.all().filter(|other| *other != self.link) {
                    if node.links.has_outgoing(other) {
                        self.shared.senders[other].notify_one();
                    }
                }
                let link = &mut node.links.each[self.link];
                link.stats.bytes_sent += mem::take(&mut bytes_sent);
                link.stats.messages_sent += mem::take(&mut messages_sent);
                (node.closed || !link.outgoing.is_empty()).then(|| mem::take(&mut link.outgoing))
            });
            let outgoing = outgoing.await;
            if outgoing.is_empty() {
                return Ok(());
            }
            let mut frames = Vec::with_capacity(outgoing.len());
            for item in outgoing {
                let (to, frame) = match item {
                    Outgoing::Packet(to, packet) => (to, self.sealer.seal(to, &packet)),
                    Outgoing::Protest(node, frame) => (Address::Node(node), frame),
                    Outgoing::Declare(queue, sent) => {
                        send_any(agent, mem::take(&mut frames)).await?;
                        let waiting = agent.declare(queue).await?;
                        self.shared.update(|node| {
                            let left = sent.saturating_sub(waiting);
                            node.generator.on_declared(self.link, queue.lane, left);
                        });
                        continue;
                    }
                };
                bytes_sent += frame.len() as u64;
                messages_sent += 1;
                frames.push((to, frame));
            }
            send_any(agent, frames).await?;
            tokio::task::consume_budget().await;
        }
    }

    fn intake(&self, node: &mut super::node::Node) -> Intake {
        mem::take(&mut node.links.each[self.link].intake)
    }

    async fn keep_taking_in(&self, agent: &Agent) -> Result<Infallible, TransportError> {
        loop {
            self.shared.intakes[self.link].notified().await;
            self.take_in(agent, self.shared.update(|node| self.intake(node))).await?;
        }
    }

    /// Credit goes first: were it lowered after an acknowledgement, another frame would slip in.
    async fn take_in(&self, agent: &Agent, intake: Intake) -> Result<(), TransportError> {
        for (queue, credit) in intake.credits {
            agent.consume(queue, credit).await?;
        }
        if intake.receipts.is_empty() { Ok(()) } else { agent.acknowledge(intake.receipts).await }
    }

    async fn receive(
        &self,
        agent: &Agent,
        complaints: &mut HashSet<Rejection>,
    ) -> Result<Infallible, TransportError> {
        loop {
            let incoming = agent.receive().await?;
            let messages = incoming.len() as u64;
            let mut bytes = 0;
            let mut open = |frame: Bytes| {
                bytes += frame.len() as u64;
                self.open(frame, complaints)
            };
            let opened: Vec<_> = incoming
                .into_iter()
                .filter_map(|item| match item {
                    Incoming::Message(frame) => open(frame).map(Opened::Message),
                    Incoming::Delivery { queue, receipt, frame } => {
                        Some(Opened::Delivery(queue, receipt, open(frame)))
                    }
                    Incoming::Blocked(reason) => {
                        self.on_blocked(reason);
                        None
                    }
                })
                .collect();
            self.shared.update(|node| {
                let stats = &mut node.links.each[self.link].stats;
                stats.messages_received += messages;
                stats.bytes_received += bytes;
                for item in opened {
                    match item {
                        Opened::Message(received) => node.on_message(self.link, received),
                        Opened::Delivery(queue, receipt, received) => {
                            node.on_delivery(self.link, queue, receipt, received);
                        }
                    }
                }
            });
            tokio::task::consume_budget().await;
        }
    }

    fn open(&self, frame: Bytes, complaints: &mut HashSet<Rejection>) -> Option<Received> {
        let offender = Sealer::offender(&frame);
        let rejection = match self.sealer.open(frame) {
            Ok(received) => return Some(received),
            Err(rejection) => rejection,
        };
        if let (Rejection::Key(_) | Rejection::Version(_), Some(offender)) = (rejection, offender) {
            self.shared.update(|node| {
                if node.links.each[self.link].outgoing.len() < MOST_COMPLAINTS {
                    node.links.push(self.link, Outgoing::Protest(offender, self.sealer.protest()));
                }
            });
        }
        if complaints.len() < MOST_COMPLAINTS && complaints.insert(rejection) {
            self.complain(rejection);
        }
        None
    }

    fn complain(&self, rejection: Rejection) {
        let label = self.transport.label();
        match rejection {
            Rejection::NotOurs => {}
            Rejection::Key(theirs) => warn!(
                "ignoring a worker or run on {label} that has another fleet key (fingerprint \
                 {theirs}, ours is {}); to work together, give both the same GIPSY_KEY or key file",
                self.sealer.fingerprint()
            ),
            Rejection::Version(theirs) => warn!(
                "ignoring a worker or run on {label} that speaks protocol version {theirs} (ours \
                 is {PROTOCOL_VERSION}); to work together, install the same gipsy on both"
            ),
            Rejection::Garbage => {
                warn!("ignoring garbage on {label}: a message is damaged, or is not from gipsy");
            }
        }
    }

    fn on_blocked(&self, reason: Option<String>) {
        let label = self.transport.label();
        let was_blocked = self
            .shared
            .update(|node| mem::replace(&mut node.links.each[self.link].blocked, reason.is_some()));
        match reason {
            Some(reason) if !was_blocked => {
                warn!("{label} has blocked new messages ({reason}); waiting until it takes them");
            }
            None if was_blocked => info!("{label} takes messages again"),
            _ => {}
        }
    }

    /// Reports a broker that has gone quiet without saying why, and in the end gives up on it.
    async fn watch(&self) -> TransportError {
        let label = self.transport.label();
        let mut told = false;
        loop {
            sleep(2 * BEAT).await;
            let missed = self.shared.update(|node| {
                let link = &mut node.links.each[self.link];
                if link.blocked {
                    link.missed = link.missed.min(seconds(3));
                }
                link.missed
            });
            if missed > beats(EXPIRY) {
                let cause = format!("nothing has come through for {} s", EXPIRY.as_secs());
                return TransportError::Lost { label, cause };
            } else if missed > seconds(5) && !mem::replace(&mut told, true) {
                warn!("{label} does not answer; waiting for it");
            } else if missed <= 1 && mem::take(&mut told) {
                info!("{label} answers again");
            }
        }
    }
}

async fn send_any(agent: &Agent, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
    if frames.is_empty() { Ok(()) } else { agent.send(frames).await }
}
