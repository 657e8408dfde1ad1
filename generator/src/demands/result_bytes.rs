//! Limits the calls with large results by the bytes that the run has room for.
//!
//! The size of a site's results is known only when the first has come, and by then the dispatcher
//! may have a whole window of its calls. Those that it has not sent are then taken back.

use super::Demands;
use crate::plan::VarId;

pub struct ResultRoom {
    /// The bytes that the run had room for when its values were last measured.
    pub measured: usize,
    /// The bytes of the results that have come since.
    pub received: usize,
    /// How many calls may be made though there is no room, because the run cannot go on otherwise.
    pub permits: usize,
    /// Whether there may be calls with large results to take back.
    pub(super) may_have_unsent: bool,
}

impl Default for ResultRoom {
    fn default() -> Self {
        Self { measured: usize::MAX, received: 0, permits: 0, may_have_unsent: false }
    }
}

impl ResultRoom {
    pub fn free(&self) -> usize {
        self.measured.saturating_sub(self.received)
    }
}

impl Demands<'_> {
    /// Whether a site with large results may make a call. While any bytes are free, it may keep
    /// every slot busy.
    pub fn has_room_for_result(&self, site: VarId) -> bool {
        let (site, free) = (&self.sites[site], self.room.free());
        let fits = self.sites.expected_bytes + site.expected_bytes() <= free;
        fits || (free > 0 && site.outstanding <= self.slots) || self.room.permits > 0
    }

    /// If the results to come would not fit, takes back the calls with large results that no worker
    /// has, and returns their tasks.
    pub fn take_back_large_calls(&mut self) -> Vec<usize> {
        let free = self.room.free();
        let Some(dispatcher) = self.dispatcher() else { return Vec::new() };
        if !self.room.may_have_unsent || (free > 0 && self.sites.expected_bytes / 2 <= free) {
            return Vec::new();
        }
        self.room.may_have_unsent = false;
        self.flush();
        let is_large = |site| self.sites[site].has_large_results();
        let is_excess = |site| {
            is_large(site) && (free == 0 || self.sites[site].outstanding > 2 * (self.slots + 1))
        };
        let excess = self.outstanding.iter().filter(|(_, demand)| is_excess(demand.site));
        let excess = excess.map(|(signature, _)| *signature).collect();
        let mut tasks: Vec<_> = self.unsent.drop_held(is_large).collect();
        for signature in dispatcher.take_back_unsent(excess) {
            tasks.extend(self.end(signature, None).into_iter().flat_map(|demand| demand.tasks));
        }
        tasks
    }
}
