//! Arrays: values in order.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use itertools::Either;

use super::limits::{LimitError, MAX_SIZE, Member, SizeAndDepth};
use super::members::{Members, SHORT, chunks};
use super::{Layout, Value};

/// How far [`Array::tail`] looks for an element that is as deep as the one that it drops.
const NEARBY: usize = 32;

impl Member for Value {
    fn parts(&self) -> (usize, &Value) {
        (0, self)
    }
}

/// The elements of [`Value::Array`].
///
/// Read them with [`len`](Self::len), [`at`](Self::at) and [`values`](Self::values). It also
/// dereferences to a slice, but an array that has a [`Layout`], or that shares its elements with
/// earlier versions, must then make and keep every element.
#[derive(Debug)]
pub struct Array {
    items: Items,
    pub(super) extent: SizeAndDepth,
}

#[derive(Debug)]
enum Items {
    Own(Members<Value>),
    /// The elements from this index on, of another array that has them in a vector.
    Shared(Arc<Array>, usize),
    /// A layout, and its elements once somebody has asked for them as a slice.
    Compact(Box<(Layout, OnceLock<Vec<Value>>)>),
}

impl Array {
    pub(super) fn new(items: Vec<Value>) -> Result<Self, LimitError> {
        Self::from_members(Members::new(items))
    }

    #[inline]
    fn from_members(members: Members<Value>) -> Result<Self, LimitError> {
        Ok(Self { extent: members.extent().checked()?, items: Items::Own(members) })
    }

    pub(super) fn with_extent(layout: Layout, extent: SizeAndDepth) -> Self {
        Self { items: Items::Compact(Box::new((layout, OnceLock::new()))), extent }
    }

    /// How it is held, unless that is as one value for each element.
    #[inline]
    pub fn layout(&self) -> Option<&Layout> {
        if let Items::Compact(compact) = &self.items { Some(&compact.0) } else { None }
    }

    /// How many elements it has.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.items {
            Items::Own(members) => members.len(),
            Items::Shared(..) => self[..].len(),
            Items::Compact(compact) => compact.0.len(),
        }
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at an index.
    #[inline]
    pub fn at(&self, index: usize) -> Option<Cow<'_, Value>> {
        match &self.items {
            Items::Own(members) => members.get(index).map(Cow::Borrowed),
            Items::Shared(..) => self.get(index).map(Cow::Borrowed),
            Items::Compact(it) => (index < it.0.len()).then(|| Cow::Owned(it.0.at(index))),
        }
    }

    /// The elements in order.
    pub fn values(&self) -> impl Iterator<Item = Cow<'_, Value>> + Clone {
        let chunk_at = |index| match &self.items {
            Items::Own(members) => members.chunk_at(index),
            _ => &self[index..],
        };
        match self.layout() {
            Some(layout) => Either::Left((0..layout.len()).map(|at| Cow::Owned(layout.at(at)))),
            None => Either::Right(chunks(chunk_at).flatten().map(Cow::Borrowed)),
        }
    }

    /// Appends its elements to those of a new array, unless that would have too many.
    pub fn append_to(&self, items: &mut Vec<Value>) -> Result<(), LimitError> {
        check_length(items.len() + self.len())?;
        items.reserve(self.len());
        self.values().for_each(|item| items.push(item.into_owned()));
        Ok(())
    }

    /// Its elements followed by those of `other`, unless that would pass the limits on a value.
    pub fn join(&self, other: &Self) -> Result<Self, LimitError> {
        check_length(self.len() + other.len())?;
        Self::from_members(self.with_members(|front| other.with_members(|back| front.join(back))))
    }

    /// One more element followed by its own, unless that would pass the limits on a value.
    pub fn with_first(&self, first: Value) -> Result<Self, LimitError> {
        check_length(self.len() + 1)?;
        if self.len() < SHORT {
            return Self::new([std::slice::from_ref(&first), self].concat());
        }
        Self::from_members(self.with_members(|rest| Members::new(vec![first]).join(rest)))
    }

    /// A version with another element at an index, unless that would pass the limits on a value.
    ///
    /// # Panics
    /// If the index is not less than the length.
    pub fn put(&self, index: usize, item: Value) -> Result<Self, LimitError> {
        check_length(self.len())?;
        Self::from_members(self.with_members(|members| members.set(index, item)))
    }

    /// Those of its elements whose indexes are in a range, unless that would pass the limits.
    pub fn slice(&self, range: Range<usize>) -> Result<Self, LimitError> {
        let end = range.end.min(self.len());
        let range = range.start.min(end)..end;
        check_length(range.len())?;
        Self::from_members(self.members_in(range))
    }

    fn members_in(&self, range: Range<usize>) -> Members<Value> {
        match &self.items {
            Items::Own(members) => members.slice(range),
            Items::Shared(owner, start) => owner.members_in(start + range.start..start + range.end),
            Items::Compact(compact) => Members::new(range.map(|at| compact.0.at(at)).collect()),
        }
    }

    #[inline]
    fn with_members<T>(&self, action: impl FnOnce(&Members<Value>) -> T) -> T {
        match &self.items {
            Items::Own(members) => action(members),
            _ => action(&self.members_in(0..self.len())),
        }
    }

    /// All but the first element, if there is one. A walk along an array this way takes at most
    /// logarithmic time for each step.
    pub fn tail(self: &Arc<Self>) -> Option<Arc<Self>> {
        let (owner, items) = match &self.items {
            Items::Own(members) if let Some(items) = members.vector() => (self, items),
            Items::Shared(owner, _) => (owner, &self[..]),
            _ if self.is_empty() => return None,
            _ => return self.slice(1..self.len()).ok().map(Arc::new),
        };
        let (head, rest) = items.split_first()?;
        let start = owner.len() - rest.len();
        // Once less than half of the owner is left, the tail is made anew, so that the owner can
        // go. So is one whose depth may have changed, since that measures it.
        let is_deepest = |item: &Value| item.depth() + 1 == self.extent.depth;
        if start > rest.len() || is_deepest(head) && !rest.iter().take(NEARBY).any(is_deepest) {
            return self.slice(1..self.len()).ok().map(Arc::new);
        }
        let extent = SizeAndDepth { size: self.extent.size - head.size().max(8), ..self.extent };
        Some(Arc::new(Self { items: Items::Shared(owner.clone(), start), extent }))
    }
}

/// Refuses more elements than the largest array has, before they are made.
fn check_length(length: usize) -> Result<(), LimitError> {
    if length > MAX_SIZE / 8 { Err(LimitError::TooLarge) } else { Ok(()) }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        let same_items = || self.len() == other.len() && self.values().eq(other.values());
        self.layout() == other.layout() && (self.layout().is_some() || same_items())
    }
}

impl Deref for Array {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match &self.items {
            Items::Own(members) => members.as_slice(),
            Items::Shared(owner, start) => &owner[*start..],
            Items::Compact(compact) => {
                compact.1.get_or_init(|| self.values().map(Cow::into_owned).collect())
            }
        }
    }
}
