//! The functions that every program has: primitives, and those written in `prelude.ipl`.

use std::mem;
use std::sync::LazyLock;

use dmf_core::value::Span;

use super::Lowering;
use super::calls::{check_arguments, check_dimensions};
use super::scope::Stream;
use crate::Dialect;
use crate::arity::Arity;
use crate::core::{DefinitionKind, ExprId, ExprKind, Primitive};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::syntax::ast::{Call, NodeId, NodeKind, Parameters, Tree};
use crate::syntax::{lex, parse_program};

static TREE: LazyLock<Tree<'static>> = LazyLock::new(|| {
    let source = include_str!("prelude.ipl");
    let mut tokens = Vec::new();
    lex(source, 0, &mut tokens);
    parse_program(source, &tokens, Dialect::Ipl, &mut Diagnostics::default())
        .expect("the prelude parses")
});

#[derive(Clone, Copy)]
pub(super) enum Function {
    Pointwise(Primitive, Arity),
    /// It takes one dimension, and has this body.
    Stream(&'static Parameters<'static>, NodeId),
    /// `gather.d(x, count)`, which has a form of its own in the core.
    Gather,
}

fn functions() -> impl Iterator<Item = (&'static str, Function)> {
    let NodeKind::Where(_, clause) = &TREE.nodes[TREE.root].kind else {
        unreachable!("the prelude is one `where`")
    };
    let pointwise = Primitive::FUNCTIONS
        .iter()
        .map(|&(primitive, arity)| (primitive.name(), Function::Pointwise(primitive, arity)));
    pointwise.chain([("gather", Function::Gather)]).chain(clause.definitions.iter().filter_map(
        |definition| {
            Some((
                definition.name.text,
                Function::Stream(definition.parameters.as_ref()?, definition.body),
            ))
        },
    ))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    functions().map(|(name, _)| name)
}

/// The function that a call means. Of two with its name, a dimension picks the one over streams.
pub(super) fn find(call: &Call<'_>) -> Option<Function> {
    let mut named = functions().filter(|(name, _)| *name == call.name.text);
    let found = if call.dimensions.is_empty() { named.next() } else { named.last() };
    found.map(|(_, function)| function)
}

impl<'a> Lowering<'a> {
    pub(super) fn prelude_call(
        &mut self,
        call: &'a Call<'a>,
        function: Function,
        span: Span,
    ) -> Result<ExprId, Diagnostic> {
        match function {
            Function::Pointwise(primitive, arity) => {
                check_dimensions(call, 0)?;
                check_arguments(call, arity)?;
                let operands = self.expressions(&call.arguments);
                Ok(self.add(ExprKind::Apply(primitive, operands), span))
            }
            Function::Stream(parameters, body) => {
                if !call.dimensions.is_empty() {
                    check_dimensions(call, 1)?;
                }
                check_arguments(call, Arity::exactly(parameters.streams.len()))?;
                Ok(self.instantiate(call, parameters, body, span))
            }
            Function::Gather => {
                if !call.dimensions.is_empty() {
                    check_dimensions(call, 1)?;
                }
                check_arguments(call, Arity::exactly(2))?;
                let dimension =
                    self.dimension_or_default(call.dimensions.first().copied(), call.name.span);
                let mut body = self.expression(call.arguments[0]);
                if self.may_have_tag_set(dimension) {
                    body = self.add(ExprKind::Within { dimension, body }, span);
                }
                let count = self.expression(call.arguments[1]);
                Ok(self.add(ExprKind::Gather { dimension, count, body }, span))
            }
        }
    }

    /// `within.d(x)` or `whole(x)`, if it is one of these, which only the prelude can call.
    pub(super) fn private_call(&mut self, call: &'a Call<'a>, span: Span) -> Option<ExprId> {
        match call.name.text {
            _ if self.prelude_call.is_none() => None,
            "within" => Some(self.within_call(call, span)),
            "whole" => {
                let operands = self.expressions(&call.arguments);
                Some(self.add(ExprKind::Apply(Primitive::Whole, operands), span))
            }
            _ => None,
        }
    }

    fn within_call(&mut self, call: &'a Call<'a>, span: Span) -> ExprId {
        let (dimension, body) =
            (self.dimension(call.dimensions[0]), self.expression(call.arguments[0]));
        if self.can_stand_for_tag_set(dimension) {
            self.add(ExprKind::Within { dimension, body }, span)
        } else {
            body
        }
    }

    /// Copies a function's body in place of a call, with the arguments as variables. The copy sees
    /// none of the program's names, and every part of it points at the call.
    fn instantiate(
        &mut self,
        call: &'a Call<'a>,
        parameters: &'a Parameters<'a>,
        body: NodeId,
        span: Span,
    ) -> ExprId {
        let dimension = self.dimension_or_default(call.dimensions.first().copied(), call.name.span);
        let mut scope = super::Scope::default();
        scope.dimensions.bind(parameters.dimensions[0].text, dimension);
        let mut definitions = Vec::new();
        for (parameter, &argument) in parameters.streams.iter().zip(&call.arguments) {
            let argument = self.expression(argument);
            // A second name for a variable would keep each of its values twice.
            let id = if let ExprKind::Variable(id) = self.program[argument].kind {
                self.program.expressions.pop();
                id
            } else {
                let id = self.declare(call.name.text, span, true);
                self.define(id, DefinitionKind::Variable(argument));
                definitions.push(id);
                id
            };
            scope.streams.bind(parameter.text, Stream { id, parameters: None });
        }

        let outer_scope = mem::replace(&mut self.scope, scope);
        let outer_nodes = mem::replace(&mut self.nodes, &TREE.nodes);
        let outer_call = self.prelude_call;
        self.prelude_call.get_or_insert((call.name.text, span));
        let body = self.expression(body);
        (self.scope, self.nodes, self.prelude_call) = (outer_scope, outer_nodes, outer_call);

        if definitions.is_empty() { body } else { self.enclose(body, definitions, span) }
    }
}
