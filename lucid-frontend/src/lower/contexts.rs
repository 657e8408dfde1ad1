//! Lowers contexts and sets as values, and `@` with a context.

use dmf_core::value::Span;

use super::Lowering;
use crate::core::{ExprId, ExprKind, Pair, Primitive};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{self, NodeId, NodeKind};

impl<'a> Lowering<'a> {
    pub(super) fn context(&mut self, pairs: &[ast::Pair<'a>], span: Span) -> ExprId {
        self.refuse_repeats(pairs.iter().map(|pair| pair.dimension), "given a tag");
        let lower = |pair: &ast::Pair<'a>| {
            let dimension = self.dimension(pair.dimension);
            let (tag, last) =
                (self.expression(pair.tag), pair.last.map(|last| self.expression(last)));
            let pair = Pair { dimension, tag, last };
            pair.operands().for_each(|tag| self.check_tag(dimension, tag));
            pair
        };
        let pairs = pairs.iter().map(lower).collect();
        self.add(ExprKind::Context(pairs), span)
    }

    /// `{a, b}` is a set of dimensions if its members are names, and either all are dimensions or
    /// some are not variables. Otherwise it is a set of contexts.
    pub(super) fn set_literal(&mut self, members: &'a [NodeId], span: Span) -> ExprId {
        let name = |&member: &NodeId| match self.nodes[member].kind {
            NodeKind::Name(name) => Some(name),
            _ => None,
        };
        if let Some(names) = members.iter().map(name).collect::<Option<Vec<_>>>()
            && (names.iter().all(|name| self.known_dimension(name.text).is_some())
                || names.iter().any(|name| self.scope.streams.get(name.text).is_none()))
        {
            let dimensions = names.into_iter().map(|name| self.dimension(name)).collect();
            return self.add(ExprKind::Dimensions(dimensions), span);
        }
        let members = self.expressions(members);
        self.add(ExprKind::Apply(Primitive::Set, members), span)
    }

    pub(super) fn in_context(&mut self, body: ExprId, context: ExprId, span: Span) -> ExprId {
        if let ExprKind::Literal(value) = &self.program[context].kind
            && !matches!(value, dmf_core::Value::Eod | dmf_core::Value::Record(_))
        {
            let title = format!("`@` needs a context, and this is {}", value.kind());
            let hint = "to look at tag 3 of dimension `d`, write `x @.d 3` or `x @ [d: 3]`";
            self.diagnostics.push(Diagnostic::at(self.program[context].span, title).hint(hint));
        }
        self.add(ExprKind::In { body, context }, span)
    }
}
