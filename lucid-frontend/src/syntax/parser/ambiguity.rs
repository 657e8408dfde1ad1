//! Refuses the two shapes in which the low precedence of `@.d` would mislead a reader.

use dmf_core::value::Span;

use super::Parser;
use crate::core::Primitive::{Add, Divide, Multiply, Negate, Remainder, Subtract};
use crate::diagnostic::Diagnostic;
use crate::spelling::excerpt;
use crate::syntax::ast::{Infix, NodeId, NodeKind, Operation, Prefix, unbracketed};
use crate::syntax::{cover, text};

impl<'a> Parser<'a, '_> {
    /// Checks `first @.d tag @.e tag …`.
    pub(super) fn refuse_ambiguity(&mut self, first: NodeId, operations: &[Operation<'a, Infix>]) {
        let refusal = self.sum_on_the_left(first, &operations[0]).or_else(|| {
            operations.windows(2).find_map(|pair| self.sum_between(first, &pair[0], &pair[1]))
        });
        if let Some(diagnostic) = refusal {
            self.diagnostics.push(diagnostic);
        }
    }

    /// `a + b @.d t`
    fn sum_on_the_left(&self, left: NodeId, at: &Operation<'a, Infix>) -> Option<Diagnostic> {
        let terms = self.terms(left);
        let (&last, others) = terms.split_last()?;
        if others.iter().all(|&term| self.is_literal(term)) {
            return None;
        }
        let (whole, last) = (self.nodes[left].span, self.nodes[last].span);
        let (head, tail) = (self.quote(whole.start, last.start), self.quote(last.start, last.end));
        let at_operation = self.quote(at.span.start, self.nodes[at.operand].span.end);
        Some(self.refusal(
            at,
            whole,
            [format!("({head} {tail}) {at_operation}"), format!("{head} ({tail} {at_operation})")],
        ))
    }

    /// `a @.d t + b @.d u`
    fn sum_between(
        &self,
        first: NodeId,
        at: &Operation<'a, Infix>,
        next: &Operation<'a, Infix>,
    ) -> Option<Diagnostic> {
        let operator = self.arithmetic(at.operand)?.1.last()?.span;
        let last = self.nodes[*self.terms(at.operand).last()?].span;
        let (start, tag) = (self.nodes[first].span.start, self.nodes[at.operand].span);
        let at_operation = self.quote(next.span.start, self.nodes[next.operand].span.end);
        let one_tag = format!(
            "{} ({}) {at_operation}",
            self.quote(start, at.span.end),
            self.quote(tag.start, tag.end)
        );
        let two_operands = format!(
            "({}) {} ({} {at_operation})",
            self.quote(start, operator.start),
            self.quote(operator.start, last.start),
            self.quote(last.start, last.end),
        );
        Some(self.refusal(next, tag, [one_tag, two_operands]))
    }

    fn refusal(
        &self,
        at: &Operation<'a, Infix>,
        left: Span,
        [one, other]: [String; 2],
    ) -> Diagnostic {
        let operator = excerpt(text(self.source, at.span));
        Diagnostic::new(format!("ambiguous: how much does `{operator}` apply to?"))
            .label(cover(left, at.span), "this needs brackets")
            .hint(format!("write `{one}`\n   or `{other}`"))
    }

    fn quote(&self, start: u32, end: u32) -> String {
        excerpt(text(self.source, Span { start, end }))
    }

    /// The parts of an unbracketed sum or product.
    fn arithmetic(&self, node: NodeId) -> Option<(NodeId, &[Operation<'a, Infix>])> {
        let NodeKind::Chain(first, operations) = &self.nodes[node].kind else { return None };
        matches!(
            operations[0].operator,
            Infix::Pointwise(Add | Subtract | Multiply | Divide | Remainder)
        )
        .then_some((*first, operations))
    }

    /// The operands of a sum and of the products in it, or else the node alone.
    fn terms(&self, node: NodeId) -> Vec<NodeId> {
        let Some((first, operations)) = self.arithmetic(node) else { return vec![node] };
        let operands =
            std::iter::once(first).chain(operations.iter().map(|operation| operation.operand));
        operands.flat_map(|operand| self.terms(operand)).collect()
    }

    fn is_literal(&self, node: NodeId) -> bool {
        let unsigned = match unbracketed(&self.nodes, node).kind {
            NodeKind::Prefix(Operation {
                operator: Prefix::Plus | Prefix::Pointwise(Negate),
                operand,
                ..
            }) => operand,
            _ => node,
        };
        matches!(unbracketed(&self.nodes, unsigned).kind, NodeKind::Literal(_) | NodeKind::Invalid)
    }
}
