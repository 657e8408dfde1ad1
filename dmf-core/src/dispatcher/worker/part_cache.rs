//! The large parts of arguments that a worker keeps, decoded, until their run ends at the latest.

use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::agent::NodeId;
use crate::dispatcher::growing_cache::GrowingCache;
use crate::dispatcher::parts::Hole;
use crate::{ResourceId, Value};

/// The first slot that needs a part fetches it into this cell, and any others wait.
pub type PartCell = Arc<OnceCell<Value>>;

/// Slots keep clones of the parts that they are using, so any part may be dropped.
#[derive(Default)]
pub struct PartCache {
    /// The parts that only one call has had so far are apart, so that they push no others out.
    unshared: GrowingCache<(NodeId, ResourceId), PartCell>,
    shared: GrowingCache<(NodeId, ResourceId), PartCell>,
}

impl PartCache {
    pub fn cell(&mut self, run: NodeId, hole: &Hole, most_bytes: usize) -> PartCell {
        let key = (run, hole.id);
        let known = self.shared.remove(key).or_else(|| self.unshared.remove(key));
        let cache =
            if hole.shared || known.is_some() { &mut self.shared } else { &mut self.unshared };
        let cell = known.unwrap_or_default();
        cache.insert(key, cell.clone(), hole.size, most_bytes);
        cell
    }

    pub fn end_run(&mut self, ended: NodeId) {
        self.unshared.remove_all(|(run, _)| *run == ended);
        self.shared.remove_all(|(run, _)| *run == ended);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Signature;

    /// Uses a part, and says whether it was in the cache.
    fn use_part(cache: &mut PartCache, id: u8, size: usize, shared: bool) -> bool {
        let (demand, id) = (Signature([0; 16]), ResourceId([id; 32]));
        let hole = Hole { demand, path: vec![0], id, size, shared };
        cache.cell(NodeId(1), &hole, usize::MAX).set(Value::Eod).is_err()
    }

    #[test]
    fn the_part_longest_unused_makes_room() {
        let mut cache = PartCache::default();
        let found = [1, 2, 1, 3, 1, 2].map(|id| use_part(&mut cache, id, 256 << 20, true));
        assert_eq!(found, [false, false, true, false, true, false]);
    }

    #[test]
    fn parts_that_are_used_once_neither_pile_up_nor_push_others_out() {
        let mut cache = PartCache::default();
        use_part(&mut cache, 0, 1 << 20, true);
        (1..100).for_each(|id| _ = use_part(&mut cache, id, 10 << 20, false));
        assert!(
            use_part(&mut cache, 0, 1 << 20, true) && !use_part(&mut cache, 95, 10 << 20, true)
        );
        cache.end_run(NodeId(1));
        assert!(!use_part(&mut cache, 0, 1 << 20, true));
    }
}
