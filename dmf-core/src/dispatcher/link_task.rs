//! The task behind one link: it connects, moves frames both ways, and reconnects after a failure.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info, warn};

use super::links::{ConsumerUpdates, Outgoing};
use super::node::Role;
use super::shared::SharedNode;
use super::timing::{BROKER_SEARCH_PAUSE, EXPIRY, HEARTBEAT_INTERVAL, intervals_in};
use crate::agent::{Address, ITransportAgent, Membership, QueueId, Transport, TransportError};
use crate::wire::{FrameRejection, Sealer};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A broker that refuses will go on refusing until someone acts, and it logs every attempt.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(3);
/// A connection that breaks sooner than this does not end the back-off.
const STABLE_AFTER: Duration = Duration::from_secs(2);
/// The first few lost connections are all reported, and later ones only if they had lasted long.
const ALWAYS_REPORTED: u64 = 3;
const REPORT_LOSS_AFTER: Duration = Duration::from_secs(60);
/// How long a closing node waits for the broker to take its last frames.
const CLOSING_LIMIT: Duration = Duration::from_secs(2);
/// How many renewals of queues may wait for the broker.
const MOST_RENEWALS: usize = 256;

pub type BoxedAgent = Box<dyn ITransportAgent>;

pub struct LinkTask<R> {
    pub shared: Arc<SharedNode<R>>,
    pub link: usize,
    pub transport: Arc<dyn Transport>,
    pub member: Membership,
    pub sealer: Sealer,
    /// The kinds of unusable frame that the user has been told of.
    pub reported: Mutex<HashSet<FrameRejection>>,
}

impl<R: Role> LinkTask<R> {
    /// Runs until the node closes. The outcome of the first attempt to connect is sent to `first`.
    pub async fn run(self, first: mpsc::UnboundedSender<Result<(), TransportError>>) {
        let label = self.transport.label();
        let comes_and_goes = self.transport.comes_and_goes();
        let longest_pause = if comes_and_goes { BROKER_SEARCH_PAUSE } else { LONGEST_PAUSE };
        let mut first = Some(first);
        let mut pause = FIRST_PAUSE;
        let mut losses = 0;
        let mut told_lost = false;
        let mut told_refused = false;
        let closing = &self.shared.closing;
        while let Some(attempt) =
            closing.run_until_cancelled(self.transport.connect(&self.member)).await
        {
            if attempt.is_ok() {
                self.shared.update(|node| node.set_connected(self.link, true));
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
                    let Err(error) = self.serve(agent).await else { return };
                    let expected = matches!(error, TransportError::Ended { .. });
                    losses += u64::from(!expected);
                    self.shared.update(|node| {
                        node.set_connected(self.link, false);
                        node.links.each[self.link].stats.connections_lost = losses;
                    });
                    if since.elapsed() >= STABLE_AFTER {
                        pause = FIRST_PAUSE;
                    }
                    if expected {
                        debug!("{error}");
                    } else if losses <= ALWAYS_REPORTED || since.elapsed() >= REPORT_LOSS_AFTER {
                        warn!("{error}; trying again until it is back");
                        (told_lost, told_refused) = (true, false);
                    } else if losses == ALWAYS_REPORTED + 1 {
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
            // The pause varies by node, so that those who lost a broker do not all return at once.
            let spread = 0.75 + (self.member.node.0 % 256) as f64 / 1024.0;
            closing.run_until_cancelled(sleep(pause.mul_f64(spread))).await;
            pause = (pause * 2).min(longest_pause);
        }
    }

    /// Uses an agent until it fails, or the node closes.
    async fn serve(&self, agent: BoxedAgent) -> Result<(), TransportError> {
        let (renewals, mut due) = mpsc::channel(MOST_RENEWALS);
        let keep_renewing_queues = async {
            let mut queues = Vec::new();
            while due.recv_many(&mut queues, MOST_RENEWALS).await > 0 {
                try_join_all(
                    queues.drain(..).map(|(queue, sent)| self.declare(&agent, queue, sent)),
                )
                .await?;
            }
            Ok(())
        };
        let send_then_close = async {
            self.send(&agent, &renewals).await?;
            self.update_consumers(&agent).await
        };
        let keep_updating_consumers = async {
            loop {
                self.shared.consumers[self.link].notified().await;
                self.update_consumers(&agent).await?;
            }
        };
        let overdue = async {
            self.shared.closing.cancelled().await;
            sleep(CLOSING_LIMIT / 2).await;
        };
        let outcome = tokio::select! {
            biased;
            Err(error) = self.receive(&agent) => Err(error),
            outcome = send_then_close => outcome,
            outcome = keep_updating_consumers => outcome,
            outcome = keep_renewing_queues => outcome,
            error = self.watch_for_silence() => Err(error),
            () = overdue => Ok(()),
        };
        if !self.shared.closing.is_cancelled() {
            outcome?;
        }
        if let Ok(Err(error)) = timeout(CLOSING_LIMIT, agent.close()).await {
            debug!("{error}");
        }
        Ok(())
    }

    /// Sends the link's outgoing packets, until the node has closed and all are sent.
    ///
    /// Frames wait for a queue's first declaration, since they would be lost without it. Later
    /// declarations go to `renewals`, so that no frame waits for their round trips.
    async fn send(
        &self,
        agent: &BoxedAgent,
        renewals: &mpsc::Sender<(QueueId, u64)>,
    ) -> Result<(), TransportError> {
        let mut declared = HashSet::new();
        let mut bytes_sent = 0;
        let mut messages_sent = 0;
        loop {
            let outgoing = self.shared.wait(&self.shared.senders[self.link], |node| {
                node.flush();
                // This task takes its own packets below, so only other links' tasks need waking.
                node.links.wake.senders = false;
                for other in node.links.all().filter(|other| *other != self.link) {
                    if !node.links.each[other].outgoing.is_empty() {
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
                    Outgoing::MismatchNotice(node, frame) => (Address::Node(node), frame),
                    Outgoing::Declare(queue, sent) => {
                        send_any(agent, mem::take(&mut frames)).await?;
                        if declared.insert(queue) {
                            self.declare(agent, queue, sent).await?;
                        } else {
                            // If too many are due, the next heartbeat interval repeats this one.
                            let _ = renewals.try_send((queue, sent));
                        }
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

    /// Makes or renews a queue that has been sent `sent` frames, and tells the role how many have left.
    async fn declare(
        &self,
        agent: &BoxedAgent,
        queue: QueueId,
        sent: u64,
    ) -> Result<(), TransportError> {
        let left = sent.saturating_sub(agent.declare(queue).await?);
        self.shared.update(|node| node.role.on_declared(self.link, queue, left));
        Ok(())
    }

    /// Passes new credits and acknowledgements to the agent. Credits go first, because one that is
    /// lowered after an acknowledgement would let the broker deliver another frame.
    async fn update_consumers(&self, agent: &BoxedAgent) -> Result<(), TransportError> {
        let ConsumerUpdates { credits, receipts } =
            self.shared.update(|node| mem::take(&mut node.links.each[self.link].consumer_updates));
        for (queue, credit) in credits {
            agent.consume(queue, credit).await?;
        }
        if receipts.is_empty() { Ok(()) } else { agent.acknowledge(receipts).await }
    }

    /// Warns when the node's echoes stop coming back, and returns an error after [`EXPIRY`].
    async fn watch_for_silence(&self) -> TransportError {
        let label = self.transport.label();
        let mut told = false;
        loop {
            sleep(2 * HEARTBEAT_INTERVAL).await;
            let missed = self.shared.update(|node| {
                let link = &mut node.links.each[self.link];
                if link.blocked {
                    link.missed = link.missed.min(intervals_in(3));
                }
                link.missed
            });
            if missed > intervals_in(EXPIRY.as_secs()) {
                let cause = format!("nothing has come through for {} s", EXPIRY.as_secs());
                return TransportError::Lost { label, cause };
            } else if missed > intervals_in(5) && !mem::replace(&mut told, true) {
                warn!("{label} does not answer; waiting for it");
            } else if missed <= 1 && mem::take(&mut told) {
                info!("{label} answers again");
            }
        }
    }
}

async fn send_any(agent: &BoxedAgent, frames: Vec<(Address, Bytes)>) -> Result<(), TransportError> {
    if frames.is_empty() { Ok(()) } else { agent.send(frames).await }
}
