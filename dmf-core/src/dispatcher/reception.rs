//! What a link does with the frames that it receives, and with those that it cannot use.

use std::collections::HashSet;
use std::convert::Infallible;
use std::mem;

use bytes::Bytes;
use tracing::{info, warn};

use super::connection::{Agent, Connection};
use super::links::Outgoing;
use crate::agent::{Incoming, QueueId, Receipt, TransportError};
use crate::wire::{PROTOCOL_VERSION, Received, Rejection, Sealer};

/// How many kinds of unusable frame are reported.
const MOST_COMPLAINTS: usize = 16;
/// A link with this much waiting to be sent adds no protest to it.
const BUSY: usize = 64;

/// Something received, with its frame opened.
enum Opened {
    Message(Received),
    Delivery(QueueId, Receipt, Option<Received>),
}

impl Connection {
    pub async fn receive(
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
                if node.links.each[self.link].outgoing.len() < BUSY {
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
}
