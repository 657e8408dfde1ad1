//! A cache of large values that starts small, and grows only to hold those that are really reused.
//!
//! Most large values are needed by a few calls and then never again. A cache of a fixed size would
//! always be full of them.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

/// The limit at first, and at most.
const FIRST_BYTES: usize = 16 << 20;
const MOST_BYTES: usize = 512 << 20;
/// This many values are kept however large they are.
const LEAST_VALUES: usize = 2;
/// How many dropped values are remembered.
const MOST_DROPPED: usize = 1 << 16;

struct Entry<V> {
    value: V,
    size: usize,
    used: u64,
}

/// When it is full, the values that were used least recently are dropped. If one of those is
/// inserted again, the limit rises by its size.
pub struct GrowingCache<K, V> {
    entries: FxHashMap<K, Entry<V>>,
    dropped: FxHashSet<K>,
    bytes: usize,
    limit: usize,
    uses: u64,
    uses_at_last_sweep: u64,
}

impl<K, V> Default for GrowingCache<K, V> {
    fn default() -> Self {
        let (entries, dropped, bytes, uses, uses_at_last_sweep) = Default::default();
        Self { entries, dropped, bytes, limit: FIRST_BYTES, uses, uses_at_last_sweep }
    }
}

impl<K: Copy + Eq + Hash, V> GrowingCache<K, V> {
    /// Adds a value, or notes that it has been used again. The limit does not rise past `most_bytes`.
    pub fn insert(&mut self, key: K, value: V, size: usize, most_bytes: usize) {
        self.remove(key);
        if self.dropped.remove(&key) {
            self.limit = (self.limit + size).min(most_bytes.min(MOST_BYTES)).max(self.limit);
        }
        (self.uses, self.bytes) = (self.uses + 1, self.bytes + size);
        self.entries.insert(key, Entry { value, size, used: self.uses });
        while self.bytes > self.limit
            && self.entries.len() > LEAST_VALUES
            && let Some((&oldest, _)) = self.entries.iter().min_by_key(|(_, entry)| entry.used)
        {
            self.remove(oldest);
            if self.dropped.len() >= MOST_DROPPED {
                self.dropped.clear();
            }
            self.dropped.insert(oldest);
        }
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let entry = self.entries.remove(&key)?;
        self.bytes -= entry.size;
        Some(entry.value)
    }

    /// Drops the values that have not been used since the last sweep.
    pub fn sweep(&mut self) {
        let since = std::mem::replace(&mut self.uses_at_last_sweep, self.uses);
        self.retain(|_, entry| entry.used > since);
    }

    /// Drops the values whose keys are `chosen`. If none is left, the limit is small again.
    pub fn remove_all(&mut self, chosen: impl Fn(&K) -> bool) {
        self.retain(|key, _| !chosen(key));
        if self.entries.is_empty() {
            *self = Self::default();
        }
    }

    fn retain(&mut self, keep: impl Fn(&K, &Entry<V>) -> bool) {
        self.entries.retain(|key, entry| keep(key, entry));
        self.bytes = self.entries.values().map(|entry| entry.size).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses each key in turn, for a value of 10 MB, and counts those that were not in the cache.
    fn misses(cache: &mut GrowingCache<u32, ()>, keys: impl Iterator<Item = u32>) -> usize {
        let is_missing = |key: &u32| {
            let is_missing = cache.remove(*key).is_none();
            cache.insert(*key, (), 10_000_000, 200_000_000);
            is_missing
        };
        keys.filter(is_missing).count()
    }

    #[test]
    fn values_that_are_never_needed_again_do_not_pile_up() {
        let mut cache = GrowingCache::default();
        assert_eq!(misses(&mut cache, (0..1000).map(|call| call / 10)), 100);
        assert_eq!(cache.entries.len(), LEAST_VALUES);
    }

    #[test]
    fn it_grows_to_hold_the_values_that_come_back() {
        let mut cache = GrowingCache::default();
        misses(&mut cache, (0..30).map(|call| call % 10));
        assert_eq!(misses(&mut cache, (0..1000).map(|call| call % 10)), 0);
        misses(&mut cache, (0..1000).map(|call| call % 100));
        assert!(cache.bytes <= 200_000_000);
    }
}
