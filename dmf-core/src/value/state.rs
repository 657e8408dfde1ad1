//! The serialized form of an object or native value, which only a host can read.

use std::sync::Arc;

use bytes::Bytes;

/// A string of bytes. The data of large arrays within it is held apart, so that each can be a
/// [memory file](super::memory_file). That makes no difference to what the state equals.
#[derive(Clone, Debug, Default)]
pub struct State {
    skeleton: Arc<[u8]>,
    arrays: Box<[(usize, Bytes)]>,
}

impl State {
    /// The state that results from inserting each array at its position in the skeleton. It is `None`
    /// unless the positions are in order and within the skeleton.
    pub fn new(skeleton: Arc<[u8]>, arrays: Vec<(usize, Bytes)>) -> Option<Self> {
        let positions = arrays.iter().map(|(position, _)| *position).chain([skeleton.len()]);
        positions.is_sorted().then(|| Self { skeleton, arrays: arrays.into() })
    }

    /// All but the data of its large arrays. It starts as the state does.
    pub fn skeleton(&self) -> &[u8] {
        &self.skeleton
    }

    /// The data of its large arrays, each with its position in the skeleton.
    pub fn arrays(&self) -> &[(usize, Bytes)] {
        &self.arrays
    }

    /// Its length in bytes.
    pub fn len(&self) -> usize {
        self.skeleton.len() + self.arrays.iter().map(|(_, data)| data.len()).sum::<usize>()
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Slices that make up the state when they are joined.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let arrays = self.arrays.iter().map(|(position, data)| (*position, &data[..]));
        arrays.chain([(self.skeleton.len(), &[][..])]).flat_map(move |(end, data)| {
            [&self.skeleton[std::mem::replace(&mut start, end)..end], data]
        })
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (self.skeleton == other.skeleton && self.arrays == other.arrays)
            || (self.len() == other.len() && self.pieces().flatten().eq(other.pieces().flatten()))
    }
}

impl<T: Into<Arc<[u8]>>> From<T> for State {
    fn from(bytes: T) -> Self {
        Self { skeleton: bytes.into(), arrays: Box::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_its_skeleton_with_the_arrays_put_in() {
        let state = |first, second| {
            State::new((*b"adg").into(), vec![(first, "bc".into()), (second, "ef".into())])
        };
        assert_eq!(state(1, 2), Some((*b"abcdefg").into()));
        assert_ne!(state(1, 3), state(1, 2));
        assert_eq!((state(2, 1), state(1, 4)), (None, None));
    }
}
