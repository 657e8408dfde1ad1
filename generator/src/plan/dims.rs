//! Small sets and maps of dimensions.

use std::ops::Deref;

use smallvec::SmallVec;

index_vec::define_index_type! { pub struct Dim = u32; }

/// A set of dimensions, in order of declaration.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Dims(SmallVec<[Dim; 4]>);

impl Dims {
    /// Adds one, and says whether it is new.
    pub fn insert(&mut self, dim: Dim) -> bool {
        self.0.binary_search(&dim).map_err(|place| self.0.insert(place, dim)).is_err()
    }

    pub fn with(mut self, more: impl IntoIterator<Item = Dim>) -> Self {
        for dim in more {
            self.insert(dim);
        }
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = Dim> {
        self.0.iter().copied()
    }

    pub fn filter(&self, keep: impl Fn(Dim) -> bool) -> Self {
        Self(self.iter().filter(|&dim| keep(dim)).collect())
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|dim| other.contains(&dim))
    }
}

impl Deref for Dims {
    type Target = [Dim];

    fn deref(&self) -> &[Dim] {
        &self.0
    }
}

impl FromIterator<Dim> for Dims {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Self {
        Self::default().with(dims)
    }
}

/// How far a context lies from another in each dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offsets(SmallVec<[(Dim, i64); 1]>);

impl Offsets {
    pub fn get(&self, dim: Dim) -> i64 {
        self.iter().find(|&(moved, _)| moved == dim).map_or(0, |(_, by)| by)
    }

    pub fn set(&mut self, dim: Dim, by: i64) {
        self.0.retain(|(moved, _)| *moved != dim);
        if by != 0 {
            self.0.push((dim, by));
        }
    }

    /// Those that are not 0.
    pub fn iter(&self) -> impl Iterator<Item = (Dim, i64)> {
        self.0.iter().copied()
    }
}
