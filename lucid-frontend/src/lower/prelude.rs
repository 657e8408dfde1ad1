//! The functions that every program has: primitives, and those written in `prelude.ipl`.

use std::mem;
use std::sync::LazyLock;

use dmf_core::value::Span;

use super::arguments::{check_arguments, check_dimensions};
use super::scope::{NameScope, StreamBinding};
use super::{Lowered, Lowering};
use crate::Dialect;
use crate::arity::Arity;
use crate::core::{ExprId, ExprKind, Primitive};
use crate::diagnostic::DiagnosticList;
use crate::syntax::ast::{Call, NodeId, NodeKind, ParameterNames, Tree};
use crate::syntax::{Parser, lex};

static TREE: LazyLock<Tree<'static>> = LazyLock::new(|| {
    let source = include_str!("prelude.ipl");
    let mut tokens = Vec::new();
    lex(source, 0, &mut tokens);
    let mut diagnostics = DiagnosticList::default();
    Parser::new(source, &tokens, Dialect::Ipl, &mut diagnostics).tree().expect("the prelude parses")
});

#[derive(Clone, Copy)]
pub(super) enum PreludeFunction {
    Pointwise(Primitive, Arity),
    /// It takes one dimension, and has this body.
    Stream(&'static ParameterNames<'static>, NodeId),
    /// `gather.d(x, count)`, which has a form of its own in the core.
    Gather,
}

impl PreludeFunction {
    /// Whether it takes a dimension, and as many arguments as a call has.
    pub(super) fn fits_with_dimension(self, call: &Call<'_>) -> bool {
        match self {
            Self::Pointwise(..) => false,
            Self::Stream(parameters, _) => parameters.streams.len() == call.arguments.len(),
            Self::Gather => call.arguments.len() == 2,
        }
    }
}

fn functions() -> impl Iterator<Item = (&'static str, PreludeFunction)> {
    let NodeKind::Where(_, clause) = &TREE.nodes[TREE.root].kind else {
        unreachable!("the prelude is one `where`")
    };
    let pointwise = Primitive::FUNCTIONS.iter().map(|&(primitive, arity)| {
        (primitive.name(), PreludeFunction::Pointwise(primitive, arity))
    });
    let over_streams = clause.definitions.iter().filter_map(|definition| {
        let function = PreludeFunction::Stream(definition.parameters.as_ref()?, definition.body);
        Some((definition.name.text, function))
    });
    pointwise.chain([("gather", PreludeFunction::Gather)]).chain(over_streams)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    functions().map(|(name, _)| name)
}

/// The function that a call means. Of two with its name, a dimension picks the one over streams.
pub(super) fn find(call: &Call<'_>) -> Option<PreludeFunction> {
    let mut named = functions().filter(|(name, _)| *name == call.name.text);
    let found = if call.dimensions.is_empty() { named.next() } else { named.last() };
    found.map(|(_, function)| function)
}

impl<'a> Lowering<'a> {
    pub(super) fn prelude_call(
        &mut self,
        call: &'a Call<'a>,
        function: PreludeFunction,
        span: Span,
    ) -> Lowered {
        // A function over streams takes one dimension, which may be left out.
        let is_pointwise = matches!(function, PreludeFunction::Pointwise(..));
        check_dimensions(call, usize::from(!is_pointwise && !call.dimensions.is_empty()))?;
        match function {
            PreludeFunction::Pointwise(primitive, arity) => {
                check_arguments(call, arity)?;
                let operands = self.expressions(&call.arguments);
                Ok(self.add(ExprKind::Apply(primitive, operands), span))
            }
            PreludeFunction::Stream(parameters, body) => {
                check_arguments(call, Arity::exactly(parameters.streams.len()))?;
                Ok(self.instantiate(call, parameters, body, span))
            }
            PreludeFunction::Gather => {
                check_arguments(call, Arity::exactly(2))?;
                let dimension =
                    self.dimension_or_default(call.dimensions.first().copied(), call.name.span);
                let body = self.expression(call.arguments[0]);
                let body = self.within(dimension, body, span);
                let count = self.expression(call.arguments[1]);
                Ok(self.add(ExprKind::Gather { dimension, count, body }, span))
            }
        }
    }

    /// Inside the prelude, lowers a call of a function that only the prelude has.
    pub(super) fn private_call(&mut self, call: &'a Call<'a>, span: Span) -> Option<ExprId> {
        self.prelude_call?;
        let primitive = match call.name.text {
            "within" => return Some(self.within_call(call, span)),
            "whole" => Primitive::Whole,
            "add_to_group" => Primitive::Group,
            _ => return None,
        };
        let operands = self.expressions(&call.arguments);
        Some(self.add(ExprKind::Apply(primitive, operands), span))
    }

    fn within_call(&mut self, call: &'a Call<'a>, span: Span) -> ExprId {
        let operand = self.expression(call.arguments[0]);
        let dimension = self.dimension(call.dimensions[0]);
        let within = ExprKind::Within { dimension, body: operand };
        if self.can_stand_for_tag_set(dimension) { self.add(within, span) } else { operand }
    }

    /// Copies a function's body in place of a call, with the arguments as variables. The copy sees
    /// none of the program's names, and every part of it points at the call.
    fn instantiate(
        &mut self,
        call: &'a Call<'a>,
        parameters: &'a ParameterNames<'a>,
        body: NodeId,
        span: Span,
    ) -> ExprId {
        let dimension = self.dimension_or_default(call.dimensions.first().copied(), call.name.span);
        let mut scope = NameScope::default();
        scope.dimensions.bind(parameters.dimensions[0].text, dimension);
        let mut definitions = Vec::new();
        for (parameter, &argument) in parameters.streams.iter().zip(&call.arguments) {
            let argument = self.expression(argument);
            // A second name for a variable would keep each of its values twice.
            let id = if let ExprKind::Variable(id) = self.program[argument].kind {
                self.program.expressions.pop();
                id
            } else {
                let id = self.generate_variable(call.name.text, argument, span);
                definitions.push(id);
                id
            };
            scope.streams.bind(parameter.text, StreamBinding { id, parameters: None });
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
