//! A run's queues, and who can serve them.
//!
//! A lane is the demands that need one kind of worker. It has a queue on every link: a line.

use tracing::{info, warn};

use super::Generator;
use crate::Need;
use crate::agent::{Address, QueueId};
use crate::dispatcher::links::{Links, Outgoing};
use crate::dispatcher::process::Process;
use crate::dispatcher::timing::seconds;
use crate::wire::{Announcement, BatchId, Message};

/// How long demands wait without a worker before the user is told.
const UNSERVED: u32 = seconds(2);

#[derive(Default)]
pub struct Lane {
    need: Option<Need>,
    /// Of the live workers that can serve it.
    pub slots: usize,
    /// The rounds for which it has had demands and no worker.
    unserved: u32,
    /// What the user was last told is missing.
    missing: Option<String>,
}

#[derive(Default)]
pub struct Line {
    pub link: usize,
    pub lane: u16,
    /// How many frames it has been sent.
    pub sent: u64,
    /// The last batch known to have left it.
    pub horizon: BatchId,
    /// Whether its batches should move to another line.
    pub stranded: bool,
    /// Of the live workers on this link that can serve the lane.
    slots: usize,
    /// Whether one of those workers has room.
    hungry: bool,
}

impl Generator {
    pub(super) fn lane_for(&mut self, need: Option<Need>, links: &mut Links) -> u16 {
        if let Some(lane) = self.lanes.iter().position(|lane| lane.need == need) {
            return lane as u16;
        }
        let lane = self.lanes.len() as u16;
        self.active = true;
        self.lanes.push(Lane { need, ..Lane::default() });
        self.lines.extend(links.all().map(|link| Line { link, lane, ..Line::default() }));
        self.table.loads.resize(self.lines.len(), 0);
        self.count_slots();
        links.all().for_each(|link| self.declare(link, links));
        lane
    }

    /// Makes or keeps the queues on a link, then tells everyone of them.
    pub(super) fn declare(&self, link: usize, links: &mut Links) {
        if !links.is_jammed(link) {
            for line in self.lines.iter().filter(|line| line.link == link) {
                let queue = QueueId { owner: links.node, lane: line.lane };
                links.push(link, Outgoing::Declare(queue, line.sent));
            }
            self.announce(link, Address::Everyone, links);
        }
    }

    pub fn announce(&self, link: usize, to: Address, links: &mut Links) {
        if self.active {
            let announcement = Announcement {
                lanes: self.lanes.iter().map(|lane| lane.need.clone()).collect(),
                tags: self.settings.require.clone(),
                timeout: self.settings.timeout,
                private_worker: self.settings.private_worker,
                observed: self.settings.observed,
                process: Process::current(),
            };
            links.send_routine(link, to, Message::Announcement(announcement));
        }
    }

    pub fn is_served(&self, need: Option<&Need>) -> bool {
        self.workers().any(|worker| worker.serves(need, &self.settings.require))
    }

    pub(super) fn count_slots(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.slots = 0);
        self.lines.iter_mut().for_each(|line| (line.slots, line.hungry) = (0, false));
        for peer in self.peers.values().filter(|peer| peer.is_live()) {
            let slots = |lane: &Lane| {
                peer.status.slots
                    * usize::from(peer.status.serves(lane.need.as_ref(), &self.settings.require))
            };
            for line in self.lines.iter_mut().filter(|line| peer.session.is_on(line.link)) {
                let slots = slots(&self.lanes[usize::from(line.lane)]);
                line.slots += slots;
                line.hungry |= slots > 0 && peer.is_hungry();
            }
            self.lanes.iter_mut().for_each(|lane| lane.slots += slots(lane));
        }
    }

    /// The lanes that a hungry worker can serve.
    pub(super) fn wanted_lanes(&self) -> Vec<u16> {
        let wanted = |lane: &Lane| {
            let mut hungry = self.peers.values().filter(|peer| peer.is_hungry());
            hungry.any(|peer| peer.status.serves(lane.need.as_ref(), &self.settings.require))
        };
        (0..).zip(&self.lanes).filter(|(_, lane)| wanted(lane)).map(|(index, _)| index).collect()
    }

    /// Higher is better: a line whose link works, then one that has workers, then a free slot.
    fn merit(line: &Line, links: &Links) -> (bool, bool, bool, bool) {
        (links.is_up(line.link), links.is_responsive(line.link), line.slots > 0, line.hungry)
    }

    /// The line for a lane's next batch: of the best, the one with the fewest batches for its slots.
    pub(super) fn choose_line(&self, lane: u16, links: &Links) -> Option<usize> {
        let lines = self.lines.iter().enumerate();
        lines
            .filter(|(_, line)| line.lane == lane && links.is_up(line.link))
            .min_by_key(|(index, line)| {
                let load = (self.table.loads[*index] << 10) / line.slots.max(1);
                (std::cmp::Reverse(Self::merit(line, links)), load)
            })
            .map(|(index, _)| index)
    }

    /// Whether the batches in a line should move, because another has what this one lacks.
    pub(super) fn is_stranded(&self, line: &Line, links: &Links) -> bool {
        let better = |other: &Line| {
            other.lane == line.lane
                && other.slots > 0
                && Self::merit(other, links) > Self::merit(line, links)
        };
        self.lines.iter().any(better)
    }

    /// Tells the user, once, when demands wait for a kind of worker that the fleet lacks.
    pub(super) fn report_unserved(&mut self) {
        for index in 0..self.lanes.len() {
            let mut kinds = self.table.kinds.iter();
            let waiting = kinds.find(|kind| usize::from(kind.lane) == index && kind.unanswered > 0);
            let lane = &mut self.lanes[index];
            let Some(kind) = waiting.filter(|_| lane.slots == 0) else {
                lane.unserved = 0;
                if lane.slots > 0 && lane.missing.take().is_some() {
                    info!("a worker has joined that can serve the waiting demands");
                }
                continue;
            };
            lane.unserved += 1;
            if lane.unserved >= UNSERVED {
                let missing = Some(self.what_is_missing(self.lanes[index].need.as_ref()));
                if let Some(what) =
                    missing.as_ref().filter(|_| missing != self.lanes[index].missing)
                {
                    warn!("waiting for a worker that can run {}: {what}", kind.procedure.name);
                }
                self.lanes[index].missing = missing;
            }
        }
    }

    fn what_is_missing(&self, need: Option<&Need>) -> String {
        let require = &self.settings.require;
        let workers: Vec<_> = self.workers().filter(|worker| !worker.draining).collect();
        let tags: String = require.iter().map(|tag| format!(" --tag {tag}")).collect();
        let command = match need {
            Some(Need::Rust(_)) => format!("`worker{tags}` of the program that registers it"),
            _ => format!("`gipsy worker{tags}`"),
        };
        let remedy = format!("start one with {command} and the same transport and fleet");
        if workers.is_empty() {
            return format!("no worker is alive; {remedy}");
        }
        // Each need, and whether some worker meets it.
        let hosts = need.map(|need| (need.to_string(), workers.iter().any(|one| one.meets(need))));
        let tags = require.iter().map(|tag| {
            (format!("the tag {tag}"), workers.iter().any(|one| one.tags.contains(tag)))
        });
        let mut needs: Vec<_> = hosts.into_iter().chain(tags).collect();
        let all_met = needs.iter().all(|(_, met)| *met);
        needs.retain(|(_, met)| all_met || !met);
        let needs: Vec<_> = needs.into_iter().map(|(need, _)| need).collect();
        let needs = needs.join(if all_met { " together with " } else { " or " });
        format!("no live worker has {needs}; {remedy}")
    }
}
