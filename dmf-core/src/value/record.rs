//! Records: named values in the order written.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rpds::HashTrieMapSync;

use super::Value;
use super::limits::{LimitError, Member, SizeAndDepth};
use super::members::{Members, SHORT};

/// Making an index of a record's names costs about as much as this many searches through them.
const MOST_SEARCHES: usize = 64;

/// How many children a node of the index has. Adding a name copies one node of each level.
const INDEX_DEGREE: u8 = 8;

type Field = (Arc<str>, Value);

impl Member for Field {
    fn parts(&self) -> (usize, &Value) {
        (self.0.len(), &self.1)
    }
}

/// The fields of [`Value::Record`], in the order written.
///
/// It dereferences to a slice, but a long record that [`put`](Self::put) made must then copy and
/// keep every field. [`len`](Self::len), [`field`](Self::field) and [`fields`](Self::fields) do not.
#[derive(Debug)]
pub struct Record {
    fields: Members<Field>,
    /// Only a long record has one.
    index: Option<Box<NameIndex>>,
    pub(super) extent: SizeAndDepth,
}

/// The position of each name, once the record and its earlier versions have been searched often.
#[derive(Debug, Default)]
struct NameIndex {
    positions: OnceLock<HashTrieMapSync<Arc<str>, usize>>,
    searches: AtomicUsize,
}

impl Record {
    pub(super) fn new(fields: Vec<Field>) -> Result<Self, LimitError> {
        Self::from_members(Members::new(fields), None)
    }

    #[inline]
    fn from_members(
        fields: Members<Field>,
        index: Option<Box<NameIndex>>,
    ) -> Result<Self, LimitError> {
        let index = index.or_else(|| (fields.len() > SHORT).then(Box::default));
        Ok(Self { extent: fields.extent().checked()?, fields, index })
    }

    /// How many fields it has.
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Whether it has no fields.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names and values in order.
    pub fn fields(&self) -> impl Iterator<Item = &(Arc<str>, Value)> + Clone {
        self.fields.iter()
    }

    /// The value of the field with this name.
    pub fn field(&self, name: &str) -> Option<&Value> {
        Some(&self.fields.get(self.position(name)?)?.1)
    }

    /// A version with one field changed or added, unless that would pass the limits on a value.
    pub fn put(&self, name: Arc<str>, value: Value) -> Result<Self, LimitError> {
        let position = self.position(&name);
        let index = self.index.as_ref().map(|index| {
            let positions = index.positions.get().map(|positions| match position {
                Some(_) => positions.clone(),
                None => positions.insert(name.clone(), self.len()),
            });
            let positions = positions.map(OnceLock::from).unwrap_or_default();
            Box::new(NameIndex { positions, searches: index.searches.load(Relaxed).into() })
        });
        let fields = match position {
            Some(position) => self.fields.set(position, (name, value)),
            None => self.fields.join(&Members::new(vec![(name, value)])),
        };
        Self::from_members(fields, index)
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        let is_named = |(field, _): &Field| **field == *name;
        match &self.index {
            None => self.iter().position(is_named),
            Some(index) if index.searches.fetch_add(1, Relaxed) < MOST_SEARCHES => {
                self.fields().position(is_named)
            }
            Some(index) => index.positions.get_or_init(|| self.positions()).get(name).copied(),
        }
    }

    fn positions(&self) -> HashTrieMapSync<Arc<str>, usize> {
        let mut positions = HashTrieMapSync::new_sync_with_degree(INDEX_DEGREE);
        for (position, (name, _)) in self.fields().enumerate() {
            positions.insert_mut(name.clone(), position);
        }
        positions
    }
}

impl Default for Record {
    fn default() -> Self {
        Self { fields: Members::new(Vec::new()), index: None, extent: SizeAndDepth::EMPTY }
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.fields().eq(other.fields())
    }
}

impl Deref for Record {
    type Target = [(Arc<str>, Value)];

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.fields.as_slice()
    }
}
