//! Which large parts of arguments workers fetch as resources, and for how long those are kept.
//!
//! A part that is offered costs a worker one round trip. So one that fits a frame travels with its
//! calls until it has shown that they share it.

use std::mem;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::pace::FRAME_BYTES;
use crate::dispatcher::parts::Hole;
use crate::{ResourceId, Value, codec};

/// A part is offered once this many of its bytes have travelled with calls.
const CARRIED_ENOUGH: usize = 128 << 10;
/// Past this many parts, those not on offer are forgotten.
const REMEMBERED: usize = 1 << 16;

/// A part's encoding. It lasts as long as a demand that has the part, or a little longer.
#[derive(Default)]
pub struct Offer(OnceLock<Bytes>);

impl Offer {
    /// This takes long the first time, and must not be done under the node's lock.
    pub fn fill(&self, part: &Value) {
        self.0.get_or_init(|| codec::encode(part).into());
    }
}

/// One call's hold on an offer.
pub struct Hold {
    pub offer: Arc<Offer>,
    /// Whether an earlier call had the part.
    pub shared: bool,
    /// The part's size if the offer was made for this call, so that it weighs on the window once.
    pub weight: usize,
}

/// A part that was taken out of a demand.
pub struct Taken {
    pub hole: Hole,
    pub hold: Hold,
}

#[derive(Default)]
struct Part {
    /// Its size, times the calls that have had it.
    bytes: usize,
    offer: Weak<Offer>,
}

#[derive(Default)]
pub struct Offers {
    parts: FxHashMap<ResourceId, Part>,
    /// These bridge the gaps between calls that run one after the other: the shared parts of this
    /// beat and of the one before, and the last part of all.
    lately: [FxHashMap<ResourceId, Arc<Offer>>; 2],
    latest: Option<Arc<Offer>>,
}

impl Offers {
    /// Counts a call that has a part. It gets no hold if the part should travel with it.
    pub fn on_call(&mut self, id: ResourceId, size: usize) -> Option<Hold> {
        let part = self.parts.entry(id).or_default();
        let before = part.bytes;
        part.bytes = before.saturating_add(size);
        if size <= FRAME_BYTES && before < CARRIED_ENOUGH {
            return None;
        }
        let weight = if part.offer.strong_count() == 0 { size } else { 0 };
        let offer = part.offer.upgrade().unwrap_or_default();
        part.offer = Arc::downgrade(&offer);
        if before > 0 {
            self.lately[0].insert(id, offer.clone());
        }
        self.latest = Some(offer.clone());
        Some(Hold { offer, shared: before > 0, weight })
    }

    pub fn get(&self, id: ResourceId) -> Option<Bytes> {
        self.parts.get(&id)?.offer.upgrade()?.0.get().cloned()
    }

    pub fn beat(&mut self) {
        self.lately[1] = mem::take(&mut self.lately[0]);
        self.latest = None;
        if self.parts.len() > REMEMBERED {
            self.parts.retain(|_, part| part.offer.strong_count() > 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: ResourceId = ResourceId([1; 32]);

    #[test]
    fn a_part_that_fits_a_frame_is_offered_only_when_it_is_shared() {
        let mut offers = Offers::default();
        let offered = [(); 3].map(|()| offers.on_call(ID, CARRIED_ENOUGH / 2).is_some());
        assert_eq!(offered, [false, false, true]);
    }

    #[test]
    fn an_offer_ends_soon_after_its_last_demand() {
        let mut offers = Offers::default();
        let [first, second] = [(); 2].map(|()| offers.on_call(ID, 2 * FRAME_BYTES).unwrap());
        assert!(Arc::ptr_eq(&first.offer, &second.offer) && !first.shared && second.shared);
        assert_eq!([first.weight, second.weight], [2 * FRAME_BYTES, 0]);
        first.offer.fill(&Value::Int(1));
        drop((first, second));
        let kept = [(); 2].map(|()| {
            offers.beat();
            offers.get(ID).is_some()
        });
        assert_eq!(kept, [true, false]);
    }
}
