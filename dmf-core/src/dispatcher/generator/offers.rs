//! Decides which large parts of arguments are *offered* for workers to fetch, and for how long.
//!
//! Fetching a part costs a worker one round trip. So a part that fits a frame travels inside its
//! calls until enough of them have shared it.

use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::sizer::FRAME_BYTES;
use crate::dispatcher::growing_cache::GrowingCache;
use crate::dispatcher::parts::Hole;
use crate::{ResourceId, Value, codec};

/// A part is offered once this many of its bytes have travelled with calls.
const OFFER_AFTER_BYTES: usize = 128 << 10;
/// Past this many parts, those not on offer are forgotten.
const MOST_REMEMBERED: usize = 1 << 16;

/// A part's encoding. It lasts as long as a demand that has the part, or a little longer.
#[derive(Default)]
pub struct Offer(OnceLock<EncodedPart>);

struct EncodedPart {
    /// It only names the arrays that are in memory files.
    by_reference: Bytes,
    /// If there are such arrays, the part, which keeps their files open.
    with_files: Option<Value>,
    /// The encoding with those arrays, once a worker on another machine has asked for it.
    whole: OnceLock<Bytes>,
}

impl Offer {
    /// Encodes the part. The first call is slow, and must not be made under the node's lock.
    pub fn encode(&self, part: &Value) {
        self.0.get_or_init(|| {
            let (bytes, files) = codec::encode_by_reference(part);
            let with_files = (!files.is_empty()).then(|| part.clone());
            EncodedPart { by_reference: bytes.into(), with_files, whole: OnceLock::new() }
        });
    }

    fn bytes(&self, by_reference: bool) -> Option<Bytes> {
        let encoded = self.0.get()?;
        Some(Bytes::clone(match &encoded.with_files {
            Some(part) if !by_reference => encoded.whole.get_or_init(|| codec::encode(part).into()),
            _ => &encoded.by_reference,
        }))
    }
}

/// Keeps an offer alive for one call.
pub struct OfferLease {
    pub offer: Arc<Offer>,
    /// Whether an earlier call had the part.
    pub shared: bool,
    /// The part's size for an offer's first call and 0 for others, so the window counts it once.
    pub weight: usize,
}

/// A part that was taken out of a demand.
pub struct ExtractedPart {
    pub hole: Hole,
    pub lease: OfferLease,
}

#[derive(Default)]
struct PartUse {
    /// The part's size, times the calls that have had it.
    bytes: usize,
    offer: Weak<Offer>,
}

#[derive(Default)]
pub struct Offers {
    parts: FxHashMap<ResourceId, PartUse>,
    /// These keep offers alive between calls that run one after the other: shared parts of this
    /// heartbeat interval and of the one before, and the last part of all.
    recent: GrowingCache<ResourceId, Arc<Offer>>,
    latest: Option<Arc<Offer>>,
    cache_bytes: usize,
}

impl Offers {
    pub fn new(cache_bytes: usize) -> Self {
        Self { cache_bytes, ..Self::default() }
    }

    /// Counts a call that has a part. Returns `None` if the part should travel inside the call.
    pub fn on_call(&mut self, id: ResourceId, size: usize) -> Option<OfferLease> {
        let part = self.parts.entry(id).or_default();
        let before = part.bytes;
        part.bytes = before.saturating_add(size);
        if size <= FRAME_BYTES && before < OFFER_AFTER_BYTES {
            return None;
        }
        let weight = if part.offer.strong_count() == 0 { size } else { 0 };
        let offer = part.offer.upgrade().unwrap_or_default();
        part.offer = Arc::downgrade(&offer);
        if before > 0 {
            self.recent.insert(id, offer.clone(), size, self.cache_bytes);
        }
        self.latest = Some(offer.clone());
        Some(OfferLease { offer, shared: before > 0, weight })
    }

    pub fn get(&self, id: ResourceId, by_reference: bool) -> Option<Bytes> {
        self.parts.get(&id)?.offer.upgrade()?.bytes(by_reference)
    }

    pub fn on_interval(&mut self) {
        self.recent.sweep();
        self.latest = None;
        if self.parts.len() > MOST_REMEMBERED {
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
        let offered = [(); 3].map(|()| offers.on_call(ID, OFFER_AFTER_BYTES / 2).is_some());
        assert_eq!(offered, [false, false, true]);
    }

    #[test]
    fn an_offer_ends_soon_after_its_last_demand() {
        let mut offers = Offers::default();
        let [first, second] = [(); 2].map(|()| offers.on_call(ID, 2 * FRAME_BYTES).unwrap());
        assert!(Arc::ptr_eq(&first.offer, &second.offer) && !first.shared && second.shared);
        assert_eq!([first.weight, second.weight], [2 * FRAME_BYTES, 0]);
        first.offer.encode(&Value::Int(1));
        drop((first, second));
        let kept = [(); 2].map(|()| {
            offers.on_interval();
            offers.get(ID, false).is_some()
        });
        assert_eq!(kept, [true, false]);
    }
}
