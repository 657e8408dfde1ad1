//! The resources that a worker has fetched. Those longest unused go when there are too many.

use bytes::Bytes;

use crate::ResourceId;

const MOST_BYTES: usize = 512 << 20;
const MOST_RESOURCES: usize = 1024;

/// The resources are in order of use, with the most recent last.
#[derive(Default)]
pub struct ResourceCache(Vec<(ResourceId, Bytes)>);

impl ResourceCache {
    pub fn get(&mut self, id: ResourceId) -> Option<Bytes> {
        let index = self.0.iter().rposition(|(other, _)| *other == id)?;
        self.0[index..].rotate_left(1);
        self.0.last().map(|(_, bytes)| bytes.clone())
    }

    pub fn insert(&mut self, id: ResourceId, bytes: Bytes) {
        self.0.retain(|(other, _)| *other != id);
        let mut total = bytes.len() + self.0.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        while !self.0.is_empty() && (total > MOST_BYTES || self.0.len() >= MOST_RESOURCES) {
            total -= self.0.remove(0).1.len();
        }
        self.0.push((id, bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_resource_longest_unused_makes_room() {
        let large = Bytes::from(vec![0; MOST_BYTES / 2]);
        let [first, second, third] = [1, 2, 3].map(|byte| ResourceId([byte; 32]));
        let mut cache = ResourceCache::default();
        cache.insert(first, large.clone());
        cache.insert(second, large.clone());
        cache.get(first);
        cache.insert(third, large);
        assert_eq!([first, second, third].map(|id| cache.get(id).is_some()), [true, false, true]);
    }
}
