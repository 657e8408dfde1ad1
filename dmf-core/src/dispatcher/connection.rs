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

use super::links::Outgoing;
use super::shared::Shared;
use super::timing::{BEAT, EXPIRY, LOOKOUT, beats, seconds};
use crate::agent::{Address, ITransportAgent, Membership, Transport, TransportError};
use crate::wire::{Rejection, Sealer};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A broker that refuses will go on refusing until someone acts, and it logs every attempt.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(3);
/// A connection that breaks sooner than this does not end the back-off.
const SETTLED: Duration = Duration::from_secs(2);
/// After the first few, losses are reported only if they come this long after the one before.
const NEWS: Duration = Duration::from_secs(60);
const FIRST_FEW: u64 = 3;
/// How long a broker gets to take a node's last words.
const FAREWELL: Duration = Duration::from_secs(2);

pub type Agent = Box<dyn ITransportAgent>;

pub struct Connection {
    pub shared: Arc<Shared>,
    pub link: usize,
    pub transport: Arc<dyn Transport>,
    pub member: Membership,
    pub sealer: Sealer,
}

impl Connection {
    /// Runs until the node closes. How the first attempt went is told to `first`.
    pub async fn run(self, first: mpsc::UnboundedSender<Result<(), TransportError>>) {
        let label = self.transport.label();
        let comes_and_goes = self.transport.comes_and_goes();
        let longest_pause = if comes_and_goes { LOOKOUT } else { LONGEST_PAUSE };
        let mut first = Some(first);
        let mut complaints = HashSet::new();
        let mut pause = FIRST_PAUSE;
        let mut losses = 0;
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
                let outcome = match &attempt {
                    Err(TransportError::Unreachable { cause, .. }) if comes_and_goes => {
                        info!("waiting for a run or a store to listen at {label}: {cause}");
                        Ok(())
                    }
                    attempt => attempt.as_ref().map(drop).map_err(Clone::clone),
                };
                told_lost = outcome.is_err();
                told_refused = told_lost;
                // Nobody listens if the dispatcher has been dropped.
                first.send(outcome).ok();
            }
            match attempt {
                Ok(agent) => {
                    if mem::take(&mut told_lost) {
                        info!("connected to {label}{}", if losses > 0 { " again" } else { "" });
                    }
                    let since = Instant::now();
                    let Err(error) = self.serve(agent, &mut complaints).await else { return };
                    let expected = matches!(error, TransportError::Ended { .. });
                    losses += u64::from(!expected);
                    self.shared.update(|node| {
                        node.set_up(self.link, false);
                        node.links.each[self.link].stats.connections_lost = losses;
                    });
                    if since.elapsed() >= SETTLED {
                        pause = FIRST_PAUSE;
                    }
                    if expected {
                        debug!("{error}");
                    } else if losses <= FIRST_FEW || since.elapsed() >= NEWS {
                        warn!("{error}; trying again until it is back");
                        (told_lost, told_refused) = (true, false);
                    } else if losses == FIRST_FEW + 1 {
                        warn!(
                            "the connection to {label} keeps breaking; reconnecting from now on without a message"
                        );
                    }
                }
                Err(error @ TransportError::Refused { .. }) => {
                    pause = PAUSE_AFTER_REFUSAL;
                    if !mem::replace(&mut told_refused, true) {
                        warn!("{error}; trying again");
                    }
                }
                Err(error) => debug!("{error}"),
            }
            // Nodes that lost one broker at one moment should not all come back at one moment.
            let spread = 0.75 + (self.member.node.0 % 256) as f64 / 1024.0;
            closing.run_until_cancelled(sleep(pause.mul_f64(spread))).await;
            pause = (pause * 2).min(longest_pause);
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
            self.take_in(&agent).await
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

    async fn keep_taking_in(&self, agent: &Agent) -> Result<Infallible, TransportError> {
        loop {
            self.shared.intakes[self.link].notified().await;
            self.take_in(agent).await?;
        }
    }

    /// Credit goes first: were it lowered after an acknowledgement, another frame would slip in.
    async fn take_in(&self, agent: &Agent) -> Result<(), TransportError> {
        let intake = self.shared.update(|node| mem::take(&mut node.links.each[self.link].intake));
        for (queue, credit) in intake.credits {
            agent.consume(queue, credit).await?;
        }
        if intake.receipts.is_empty() { Ok(()) } else { agent.acknowledge(intake.receipts).await }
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
