//! The large parts of arguments that a worker keeps, decoded, until their run ends.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::OnceCell;

use crate::agent::NodeId;
use crate::dispatcher::parts::Hole;
use crate::{ResourceId, Value};

const MOST_BYTES: usize = 512 << 20;
/// How many parts are kept that only one call has had so far.
const MOST_UNSHARED: usize = 4;

/// The first slot that needs a part fetches it into this cell, and any others wait.
pub type PartCell = Arc<OnceCell<Value>>;

struct CachedPart {
    cell: PartCell,
    size: usize,
    shared: bool,
    used: u64,
}

/// When it is full, the parts that were used least recently go. Slots keep clones of theirs.
#[derive(Default)]
pub struct PartCache {
    parts: FxHashMap<(NodeId, ResourceId), CachedPart>,
    uses: u64,
}

impl PartCache {
    pub fn cell(&mut self, run: NodeId, hole: &Hole) -> PartCell {
        self.uses += 1;
        if let Some(part) = self.parts.get_mut(&(run, hole.id)) {
            (part.used, part.shared) = (self.uses, true);
            return part.cell.clone();
        }
        let unshared = self.parts.values().filter(|part| !part.shared).count();
        if !hole.shared && unshared >= MOST_UNSHARED {
            self.evict();
        }
        let mut total = hole.size + self.parts.values().map(|part| part.size).sum::<usize>();
        while total > MOST_BYTES
            && let Some(size) = self.evict()
        {
            total -= size;
        }
        let (cell, size, shared) = (PartCell::default(), hole.size, hole.shared);
        self.parts.insert(
            (run, hole.id),
            CachedPart { cell: cell.clone(), size, shared, used: self.uses },
        );
        cell
    }

    /// Drops the part least likely to be needed, and returns its size.
    fn evict(&mut self) -> Option<usize> {
        let (&key, _) = self.parts.iter().min_by_key(|(_, part)| (part.shared, part.used))?;
        self.parts.remove(&key).map(|part| part.size)
    }

    pub fn end_run(&mut self, ended: NodeId) {
        self.parts.retain(|(run, _), _| *run != ended);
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
        cache.cell(NodeId(1), &hole).set(Value::Eod).is_err()
    }

    #[test]
    fn the_part_longest_unused_makes_room() {
        let mut cache = PartCache::default();
        let found = [1, 2, 1, 3, 1, 2].map(|id| use_part(&mut cache, id, MOST_BYTES / 2, true));
        assert_eq!(found, [false, false, true, false, true, false]);
    }

    #[test]
    fn parts_that_are_used_once_neither_pile_up_nor_push_others_out() {
        let mut cache = PartCache::default();
        use_part(&mut cache, 0, 1 << 20, true);
        (1..100).for_each(|id| _ = use_part(&mut cache, id, 10 << 20, false));
        assert_eq!(
            (cache.parts.len(), use_part(&mut cache, 0, 1 << 20, true)),
            (1 + MOST_UNSHARED, true)
        );
        cache.end_run(NodeId(1));
        assert!(cache.parts.is_empty());
    }
}
