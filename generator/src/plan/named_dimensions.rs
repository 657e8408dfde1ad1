//! Finds the dimensions that a computed context can name, which `@` must be ready to change.

use lucid_frontend::core::{DefinitionKind, DimensionId, ExprKind, Program};
use rustc_hash::{FxHashMap, FxHashSet};

/// The dimensions that some context value mentions, by their own name or through a parameter.
pub fn named_dimensions(program: &Program) -> FxHashSet<DimensionId> {
    let mut applied = FxHashSet::default();
    let mut passed: FxHashMap<DimensionId, Vec<DimensionId>> = FxHashMap::default();
    for expression in &program.expressions {
        match &expression.kind {
            ExprKind::In { context, .. } => drop(applied.insert(context.0 as usize)),
            ExprKind::Call { function, dimensions: given, .. }
                if let DefinitionKind::Function { dimensions, .. } = &program[*function].kind =>
            {
                for (parameter, given) in dimensions.iter().zip(given) {
                    passed.entry(*parameter).or_default().push(*given);
                }
            }
            _ => {}
        }
    }
    let mut unseen = Vec::new();
    for (place, expression) in program.expressions.iter().enumerate() {
        match &expression.kind {
            // A literal directly after `@` never becomes a value.
            ExprKind::Context(pairs) if !applied.contains(&place) => {
                unseen.extend(pairs.iter().map(|pair| pair.dimension))
            }
            ExprKind::Dimensions(dimensions) => unseen.extend(dimensions),
            _ => {}
        }
    }
    let mut named = FxHashSet::default();
    while let Some(dimension) = unseen.pop() {
        named.insert(dimension);
        unseen.extend(passed.remove(&dimension).unwrap_or_default());
    }
    named
}
