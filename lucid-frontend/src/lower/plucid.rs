//! Lowers what only pLucid has: nested loops, `case`, free variables and its built-in function.

use dmf_core::value::Span;

use super::arguments::check_arguments;
use super::{Lowered, Lowering};
use crate::arity::Arity;
use crate::core::{DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Primitive};
use crate::diagnostic::Diagnostic;
use crate::spelling::did_you_mean;
use crate::syntax::ast::{Call, Clause, Name, NodeId};

const TIME: DimensionId = DimensionId::TIME;

/// The `is current` declarations of one clause.
pub(super) struct Currents {
    /// Holds the outer time, while `time` runs again from 0.
    outer: DimensionId,
    definitions: Vec<DefinitionId>,
}

impl<'a> Lowering<'a> {
    /// Makes each `X is current E` into `X = E @.time #.outer`, and brings the names into scope.
    /// `E` sees none of the clause's own names.
    pub(super) fn bind_currents(&mut self, clause: &'a Clause<'a>) -> Option<Currents> {
        if clause.currents.is_empty() {
            return None;
        }
        let outer = self.add_dimension("outer");
        let bodies = self.expressions(clause.currents.iter().map(|current| &current.body));
        let mut definitions = Vec::new();
        for (current, body) in clause.currents.iter().zip(bodies) {
            let tag = self.add(ExprKind::Tag(outer), current.name.span);
            let value = self.add(ExprKind::At { body, dimension: TIME, tag }, current.name.span);
            let id = self.bind_variable(current.name);
            self.define(id, DefinitionKind::Variable(value));
            definitions.push(id);
        }
        Some(Currents { outer, definitions })
    }

    /// `inner @.outer #.time where dimension outer; … end`
    pub(super) fn nested_loop(&mut self, inner: ExprId, currents: Currents, span: Span) -> ExprId {
        let Currents { outer, definitions } = currents;
        let tag = self.add(ExprKind::Tag(TIME), span);
        let body = self.add(ExprKind::At { body: inner, dimension: outer, tag }, span);
        self.add(ExprKind::Where { body, dimensions: vec![outer], definitions }, span)
    }

    pub(super) fn case(
        &mut self,
        subject: NodeId,
        branches: &[(NodeId, NodeId)],
        otherwise: NodeId,
    ) -> ExprId {
        let span = self.nodes[subject].span;
        let (id, value) = (self.declare("case", span, true), self.expression(subject));
        self.define(id, DefinitionKind::Variable(value));
        let lower = |&(value, then): &(NodeId, NodeId)| {
            let span = self.nodes[value].span;
            let both = vec![self.add(ExprKind::Variable(id), span), self.expression(value)];
            (span, self.add(ExprKind::Apply(Primitive::Equal, both), span), self.expression(then))
        };
        let lowered = branches.iter().map(lower).collect();
        let body = self.branches(lowered, otherwise);
        self.enclose(body, vec![id], span)
    }

    /// `index`, or an input, which the outermost `where` will define.
    pub(super) fn free_variable(&mut self, name: Name<'a>) -> ExprId {
        if name.text == "index" {
            return self.add(ExprKind::Tag(TIME), name.span);
        }
        let known = self.free.get(name.text).copied();
        let id = known.unwrap_or_else(|| self.declare(name.text, name.span, false));
        self.free.insert(name.text, id);
        self.add(ExprKind::Variable(id), name.span)
    }

    /// A call of a function that the program does not define.
    pub(super) fn plucid_call(&mut self, call: &'a Call<'a>, span: Span) -> Lowered {
        let name = call.name;
        if name.text != "substr" {
            let hint = did_you_mean(name.text, self.scope.streams.names().chain(["substr"]));
            return Err(
                Diagnostic::at(name.span, format!("unknown function {name}")).maybe_hint(hint)
            );
        }
        check_arguments(call, Arity::exactly(3))?;
        let operands = self.expressions(&call.arguments);
        Ok(self.add(ExprKind::Apply(Primitive::Substring, operands), span))
    }
}
