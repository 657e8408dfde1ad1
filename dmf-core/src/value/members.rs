//! The members of an array or record, in the form that suits how they are used.
//!
//! A vector is quickest to read, and a [`Rope`] is quickest to make new versions of. A short list
//! is always a vector. A long one starts in one form, and gains the other once going without it has
//! cost about as much as making it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::limits::{Member, SizeAndDepth};
use super::rope::Rope;

/// The most members of a short list.
pub(super) const SHORT: usize = 32;

/// How often a long vector, with those that it was copied from, is copied before it gains a rope.
const MOST_COPIES: usize = 8;

pub(super) enum Members<T> {
    Short(Vec<T>),
    Long(Box<LongMembers<T>>),
}

/// At least one of the two forms is there.
pub(super) struct LongMembers<T> {
    len: usize,
    vector: OnceLock<Vec<T>>,
    rope: OnceLock<Rope<T>>,
    /// Without a rope, the copies of the vector. Without a vector, the reads of the rope.
    uses: AtomicUsize,
}

impl<T: Member> Members<T> {
    #[inline]
    pub fn new(members: Vec<T>) -> Self {
        Self::from_copy(members, 0)
    }

    #[inline]
    fn from_copy(members: Vec<T>, copies: usize) -> Self {
        if members.len() <= SHORT {
            return Self::Short(members);
        }
        let (len, rope) = (members.len(), OnceLock::new());
        Self::Long(Box::new(LongMembers { len, vector: members.into(), rope, uses: copies.into() }))
    }

    fn from_rope(rope: Rope<T>) -> Self {
        let (len, vector) = (rope.len(), OnceLock::new());
        Self::Long(Box::new(LongMembers { len, vector, rope: rope.into(), uses: 0.into() }))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Short(members) => members.len(),
            Self::Long(long) => long.len,
        }
    }

    #[inline]
    pub fn extent(&self) -> SizeAndDepth {
        match self {
            Self::Long(long) if let Some(rope) = long.rope.get() => rope.extent(),
            _ => SizeAndDepth::of(self.as_slice()),
        }
    }

    /// All the members, if they are in a vector already.
    #[inline]
    pub fn vector(&self) -> Option<&[T]> {
        match self {
            Self::Short(members) => Some(members),
            Self::Long(long) => long.vector.get().map(Vec::as_slice),
        }
    }

    /// All the members. A rope has to make and keep a vector for this.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Short(members) => members,
            Self::Long(long) => long.vector.get_or_init(|| self.copy(0..long.len)),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.vector().map_or_else(|| self.get_in_rope(index), |members| members.get(index))
    }

    fn get_in_rope(&self, index: usize) -> Option<&T> {
        match self {
            Self::Long(long) if long.uses.fetch_add(1, Relaxed) < long.len => {
                self.chunk_at(index).first()
            }
            _ => self.as_slice().get(index),
        }
    }

    /// Some of the members from an index on. There are none only at the end.
    #[inline]
    pub fn chunk_at(&self, index: usize) -> &[T] {
        match (self.vector(), self) {
            (Some(members), _) => members.get(index..).unwrap_or_default(),
            (None, Self::Long(long)) if let Some(rope) = long.rope.get() => rope.chunk_at(index),
            (None, _) => unreachable!("a list without a vector has a rope"),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        chunks(|index| self.chunk_at(index)).flatten()
    }

    /// A version with another member at an index, which must be less than the length.
    pub fn set(&self, index: usize, member: T) -> Self {
        let Some(copies) = self.count_copy() else {
            return Self::from_rope(self.rope().set(index, member));
        };
        let mut members = self.as_slice().to_vec();
        members[index] = member;
        Self::from_copy(members, copies)
    }

    /// Its members, followed by those of `other`.
    pub fn join(&self, other: &Self) -> Self {
        let (Some(copies), Some(others)) = (self.count_copy(), other.count_copy()) else {
            return Self::from_rope(self.rope().join(&other.rope()));
        };
        Self::from_copy([self.as_slice(), other.as_slice()].concat(), copies.max(others))
    }

    /// The range must lie within the list.
    pub fn slice(&self, range: Range<usize>) -> Self {
        match if range.len() <= SHORT { Some(0) } else { self.count_copy() } {
            Some(copies) => Self::from_copy(self.copy(range), copies),
            None => Self::from_rope(self.rope().slice(range)),
        }
    }

    /// If a new version should be a copy, counts that copy and returns the count.
    fn count_copy(&self) -> Option<usize> {
        match self {
            Self::Short(_) => Some(0),
            Self::Long(long) if long.rope.get().is_some() => None,
            Self::Long(long) => {
                Some(long.uses.fetch_add(1, Relaxed) + 1).filter(|copies| *copies <= MOST_COPIES)
            }
        }
    }

    fn rope(&self) -> Cow<'_, Rope<T>> {
        match self {
            Self::Short(members) => Cow::Owned(Rope::new(members)),
            Self::Long(long) => Cow::Borrowed(long.rope.get_or_init(|| Rope::new(self.as_slice()))),
        }
    }

    fn copy(&self, range: Range<usize>) -> Vec<T> {
        let mut members = Vec::with_capacity(range.len());
        while members.len() < range.len() {
            let chunk = self.chunk_at(range.start + members.len());
            members.extend_from_slice(&chunk[..chunk.len().min(range.len() - members.len())]);
        }
        members
    }
}

/// The chunks of a list in order, from a function that gives the chunk at an index.
pub(super) fn chunks<'a, T: 'a>(
    chunk_at: impl Fn(usize) -> &'a [T] + Clone,
) -> impl Iterator<Item = &'a [T]> + Clone {
    let mut index = 0;
    std::iter::from_fn(move || {
        let chunk = chunk_at(index);
        index += chunk.len();
        (!chunk.is_empty()).then_some(chunk)
    })
}

impl<T: Member + fmt::Debug> fmt::Debug for Members<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.iter()).finish()
    }
}
