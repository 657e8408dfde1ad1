//! Lowers `where` clauses and the definitions in them.

use dmf_core::value::Span;

use super::Lowering;
use super::scope::StreamBinding;
use crate::core::{DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind};
use crate::syntax::ast::{Clause, Definition, Name, NodeId};

impl<'a> Lowering<'a> {
    pub(super) fn clause(&mut self, subject: NodeId, clause: &'a Clause<'a>, span: Span) -> ExprId {
        let mark = self.scope.mark();
        let currents = self.bind_currents(clause);
        let dimensions = self.bind_dimensions(&clause.dimensions);
        let definitions = self.bind_definitions(clause);
        self.declare_tag_sets(clause);
        let body = self.expression(subject);
        for (definition, &id) in clause.definitions.iter().zip(&definitions) {
            let kind = self.definition(definition);
            self.define(id, kind);
        }
        self.scope.restore(mark);
        let inner = self.add(ExprKind::Where { body, dimensions, definitions }, span);
        currents.map_or(inner, |currents| self.nested_loop(inner, currents, span))
    }

    fn bind_dimensions(&mut self, names: &[Name<'a>]) -> Vec<DimensionId> {
        self.refuse_repeats(names.iter().copied(), "declared");
        names.iter().map(|name| self.bind_dimension(name.text)).collect()
    }

    pub(super) fn bind_dimension(&mut self, name: &'a str) -> DimensionId {
        let id = self.add_dimension(name);
        self.scope.dimensions.bind(name, id);
        id
    }

    /// Brings a clause's names into scope before any body is lowered, so that order is free.
    pub(super) fn bind_definitions(&mut self, clause: &'a Clause<'a>) -> Vec<DefinitionId> {
        let all = clause.currents.iter().chain(&clause.definitions);
        self.refuse_repeats(all.map(|definition| definition.name), "defined");
        let bind = |Definition { name, parameters, body }: &'a Definition<'a>| {
            let id = self.declare(name.text, name.span, false);
            self.scope
                .streams
                .bind(name.text, StreamBinding { id, parameters: parameters.as_ref() });
            if let (None, Some(value)) = (parameters, self.literal(*body)) {
                self.constants.insert(id, value);
            }
            id
        };
        clause.definitions.iter().map(bind).collect()
    }

    pub(super) fn bind_variable(&mut self, name: Name<'a>) -> DefinitionId {
        let id = self.declare(name.text, name.span, false);
        self.scope.streams.bind(name.text, StreamBinding { id, parameters: None });
        id
    }

    pub(super) fn definition(&mut self, definition: &'a Definition<'a>) -> DefinitionKind {
        let Some(written) = &definition.parameters else {
            return DefinitionKind::Variable(self.expression(definition.body));
        };
        let mark = self.scope.mark();
        let dimensions = self.bind_dimensions(&written.dimensions);
        self.tag_set_parameters.iter_mut().for_each(|known| known.extend(&dimensions));
        self.refuse_repeats(written.streams.iter().copied(), "declared");
        let parameters = written.streams.iter().map(|&name| self.bind_variable(name)).collect();
        let body = self.expression(definition.body);
        self.scope.restore(mark);
        DefinitionKind::Function { dimensions, parameters, body }
    }
}
