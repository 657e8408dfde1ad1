//! Opens the frames that a link receives and passes them to the node, or reports why it cannot.

use std::convert::Infallible;
use std::mem;

use bytes::Bytes;
use tracing::{info, warn};

use super::link_task::{BoxedAgent, LinkTask};
use super::links::Outgoing;
use super::node::Role;
use crate::agent::{Incoming, QueueId, Receipt, TransportError};
use crate::wire::{FrameRejection, PROTOCOL_VERSION, Received, Sealer};

/// How many kinds of unusable frame are reported.
const MOST_REPORTED: usize = 16;
/// A link with this many outgoing items adds no mismatch notice to them.
const BUSY: usize = 64;

/// A frame that was opened before the node's lock is taken.
enum OpenedFrame {
    Message(Received),
    Delivery(QueueId, Receipt, Option<Received>),
}

impl<R: Role> LinkTask<R> {
    pub async fn receive(&self, agent: &BoxedAgent) -> Result<Infallible, TransportError> {
        loop {
            let incoming = agent.receive().await?;
            let messages = incoming.len() as u64;
            let mut bytes = 0;
            let mut open = |frame: Bytes| {
                bytes += frame.len() as u64;
                self.open(frame)
            };
            let opened: Vec<_> = incoming
                .into_iter()
                .filter_map(|item| match item {
                    Incoming::Message(frame) => open(frame).map(OpenedFrame::Message),
                    Incoming::Delivery { queue, receipt, frame } => {
                        Some(OpenedFrame::Delivery(queue, receipt, open(frame)))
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
                        OpenedFrame::Message(received) => node.on_message(self.link, received),
                        OpenedFrame::Delivery(queue, receipt, received) => {
                            node.on_delivery(self.link, queue, receipt, received);
                        }
                    }
                }
            });
            tokio::task::consume_budget().await;
        }
    }

    fn open(&self, frame: Bytes) -> Option<Received> {
        let sender = Sealer::notice_recipient(&frame);
        let rejection = match self.sealer.open(frame) {
            Ok(received) => return Some(received),
            Err(rejection) => rejection,
        };
        let is_mismatch = matches!(rejection, FrameRejection::Key(_) | FrameRejection::Version(_));
        if is_mismatch && let Some(to) = sender {
            let notice = Outgoing::MismatchNotice(to, self.sealer.mismatch_notice());
            self.shared.update(|node| {
                if node.links.each[self.link].outgoing.len() < BUSY {
                    node.links.push(self.link, notice);
                }
            });
        }
        let mut reported = self.reported.lock();
        if reported.len() < MOST_REPORTED && reported.insert(rejection) {
            self.report_rejection(rejection);
        }
        None
    }

    fn report_rejection(&self, rejection: FrameRejection) {
        let label = self.transport.label();
        match rejection {
            FrameRejection::NotOurs => {}
            FrameRejection::Key(theirs) => warn!(
                "ignoring a worker or run on {label} that has another fleet key (fingerprint \
                 {theirs}, ours is {}); to work together, give both the same GIPSY_KEY or key file",
                self.sealer.fingerprint
            ),
            FrameRejection::Version(theirs) => warn!(
                "ignoring a worker or run on {label} that speaks protocol version {theirs} (ours \
                 is {PROTOCOL_VERSION}); to work together, install the same gipsy on both"
            ),
            FrameRejection::Garbage => {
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
