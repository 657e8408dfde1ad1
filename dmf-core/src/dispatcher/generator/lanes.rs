//! Makes a run's queues, counts the slots that can serve each, and chooses one for each batch.

use tracing::{info, warn};

use super::state::{GeneratorRole, Lane, RunQueue};
use crate::Need;
use crate::agent::{Address, QueueId};
use crate::dispatcher::links::{Links, Outgoing};
use crate::dispatcher::process::ProcessIdentity;
use crate::dispatcher::timing::intervals_in;
use crate::wire::{Announcement, Message};

/// How long demands wait without a worker before the user is told.
const REPORT_UNSERVED_AFTER: u32 = intervals_in(2);

impl GeneratorRole {
    pub(super) fn lane_for(&mut self, need: Option<Need>, links: &mut Links) -> u16 {
        if let Some(lane) = self.lanes.iter().position(|lane| lane.need == need) {
            return lane as u16;
        }
        let lane = self.lanes.len() as u16;
        self.lanes.push(Lane { need, ..Lane::default() });
        self.queues.extend(links.all().map(|link| RunQueue { link, lane, ..RunQueue::default() }));
        self.table.batches_per_queue.resize(self.queues.len(), 0);
        self.count_slots();
        links.all().for_each(|link| self.declare(link, links));
        lane
    }

    /// Makes or renews the queues on a link, then announces them to everyone.
    pub(super) fn declare(&self, link: usize, links: &mut Links) {
        if !links.is_backed_up(link) {
            for queue in self.queues.iter().filter(|queue| queue.link == link) {
                let id = QueueId { owner: links.node, lane: queue.lane };
                links.push(link, Outgoing::Declare(id, queue.sent));
            }
            self.announce(link, Address::Everyone, links);
        }
    }

    pub(super) fn announce(&self, link: usize, to: Address, links: &mut Links) {
        let announcement = Announcement {
            lanes: self.lanes.iter().map(|lane| lane.need.clone()).collect(),
            tags: self.settings.require.clone(),
            timeout: self.settings.timeout,
            private_worker: self.settings.private_worker,
            observed: self.settings.observed,
            process: ProcessIdentity::current(),
        };
        links.send_periodic(link, to, Message::Announcement(announcement));
    }

    pub fn is_served(&self, need: Option<&Need>) -> bool {
        self.workers().any(|worker| worker.serves(need, &self.settings.require))
    }

    pub(super) fn count_slots(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.slots = 0);
        self.queues.iter_mut().for_each(|queue| (queue.slots, queue.has_room) = (0, false));
        for peer in self.peers.values().filter(|peer| peer.is_live()) {
            let serves =
                |lane: &Lane| peer.status.serves(lane.need.as_ref(), &self.settings.require);
            let slots = |lane: &Lane| if serves(lane) { peer.status.slots } else { 0 };
            for queue in self.queues.iter_mut().filter(|queue| peer.session.is_on(queue.link)) {
                let slots = slots(&self.lanes[usize::from(queue.lane)]);
                queue.slots += slots;
                queue.has_room |= slots > 0 && peer.has_room();
            }
            self.lanes.iter_mut().for_each(|lane| lane.slots += slots(lane));
        }
    }

    /// The lanes that some worker with a free slot can serve.
    pub(super) fn wanted_lanes(&self) -> Vec<u16> {
        let wanted = |lane: &Lane| {
            let mut free = self.peers.values().filter(|peer| peer.has_room());
            free.any(|peer| peer.status.serves(lane.need.as_ref(), &self.settings.require))
        };
        (0..).zip(&self.lanes).filter(|(_, lane)| wanted(lane)).map(|(index, _)| index).collect()
    }

    /// Orders queues. The best has a link that works, then workers, then a worker with a free slot.
    fn rank(queue: &RunQueue, links: &Links) -> (bool, bool, bool, bool) {
        let link = queue.link;
        (links.is_connected(link), links.is_responsive(link), queue.slots > 0, queue.has_room)
    }

    /// The queue for a lane's next batch: of the best, the one with the fewest batches per slot.
    pub(super) fn choose_queue(&self, lane: u16, links: &Links) -> Option<usize> {
        let queues = self.queues.iter().enumerate();
        queues
            .filter(|(_, queue)| queue.lane == lane && links.is_connected(queue.link))
            .min_by_key(|(index, queue)| {
                let load = (self.table.batches_per_queue[*index] << 10) / queue.slots.max(1);
                (std::cmp::Reverse(Self::rank(queue, links)), load)
            })
            .map(|(index, _)| index)
    }

    /// Whether a queue's batches should move, because its lane has a better queue with workers.
    pub(super) fn is_stranded(&self, queue: &RunQueue, links: &Links) -> bool {
        let better = |other: &RunQueue| {
            other.lane == queue.lane
                && other.slots > 0
                && Self::rank(other, links) > Self::rank(queue, links)
        };
        self.queues.iter().any(better)
    }

    /// Tells the user, once, when demands wait for a kind of worker that the fleet lacks.
    pub(super) fn report_unserved(&mut self) {
        for index in 0..self.lanes.len() {
            let mut groups = self.table.groups.iter();
            let waiting =
                groups.find(|group| usize::from(group.lane) == index && group.unanswered > 0);
            let lane = &mut self.lanes[index];
            let Some(group) = waiting.filter(|_| lane.slots == 0) else {
                lane.unserved = 0;
                if lane.slots > 0 && lane.missing.take().is_some() {
                    info!("a worker has joined that can serve the waiting demands");
                }
                continue;
            };
            lane.unserved += 1;
            if lane.unserved >= REPORT_UNSERVED_AFTER {
                let missing = self.what_is_missing(self.lanes[index].need.as_ref());
                if self.lanes[index].missing.as_ref() != Some(&missing) {
                    warn!("waiting for a worker that can run {}: {missing}", group.procedure.name);
                }
                self.lanes[index].missing = Some(missing);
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
