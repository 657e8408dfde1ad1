//! A balanced tree of members that is never changed. A new version shares all but one path with the
//! old one.
//!
//! Every subtree knows its size and depth, which the limits on a value need after each change.

use std::ops::Range;
use std::sync::Arc;

use super::limits::{Member, SizeAndDepth};

/// The most members in a leaf.
pub(super) const LEAF: usize = 16;

/// The heights of the two halves of a subtree differ by at most one, as in an AVL tree.
#[derive(Clone)]
pub(super) struct Tree<T> {
    pub len: usize,
    pub extent: SizeAndDepth,
    height: u8,
    node: TreeNode<T>,
}

#[derive(Clone)]
enum TreeNode<T> {
    Empty,
    Leaf(Arc<[T]>),
    Pair(Arc<[Tree<T>; 2]>),
}

impl<T: Member> Tree<T> {
    pub const EMPTY: Self =
        Self { len: 0, extent: SizeAndDepth::EMPTY, height: 0, node: TreeNode::Empty };

    pub fn new(members: &[T]) -> Self {
        match members.len().div_ceil(LEAF) {
            0 => Self::EMPTY,
            1 => Self::leaf(members.into()),
            leaves => {
                let (left, right) = members.split_at(leaves / 2 * LEAF);
                Self::pair(Self::new(left), Self::new(right))
            }
        }
    }

    fn leaf(members: Arc<[T]>) -> Self {
        let (len, extent) = (members.len(), SizeAndDepth::of(&members));
        Self { len, extent, height: 0, node: TreeNode::Leaf(members) }
    }

    fn pair(left: Self, right: Self) -> Self {
        Self {
            len: left.len + right.len,
            extent: left.extent.joined(right.extent),
            height: left.height.max(right.height) + 1,
            node: TreeNode::Pair(Arc::new([left, right])),
        }
    }

    /// The members from an index to the end of its leaf.
    pub fn chunk_at(&self, mut index: usize) -> &[T] {
        let mut tree = self;
        loop {
            match &tree.node {
                TreeNode::Empty => return &[],
                TreeNode::Leaf(members) => return members.get(index..).unwrap_or_default(),
                TreeNode::Pair(halves) if index < halves[0].len => tree = &halves[0],
                TreeNode::Pair(halves) => (tree, index) = (&halves[1], index - halves[0].len),
            }
        }
    }

    /// A version with another member at an index, which must be less than the length.
    pub fn set(&self, index: usize, member: T) -> Self {
        match &self.node {
            TreeNode::Pair(halves) => match &**halves {
                [left, right] if index < left.len => {
                    Self::pair(left.set(index, member), right.clone())
                }
                [left, right] => Self::pair(left.clone(), right.set(index - left.len, member)),
            },
            _ => {
                let mut members: Arc<[T]> = self.chunk_at(0).into();
                Arc::make_mut(&mut members)[index] = member;
                Self::leaf(members)
            }
        }
    }

    /// Those of its members whose indexes are in a range.
    pub fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        match &self.node {
            _ if start == 0 && end >= self.len => self.clone(),
            _ if start >= end.min(self.len) => Self::EMPTY,
            TreeNode::Pair(halves) => {
                let [left, right] = &**halves;
                let in_right = start.saturating_sub(left.len)..end.saturating_sub(left.len);
                left.slice(start..end).join(&right.slice(in_right))
            }
            _ => Self::leaf(self.chunk_at(0)[start..end.min(self.len)].into()),
        }
    }

    /// Its members, followed by those of `other`.
    pub fn join(&self, other: &Self) -> Self {
        match (&self.node, &other.node) {
            (TreeNode::Empty, _) => other.clone(),
            (_, TreeNode::Empty) => self.clone(),
            (TreeNode::Leaf(left), TreeNode::Leaf(right)) if self.len + other.len <= LEAF => Self {
                len: self.len + other.len,
                extent: self.extent.joined(other.extent),
                height: 0,
                node: TreeNode::Leaf(left.iter().chain(&**right).cloned().collect()),
            },
            (TreeNode::Pair(halves), _) if self.height > other.height + 1 => {
                Self::balanced(halves[0].clone(), halves[1].join(other))
            }
            (_, TreeNode::Pair(halves)) if other.height > self.height + 1 => {
                Self::balanced(self.join(&halves[0]), halves[1].clone())
            }
            _ => Self::pair(self.clone(), other.clone()),
        }
    }

    /// Pairs two trees whose heights differ by at most two, with a rotation if they need one.
    fn balanced(left: Self, right: Self) -> Self {
        if left.height > right.height + 1 {
            let [outer, inner] = left.halves();
            if outer.height >= inner.height {
                return Self::pair(outer, Self::pair(inner, right));
            }
            let [first, second] = inner.halves();
            Self::pair(Self::pair(outer, first), Self::pair(second, right))
        } else if right.height > left.height + 1 {
            let [inner, outer] = right.halves();
            if outer.height >= inner.height {
                return Self::pair(Self::pair(left, inner), outer);
            }
            let [first, second] = inner.halves();
            Self::pair(Self::pair(left, first), Self::pair(second, outer))
        } else {
            Self::pair(left, right)
        }
    }

    fn halves(self) -> [Self; 2] {
        let TreeNode::Pair(halves) = self.node else { unreachable!("only a pair has a height") };
        Arc::unwrap_or_clone(halves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn is_balanced(tree: &Tree<Value>) -> bool {
        let TreeNode::Pair(halves) = &tree.node else { return tree.len <= LEAF };
        halves[0].height.abs_diff(halves[1].height) <= 1 && halves.iter().all(is_balanced)
    }

    #[test]
    fn a_tree_stays_balanced_as_it_is_joined_and_cut() {
        let mut tree = Tree::EMPTY;
        for step in 0..600 {
            let piece = Tree::new(&vec![Value::Null; step * 37 % 300]);
            tree = match step % 5 {
                0 | 1 => tree.join(&piece),
                2 | 3 => piece.join(&tree),
                _ => tree.slice(tree.len / 3..tree.len).join(&tree.slice(1..tree.len / 3)),
            };
            assert!(is_balanced(&tree), "at step {step}");
        }
    }
}
