//! Arrays and records. They refuse to grow past the limits, so code that walks a value may recurse.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Layout, Value};

/// The largest value, in bytes as [`Value::size`] counts them.
pub const MAX_SIZE: usize = 256 << 20;
/// The deepest nesting of arrays and records.
pub const MAX_DEPTH: usize = 256;

/// A value would pass [`MAX_SIZE`] or [`MAX_DEPTH`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    /// Past [`MAX_SIZE`].
    #[error("the value is larger than the limit of {} MiB", MAX_SIZE >> 20)]
    TooLarge,
    /// Past [`MAX_DEPTH`].
    #[error("the value is nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SizeAndDepth {
    pub size: usize,
    pub depth: usize,
}

impl SizeAndDepth {
    /// Measures a container from its members, each with the length of its name.
    fn of<'a>(members: impl Iterator<Item = (usize, &'a Value)>) -> Result<Self, LimitError> {
        let mut extent = Self { size: 8, depth: 1 };
        for (name, value) in members {
            extent.size += name + value.size().max(8);
            extent.depth = extent.depth.max(value.depth() + 1);
        }
        extent.checked()
    }

    pub fn checked(self) -> Result<Self, LimitError> {
        if self.depth > MAX_DEPTH {
            Err(LimitError::TooDeep)
        } else if self.size > MAX_SIZE {
            Err(LimitError::TooLarge)
        } else {
            Ok(self)
        }
    }
}

/// The elements of [`Value::Array`].
///
/// Read them with [`len`](Self::len), [`at`](Self::at) and [`values`](Self::values). It also
/// dereferences to a slice, but an array with a [`Layout`] must then make and keep every element.
#[derive(Debug)]
pub struct Array {
    items: Items,
    pub(super) extent: SizeAndDepth,
}

#[derive(Debug)]
enum Items {
    Own(Vec<Value>),
    /// The elements from this index on, of another array that owns them.
    Shared(Arc<Array>, usize),
    /// A layout, and its elements once somebody has asked for them as a slice.
    Compact(Box<(Layout, OnceLock<Vec<Value>>)>),
}

impl Array {
    pub(super) fn new(items: Vec<Value>) -> Result<Self, LimitError> {
        let extent = SizeAndDepth::of(items.iter().map(|item| (0, item)))?;
        Ok(Self { items: Items::Own(items), extent })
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
        self.layout().map_or_else(|| self[..].len(), Layout::len)
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at an index.
    #[inline]
    pub fn at(&self, index: usize) -> Option<Cow<'_, Value>> {
        match self.layout() {
            Some(layout) => (index < layout.len()).then(|| Cow::Owned(layout.at(index))),
            None => self.get(index).map(Cow::Borrowed),
        }
    }

    /// The elements in order.
    pub fn values(&self) -> impl Iterator<Item = Cow<'_, Value>> + Clone {
        (0..).map_while(|index| self.at(index))
    }

    /// Appends its elements to those of a new array, unless that would have too many.
    pub fn append_to(&self, items: &mut Vec<Value>) -> Result<(), LimitError> {
        if items.len() + self.len() > MAX_SIZE / 8 {
            return Err(LimitError::TooLarge);
        }
        match self.layout() {
            Some(_) => items.extend(self.values().map(Cow::into_owned)),
            None => items.extend_from_slice(self),
        }
        Ok(())
    }

    /// All but the first element, if there is one. A walk along an array this way takes linear time.
    pub fn tail(self: &Arc<Self>) -> Option<Arc<Self>> {
        let (head, rest) = self.split_first()?;
        if self.layout().is_some() {
            return Self::new(rest.to_vec()).ok().map(Arc::new);
        }
        let owner = if let Items::Shared(owner, _) = &self.items { owner } else { self };
        // Once less than half of the owner is left, the tail is copied, so that the owner can go.
        let items = match owner.len() - rest.len() {
            start if start > rest.len() => Items::Own(rest.to_vec()),
            start => Items::Shared(owner.clone(), start),
        };
        let depths = rest.iter().map(|item| item.depth() + 1);
        let is_as_deep = head.depth() + 1 < self.extent.depth
            || depths.clone().any(|it| it == self.extent.depth);
        let depth = if is_as_deep { self.extent.depth } else { depths.max().unwrap_or(1) };
        let extent = SizeAndDepth { size: self.extent.size - head.size().max(8), depth };
        Some(Arc::new(Self { items, extent }))
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.layout() == other.layout() && (self.layout().is_some() || self[..] == other[..])
    }
}

impl Deref for Array {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        match &self.items {
            Items::Own(items) => items,
            Items::Shared(owner, start) => &owner[*start..],
            Items::Compact(compact) => {
                compact.1.get_or_init(|| self.values().map(Cow::into_owned).collect())
            }
        }
    }
}

/// The fields of [`Value::Record`], in the order written.
#[derive(Debug, PartialEq)]
pub struct Record {
    fields: Vec<(Arc<str>, Value)>,
    pub(super) extent: SizeAndDepth,
}

impl Record {
    pub(super) fn new(fields: Vec<(Arc<str>, Value)>) -> Result<Self, LimitError> {
        let extent = SizeAndDepth::of(fields.iter().map(|(name, value)| (name.len(), value)))?;
        Ok(Self { fields, extent })
    }

    /// The value of the field with this name.
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(field, _)| **field == *name).map(|(_, value)| value)
    }
}

impl Default for Record {
    fn default() -> Self {
        Self { fields: Vec::new(), extent: SizeAndDepth { size: 8, depth: 1 } }
    }
}

impl Deref for Record {
    type Target = [(Arc<str>, Value)];

    fn deref(&self) -> &Self::Target {
        &self.fields
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_measured_like_an_array_of_its_elements() {
        let nested = |depth| {
            (0..depth).fold("some long text".into(), |it, _| Value::array(vec![it]).unwrap())
        };
        let items = [0, 3, 1, 3, 0, 2, 0, 1, 0].map(nested).to_vec();
        let mut array = Arc::new(Array::new(items.clone()).unwrap());
        for start in 1..=items.len() {
            array = array.tail().unwrap();
            let fresh = Array::new(items[start..].to_vec()).unwrap();
            assert_eq!((&*array, &array.extent), (&fresh, &fresh.extent));
        }
        assert_eq!(array.tail(), None);
    }
}
