//! A [`Tree`] with a leaf kept apart at each end. Most additions at an end copy only that leaf.

use std::ops::Range;

use super::limits::{Member, SizeAndDepth};
use super::tree::{LEAF, Tree};

/// The leaf at the front, the tree in the middle, and the leaf at the back. Any may be empty.
#[derive(Clone)]
pub(super) struct Rope<T>([Tree<T>; 3]);

impl<T: Member> Rope<T> {
    pub fn new(members: &[T]) -> Self {
        Self([Tree::EMPTY, Tree::new(members), Tree::EMPTY])
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|part| part.len).sum()
    }

    pub fn extent(&self) -> SizeAndDepth {
        self.0.iter().fold(SizeAndDepth::EMPTY, |extent, part| extent.joined(part.extent))
    }

    /// The part that has an index, and the index within it. Past the end, that is the last part.
    fn locate(&self, index: usize) -> (usize, usize) {
        let [front, middle, _] = &self.0;
        match index.checked_sub(front.len) {
            None => (0, index),
            Some(index) if index < middle.len => (1, index),
            Some(index) => (2, index - middle.len),
        }
    }

    /// Some of the members from an index on. There are none only at the end.
    pub fn chunk_at(&self, index: usize) -> &[T] {
        let (part, index) = self.locate(index);
        self.0[part].chunk_at(index)
    }

    /// A version with another member at an index, which must be less than the length.
    pub fn set(&self, index: usize, member: T) -> Self {
        let (part, index) = self.locate(index);
        let mut parts = self.0.clone();
        parts[part] = self.0[part].set(index, member);
        Self(parts)
    }

    pub fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        let mut before = 0;
        Self(self.0.each_ref().map(|part| {
            let range = start.saturating_sub(before)..end.saturating_sub(before);
            before += part.len;
            part.slice(range)
        }))
    }

    /// Its members, followed by those of `other`.
    pub fn join(&self, other: &Self) -> Self {
        let ([front, middle, back], [other_front, other_middle, other_back]) = (&self.0, &other.0);
        Self(match (self.as_leaf(), other.as_leaf()) {
            (_, Some(leaf)) if back.len + leaf.len <= LEAF => {
                [front.clone(), middle.clone(), back.join(leaf)]
            }
            (_, Some(leaf)) => [front.clone(), middle.join(back), leaf.clone()],
            (Some(leaf), _) if leaf.len + other_front.len <= LEAF => {
                [leaf.join(other_front), other_middle.clone(), other_back.clone()]
            }
            (Some(leaf), _) => [leaf.clone(), other_front.join(other_middle), other_back.clone()],
            (None, None) => {
                let middle = middle.join(back).join(&other_front.join(other_middle));
                [front.clone(), middle, other_back.clone()]
            }
        })
    }

    /// Its only part, if that is short enough to stand at an end.
    fn as_leaf(&self) -> Option<&Tree<T>> {
        let len = self.len();
        self.0.iter().find(|part| part.len == len && len <= LEAF)
    }
}
