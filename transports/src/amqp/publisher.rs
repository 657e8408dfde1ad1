//! Publishes frames. The broker's confirms are checked later, so that no send waits a round trip.

use std::collections::VecDeque;
use std::task::Poll;

use bytes::Bytes;
use dmf_core::agent::{Address, Incoming};
use futures::future::maybe_done;
use futures::{Stream, StreamExt, poll};
use lapin::{BasicProperties, Channel, Confirmation, Connection, Event, PublisherConfirm};
use tokio::sync::{Mutex, watch};

use super::names::Generations;
use super::topology;
use crate::network::{AgentTasks, ClientResult, Inbox};

/// How many frames the broker may have left unconfirmed before `send` waits.
const UNCONFIRMED_LIMIT: usize = 4096;

const PERSISTENT: u8 = 2;

pub(super) struct Publisher {
    to_queues: Channel,
    /// This channel has no confirms, since an inbox is lost with its connection anyway.
    to_inboxes: Channel,
    generations: Generations,
    durable: bool,
    unconfirmed: Mutex<VecDeque<PublisherConfirm>>,
    blocked: watch::Receiver<bool>,
}

impl Publisher {
    pub async fn start(
        tasks: &AgentTasks,
        connection: &Connection,
        generations: Generations,
        durable: bool,
    ) -> lapin::Result<Self> {
        let (report, blocked) = watch::channel(false);
        tasks.spawn(report_alarms(connection.events_listener(), tasks.inbox(), report));
        let (to_queues, to_inboxes) =
            tokio::try_join!(connection.create_channel(), connection.create_channel())?;
        to_queues.confirm_select(Default::default()).await?;
        let unconfirmed = Mutex::default();
        Ok(Self { to_queues, to_inboxes, generations, durable, unconfirmed, blocked })
    }

    pub async fn send(&self, frames: Vec<(Address, Bytes)>) -> ClientResult {
        let mut unconfirmed = self.unconfirmed.lock().await;
        // The first poll queues a frame. Queuing them all before waiting lets them share a write.
        let mut writes = Vec::with_capacity(frames.len());
        for (address, frame) in &frames {
            let mut write = Box::pin(maybe_done(self.publish(*address, frame)));
            let _ = poll!(&mut write);
            writes.push(write);
        }
        for mut write in writes {
            (&mut write).await;
            unconfirmed.extend(write.as_mut().take_output().transpose()?);
        }
        loop {
            let must_wait = unconfirmed.len() > UNCONFIRMED_LIMIT;
            let Some(mut oldest) = unconfirmed.front_mut() else { return Ok(()) };
            let confirmation = match poll!(&mut oldest) {
                Poll::Ready(confirmation) => confirmation,
                Poll::Pending if must_wait => oldest.await,
                Poll::Pending => return Ok(()),
            };
            unconfirmed.pop_front();
            if let Confirmation::Nack(_) = confirmation? {
                return Err("the broker rejected a frame".into());
            }
        }
    }

    async fn publish(&self, address: Address, frame: &[u8]) -> lapin::Result<PublisherConfirm> {
        let properties = BasicProperties::default();
        let (channel, properties) = match address {
            Address::Queue(_) if self.durable => {
                (&self.to_queues, properties.with_delivery_mode(PERSISTENT))
            }
            Address::Queue(_) => (&self.to_queues, properties),
            Address::Node(_) | Address::Everyone => match self.generations.notice() {
                Some(notice) => (&self.to_inboxes, properties.with_app_id(notice)),
                None => (&self.to_inboxes, properties),
            },
        };
        let (exchange, key) = topology::route(address, &self.generations);
        channel.basic_publish(exchange, key, Default::default(), frame, properties).await
    }

    /// Waits until the frames sent so far are in their queues.
    pub async fn await_confirms(&self) -> ClientResult {
        self.unless_blocked(async { self.to_queues.wait_for_confirms().await.map(drop) }).await
    }

    /// Waits until the broker has routed every frame, and stops publishing.
    pub async fn finish(&self) -> ClientResult {
        self.await_confirms().await?;
        self.unless_blocked(self.to_inboxes.close(200, "OK".into())).await
    }

    /// Waits for a request, but gives up once the broker has blocked this connection.
    pub async fn unless_blocked(
        &self,
        request: impl Future<Output = lapin::Result<()>>,
    ) -> ClientResult {
        let mut blocked = self.blocked.clone();
        tokio::select! {
            outcome = request => Ok(outcome?),
            _ = blocked.wait_for(|blocked| *blocked) => Ok(()),
        }
    }
}

/// Reports the broker's alarms, until the connection or one of its channels fails.
async fn report_alarms(
    events: impl Stream<Item = Event>,
    inbox: Inbox,
    blocked: watch::Sender<bool>,
) -> ClientResult {
    let mut events = std::pin::pin!(events);
    while let Some(event) = events.next().await {
        let reason = match event {
            Event::ConnectionBlocked(reason) => Some(format!("RabbitMQ is {reason}")),
            Event::ConnectionUnblocked => None,
            Event::Error(error) => return Err(error.into()),
            _ => continue,
        };
        blocked.send_replace(reason.is_some());
        inbox.push(Incoming::Blocked(reason));
    }
    Ok(())
}
