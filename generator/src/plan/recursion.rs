//! Finds the functions that cannot be inlined: at least one on every cycle of calls.

use lucid_frontend::core::{DefinitionId, DefinitionKind, ExprId, ExprKind, Program};
use rustc_hash::{FxHashMap, FxHashSet};

use super::grow_stack;

pub fn recursive_functions(program: &Program) -> FxHashSet<DefinitionId> {
    let mut search =
        CallGraphSearch { program, on_path: FxHashMap::default(), recursive: FxHashSet::default() };
    search.visit(program.result);
    search.recursive
}

/// A depth-first search of the call graph, which collects the targets of its back edges.
struct CallGraphSearch<'a> {
    program: &'a Program,
    on_path: FxHashMap<DefinitionId, bool>,
    recursive: FxHashSet<DefinitionId>,
}

impl CallGraphSearch<'_> {
    fn visit(&mut self, expr: ExprId) {
        let program = self.program;
        let mut children = program[expr].kind.operands();
        match &program[expr].kind {
            ExprKind::Call { function, .. } => self.call(*function),
            ExprKind::Where { definitions, .. } => {
                let values =
                    definitions.iter().filter_map(|&definition| match program[definition].kind {
                        DefinitionKind::Variable(value) => Some(value),
                        _ => None,
                    });
                children.splice(..0, values);
            }
            _ => {}
        }
        grow_stack(|| children.into_iter().for_each(|child| self.visit(child)));
    }

    fn call(&mut self, function: DefinitionId) {
        match (self.on_path.get(&function), &self.program[function].kind) {
            (Some(true), _) => {
                self.recursive.insert(function);
            }
            (None, DefinitionKind::Function { body, .. }) => {
                self.on_path.insert(function, true);
                grow_stack(|| self.visit(*body));
                self.on_path.insert(function, false);
            }
            _ => {}
        }
    }
}
