//! The bond between one generator and one worker: a reliable stream each way, and pulses.
//!
//! A segment is sent again only when a pulse shows that it is missing, never after a time, so
//! nothing piles up in the broker for a peer that is stopped.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::links::Links;
use super::stream::{Reader, WINDOW, Writer};
use crate::agent::{Address, NodeId};
use crate::codec::DecodeError;
use crate::wire::{Message, Packet, Segment, Tally};

/// After this many beats without a word on a link, the peer is not taken to be on it.
const ABSENT: u32 = 4;

/// One end of a session.
pub struct Session {
    pub id: u64,
    pub peer: NodeId,
    /// The link that segments take.
    pub route: usize,
    /// Whether a pulse should go out now.
    pub pulse_due: bool,
    wrap: fn(Segment) -> Message,
    writer: Writer,
    reader: Reader,
    /// Whether what is written should go out now, and not with the next thing that does.
    urgent: bool,
    /// For each link, the beats since the peer was heard on it.
    quiet: Vec<u32>,
    serial: u64,
    peer_serial: u64,
    /// The last pulse before segments were sent again. A gap that it showed is dealt with.
    repaired: u64,
    gap: Option<u64>,
    reported: u64,
}

impl Session {
    pub fn new(
        id: u64,
        peer: NodeId,
        wrap: fn(Segment) -> Message,
        link: usize,
        links: &Links,
    ) -> Self {
        Self {
            id,
            peer,
            route: link,
            pulse_due: true,
            wrap,
            writer: Writer::default(),
            reader: Reader::default(),
            urgent: false,
            quiet: links.all().map(|other| if other == link { 0 } else { ABSENT }).collect(),
            serial: 0,
            peer_serial: 0,
            repaired: 0,
            gap: None,
            reported: 0,
        }
    }

    /// Writes a record that can wait for company.
    pub fn note(&mut self, record: &impl Serialize) {
        self.writer.write(record, Bytes::new());
    }

    /// Writes a record that goes out with the next flush.
    pub fn tell(&mut self, record: &impl Serialize, body: Bytes, links: &mut Links) {
        self.writer.write(record, body);
        self.hurry(links);
    }

    /// Makes all that is written go out with the next flush.
    pub fn hurry(&mut self, links: &mut Links) {
        if self.writer.sent < self.writer.written {
            self.urgent = true;
            links.wake.senders = true;
        }
    }

    /// Asks for a pulse with the next flush.
    pub fn ask_pulse(&mut self, links: &mut Links) {
        self.pulse_due = true;
        links.wake.senders = true;
    }

    /// The bytes that are written and not known to have arrived.
    pub fn backlog(&self) -> u64 {
        self.writer.written - self.writer.acknowledged
    }

    /// The bytes of the peer's stream that have arrived.
    pub fn received(&self) -> u64 {
        self.reader.received
    }

    pub fn is_on(&self, link: usize) -> bool {
        self.quiet[link] < ABSENT
    }

    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<(T, Bytes)>, DecodeError> {
        self.reader.read()
    }

    /// Takes a segment, and says whether it is new.
    pub fn on_segment(
        &mut self,
        offset: u64,
        bytes: Bytes,
        link: usize,
        links: &mut Links,
    ) -> bool {
        self.quiet[link] = 0;
        let new = self.reader.accept(offset, bytes);
        if self.reader.received - self.reported >= WINDOW / 8 {
            self.ask_pulse(links);
        }
        new
    }

    /// Takes the tally of a pulse, and says whether that pulse is the latest so far.
    pub fn on_tally(&mut self, tally: &Tally, link: usize, links: &mut Links) -> bool {
        self.quiet[link] = 0;
        self.reroute(links);
        self.writer.acknowledge(tally.received);
        self.hurry(links);
        if tally.gap.is_some_and(|serial| serial > self.repaired) {
            self.repaired = self.serial;
            self.writer.unacknowledged().for_each(|segment| self.send(segment, links));
        }
        if tally.sent.is_some_and(|sent| sent > self.reader.received) {
            self.gap = Some(tally.serial);
            self.ask_pulse(links);
        }
        let latest = tally.serial > self.peer_serial;
        self.peer_serial = self.peer_serial.max(tally.serial);
        latest
    }

    pub fn beat(&mut self, links: &Links) {
        self.quiet.iter_mut().for_each(|quiet| *quiet = quiet.saturating_add(1));
        self.reroute(links);
    }

    fn reroute(&mut self, links: &Links) {
        let works = |link: &usize| self.is_on(*link) && links.is_responsive(*link);
        if !works(&self.route) {
            self.route = links.all().find(works).unwrap_or(self.route);
        }
    }

    /// Sends the segments that are due.
    pub fn flush(&mut self, links: &mut Links) {
        if (self.urgent || self.pulse_due) && links.is_up(self.route) {
            while let Some(segment) = self.writer.next_segment() {
                self.send(segment, links);
            }
            self.urgent = false;
        }
    }

    /// Sends a pulse on every link, which is how the ends find another when one fails.
    pub fn pulse(&mut self, links: &mut Links, message: impl Fn(Tally) -> Message) {
        self.pulse_due = false;
        self.serial += 1;
        self.reported = self.reader.received;
        let gap = self.gap.take();
        for link in links.all() {
            let tally = Tally {
                session: self.id,
                serial: self.serial,
                written: self.writer.written,
                sent: (link == self.route).then_some(self.writer.sent),
                received: self.reader.received,
                gap,
            };
            links.send_routine(link, Address::Node(self.peer), message(tally));
        }
    }

    fn send(&self, (offset, body): (u64, Bytes), links: &mut Links) {
        let message = (self.wrap)(Segment { session: self.id, offset });
        links.send(self.route, Address::Node(self.peer), Packet { message, body });
    }
}
