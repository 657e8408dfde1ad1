//! All the state of a dispatcher. It does no I/O: it is told what happened and when, and leaves
//! what should be done in its [`Links`].

use std::time::Duration;

use super::generator::Generator;
use super::links::Links;
use super::observer::Answers;
use super::timing::{BEAT, TICK};
use super::worker::Worker;
use crate::agent::{Address, QueueId, Receipt};
use crate::wire::{Message, Packet, Received, SystemDemand};

/// Every node has both sides. The one that is not used stays silent.
pub struct Node {
    pub links: Links,
    pub generator: Generator,
    pub worker: Worker,
    pub answers: Answers,
    pub closed: bool,
    next_beat: Duration,
}

impl Node {
    pub fn new(links: Links, generator: Generator, worker: Worker) -> Self {
        Self {
            links,
            generator,
            worker,
            answers: Answers::default(),
            closed: false,
            next_beat: BEAT,
        }
    }

    pub fn set_up(&mut self, link: usize, up: bool) {
        self.links.set_up(link, up);
        self.generator.on_link(link, &mut self.links);
        self.worker.on_link(link, &mut self.links);
    }

    pub fn on_delivery(
        &mut self,
        link: usize,
        queue: QueueId,
        receipt: Receipt,
        received: Option<Received>,
    ) {
        match received {
            Some(Received { from, packet: Packet { message: Message::Demands(label), body } })
                if from == queue.owner =>
            {
                self.worker.on_delivery(link, queue, receipt, label, body, &mut self.links);
            }
            _ => self.links.acknowledge(link, receipt),
        }
    }

    pub fn on_message(&mut self, link: usize, Received { from, packet }: Received) {
        let Self { links, generator, worker, answers, closed: false, .. } = self else { return };
        let Packet { message, body } = packet;
        match message {
            Message::Echo { sent } => links.on_echo(link, sent),
            Message::Hello => generator.announce(link, Address::Node(from), links),
            Message::Announcement(run) => worker.on_announcement(link, from, run, links),
            Message::RunPulse(tally, pulse) => worker.on_pulse(link, from, &tally, pulse, links),
            Message::WorkerPulse(tally, pulse) => {
                generator.on_pulse(link, from, &tally, *pulse, links);
            }
            Message::Reports(segment) => generator.on_segment(link, from, segment, body, links),
            Message::Orders(segment) => worker.on_segment(link, from, segment, body, links),
            Message::Dismissed { session } => worker.on_dismissal(from, session, links),
            Message::Goodbye => {
                generator.on_goodbye(from, links);
                worker.end_run(from, links);
            }
            Message::System { serial, demand } => {
                if let Some(status) = worker.obey(from, serial, demand, links) {
                    let status = Box::new(status);
                    links.send(link, Address::Node(from), Message::WorkerStatus { serial, status });
                }
                if demand == SystemDemand::Report
                    && let Some(status) = generator.status(links).map(Box::new)
                {
                    links.send(link, Address::Node(from), Message::RunStatus { serial, status });
                }
            }
            Message::WorkerStatus { serial, status } => {
                answers.add_worker(serial, *status);
                links.wake.watchers = true;
            }
            Message::RunStatus { serial, status } => answers.add_run(serial, *status),
            // Demands count only when they come from their queue.
            Message::Demands(_) => {}
        }
    }

    /// Does what is due, and returns how long it is until more may be.
    pub fn tick(&mut self) -> Duration {
        let links = &mut self.links;
        if links.now >= self.next_beat {
            self.next_beat = links.now + BEAT;
            self.generator.beat(links);
            self.worker.beat(links);
            links.beat();
            crate::hashes::sweep();
        }
        links.tick();
        let until_beat = self.next_beat - links.now;
        if self.worker.tick(links) { until_beat.min(TICK) } else { until_beat }
    }

    /// Turns what has gathered into packets. A link asks for this when it is ready to send, so
    /// the busier it is, the more travels together.
    pub fn flush(&mut self) {
        if !self.closed {
            self.generator.flush(&mut self.links);
            self.worker.flush(&mut self.links);
        }
    }

    pub fn close(&mut self) {
        if !self.closed {
            self.closed = true;
            let links = &mut self.links;
            self.worker.close(links);
            self.generator.close(links);
            links.wake.senders = true;
            links.wake.results = true;
            links.wake.slot = true;
            links.wake.watchers = true;
        }
    }
}
