//! A node's links, one for each transport, as policy sees them: whether each works, and what waits
//! to be done on it.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;

use super::stats::TransportStats;
use super::timing::{LEAD, seconds};
use crate::agent::{Address, NodeId, QueueId, Receipt};
use crate::wire::{Message, Packet};

/// Something for a link to do, in order.
pub enum Outgoing {
    Packet(Address, Packet),
    /// A frame that is not sealed.
    Protest(NodeId, Bytes),
    /// Declare the queue, which has been sent this many frames so far.
    Declare(QueueId, u64),
}

impl Outgoing {
    pub fn is_for_queue(&self) -> bool {
        matches!(self, Self::Packet(Address::Queue(_), _) | Self::Declare(..))
    }
}

/// What a link does for the queues that it consumes. A broker that blocks sending does not hold
/// this up.
#[derive(Default)]
pub struct Intake {
    pub credits: Vec<(QueueId, u16)>,
    pub receipts: Vec<Receipt>,
}

/// Who has something to do after a change of state.
#[derive(Default)]
pub struct Wake {
    pub senders: bool,
    pub intakes: bool,
    pub timer: bool,
    pub results: bool,
    pub slot: bool,
    /// Those who wait for anything else.
    pub watchers: bool,
}

#[derive(Default)]
pub struct Link {
    pub outgoing: Vec<Outgoing>,
    pub intake: Intake,
    pub stats: TransportStats,
    /// Beats since the node's echo last came back.
    pub missed: u32,
    pub blocked: bool,
    up: bool,
    /// The best time from a node through the broker to a node.
    trip: Option<Duration>,
}

pub struct Links {
    pub node: NodeId,
    /// The time since the node was made.
    pub now: Duration,
    pub wake: Wake,
    pub each: Vec<Link>,
}

impl Links {
    pub fn new(node: NodeId, labels: impl Iterator<Item = String>) -> Self {
        let link = |transport| Link {
            stats: TransportStats { transport, ..TransportStats::default() },
            ..Link::default()
        };
        Self { node, now: Duration::ZERO, wake: Wake::default(), each: labels.map(link).collect() }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.each.len()
    }

    pub fn is_up(&self, link: usize) -> bool {
        self.each[link].up
    }

    /// Whether frames have got through lately.
    pub fn is_responsive(&self, link: usize) -> bool {
        self.is_up(link) && self.each[link].missed <= seconds(2)
    }

    /// Whether frames got through in the beat that is ending, so that silence means something.
    pub fn has_echoed(&self, link: usize) -> bool {
        self.is_up(link) && self.each[link].missed == 0
    }

    pub fn has_outgoing(&self, link: usize) -> bool {
        !self.each[link].outgoing.is_empty()
    }

    pub fn trip(&self, link: usize) -> Duration {
        self.each[link].trip.unwrap_or_default()
    }

    /// How much work must be on its way to a slot so that it never waits.
    pub fn lead(&self) -> Duration {
        LEAD + 4 * self.all().map(|link| self.trip(link)).max().unwrap_or_default()
    }

    pub fn set_up(&mut self, link: usize, up: bool) {
        let stats = std::mem::take(&mut self.each[link].stats);
        self.each[link] = Link { up, stats, ..Link::default() };
        self.echo(link);
    }

    pub fn on_echo(&mut self, link: usize, sent: Duration) {
        let trip = self.now.saturating_sub(sent);
        let link = &mut self.each[link];
        link.missed = 0;
        // An echo that sat out a pause says nothing about the distance to the broker.
        if trip < Duration::from_secs(1) {
            link.trip = Some(link.trip.map_or(trip, |best| best.min(trip)));
        }
    }

    pub fn beat(&mut self) {
        for link in self.all() {
            self.each[link].missed = self.each[link].missed.saturating_add(1);
            self.echo(link);
        }
    }

    fn echo(&mut self, link: usize) {
        self.send_routine(link, Address::Node(self.node), Message::Echo { sent: self.now });
    }

    /// What is meant for a link that is down is lost.
    pub fn push(&mut self, link: usize, outgoing: Outgoing) {
        if self.is_up(link) {
            self.each[link].outgoing.push(outgoing);
            self.wake.senders = true;
        }
    }

    pub fn send(&mut self, link: usize, to: Address, packet: impl Into<Packet>) {
        self.push(link, Outgoing::Packet(to, packet.into()));
    }

    /// Whether what is said again every beat would only pile up behind a send that hangs.
    pub fn is_jammed(&self, link: usize) -> bool {
        !self.is_responsive(link) && self.each[link].outgoing.len() > 256
    }

    /// Sends something that will be said again.
    pub fn send_routine(&mut self, link: usize, to: Address, message: Message) {
        if !self.is_jammed(link) {
            self.send(link, to, message);
        }
    }

    pub fn send_everywhere(&mut self, to: Address, message: &Message) {
        self.all().for_each(|link| self.send(link, to, message.clone()));
    }

    pub fn consume(&mut self, link: usize, queue: QueueId, credit: u16) {
        if self.is_up(link) {
            let credits = &mut self.each[link].intake.credits;
            credits.retain(|(other, _)| *other != queue);
            credits.push((queue, credit));
            self.wake.intakes = true;
        }
    }

    pub fn acknowledge(&mut self, link: usize, receipt: Receipt) {
        self.acknowledge_among(1, link, receipt);
    }

    /// Acknowledges once `company` receipts have gathered, or else at the next tick.
    pub fn acknowledge_among(&mut self, company: usize, link: usize, receipt: Receipt) {
        let receipts = &mut self.each[link].intake.receipts;
        receipts.push(receipt);
        self.wake.intakes |= receipts.len() >= company;
    }

    pub fn tick(&mut self) {
        self.wake.intakes |= self.each.iter().any(|link| !link.intake.receipts.is_empty());
    }
}
