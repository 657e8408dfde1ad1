//! What each name means at one place in a program.

use rustc_hash::FxHashMap;

use crate::core::{DefinitionId, DimensionId};
use crate::syntax::ast::ParameterNames;

/// Streams and dimensions have separate names.
#[derive(Default)]
pub(super) struct NameScope<'a> {
    pub streams: Bindings<'a, StreamBinding<'a>>,
    pub dimensions: Bindings<'a, DimensionId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Streams,
    Dimensions,
}

/// A variable, a parameter or a function.
#[derive(Clone, Copy)]
pub(super) struct StreamBinding<'a> {
    pub id: DefinitionId,
    /// Only a function has them.
    pub parameters: Option<&'a ParameterNames<'a>>,
}

/// A point that a [`NameScope`] can be restored to, which ends the bindings made since.
#[derive(Clone, Copy)]
pub(super) struct ScopeMark(usize, usize);

impl NameScope<'_> {
    pub fn mark(&self) -> ScopeMark {
        ScopeMark(self.streams.shadowed.len(), self.dimensions.shadowed.len())
    }

    pub fn restore(&mut self, ScopeMark(streams, dimensions): ScopeMark) {
        self.streams.restore(streams);
        self.dimensions.restore(dimensions);
    }
}

/// One table for all enclosing clauses, so that a look-up costs the same at any depth.
pub(super) struct Bindings<'a, T> {
    visible: FxHashMap<&'a str, T>,
    /// For each binding made, what its name meant before.
    shadowed: Vec<(&'a str, Option<T>)>,
}

impl<T> Default for Bindings<'_, T> {
    fn default() -> Self {
        Self { visible: FxHashMap::default(), shadowed: Vec::new() }
    }
}

impl<'a, T: Copy> Bindings<'a, T> {
    pub fn bind(&mut self, name: &'a str, meaning: T) {
        self.shadowed.push((name, self.visible.insert(name, meaning)));
    }

    pub fn get(&self, name: &str) -> Option<T> {
        self.visible.get(name).copied()
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &'a str> {
        self.visible.keys().copied()
    }

    fn restore(&mut self, count: usize) {
        for (name, before) in self.shadowed.drain(count..).rev() {
            match before {
                Some(meaning) => self.visible.insert(name, meaning),
                None => self.visible.remove(name),
            };
        }
    }
}
