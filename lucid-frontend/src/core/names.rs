//! Names for a printed program, in which no definition or dimension may hide another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DefinitionId, ExprKind, Program};
use crate::syntax::TokenKind;

pub(super) struct Names {
    /// Indexed by [`DefinitionId`].
    pub definitions: Vec<String>,
    /// Indexed by [`super::DimensionId`].
    pub dimensions: Vec<String>,
    /// A name that no definition has, for the variable that spells out a search.
    pub search: String,
}

impl Names {
    /// Earlier definitions keep their names, and those of the outermost `where` are the earliest.
    pub fn of(program: &Program) -> Self {
        let mut streams = UniqueNames::default();
        streams.taken.extend(program.procedures.iter().map(|procedure| procedure.name.clone()));
        for expression in &program.expressions {
            let name = match expression.kind {
                ExprKind::Apply(primitive, _) => primitive.name(),
                ExprKind::Gather { .. } => "gather",
                _ => continue,
            };
            streams.taken.insert(name.into());
        }
        let mut ids: Vec<_> = (0..program.definitions.len() as u32).map(DefinitionId).collect();
        ids.sort_by_key(|&id| program[id].generated);
        let mut definitions = vec![String::new(); ids.len()];
        for id in ids {
            definitions[id.0 as usize] = streams.fresh(&program[id].name);
        }
        let mut dimensions = UniqueNames::default();
        let dimensions = program.dimensions.iter().map(|name| dimensions.fresh(name)).collect();
        Self { definitions, dimensions, search: streams.fresh("search") }
    }
}

#[derive(Default)]
struct UniqueNames<'a> {
    taken: FxHashSet<String>,
    last_suffix: FxHashMap<&'a str, usize>,
}

impl<'a> UniqueNames<'a> {
    fn fresh(&mut self, wanted: &'a str) -> String {
        let mut name = wanted.to_owned();
        while TokenKind::keyword(&name).is_some() || !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(wanted).or_default();
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }
}
