//! Prefix and infix operators, by precedence climbing.

use super::{Parsed, Parser};
use crate::Dialect;
use crate::core::Primitive;
use crate::diagnostic::Diagnostic;
use crate::spelling::{did_you_mean, excerpt};
use crate::syntax::ast::{Infix, Name, NodeId, NodeKind, Operation, Prefix};
use crate::syntax::{Kind, Token};

/// How tightly an operator binds, loosest first. Each dialect uses some of the levels.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    PLucidFilter,
    Fby,
    Filter,
    List,
    Or,
    And,
    Comparison,
    At,
    Sum,
    Product,
    Power,
    In,
    Calculus,
    Join,
    Operand,
}

impl Level {
    pub const LOOSEST: Self = Self::PLucidFilter;

    fn tighter(self) -> Self {
        match self {
            Self::PLucidFilter => Self::Fby,
            Self::Fby => Self::Filter,
            Self::Filter => Self::List,
            Self::List => Self::Or,
            Self::Or => Self::And,
            Self::And => Self::Comparison,
            Self::Comparison => Self::At,
            Self::At => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product => Self::Power,
            Self::Power => Self::In,
            Self::In => Self::Calculus,
            Self::Calculus => Self::Join,
            Self::Join | Self::Operand => Self::Operand,
        }
    }
}

fn infix(kind: Kind) -> Option<(Infix, Level)> {
    let pointwise = |primitive, level| (Infix::Pointwise(primitive), level);
    Some(match kind {
        Kind::Fby => (Infix::Fby, Level::Fby),
        Kind::Wvr => (Infix::Wvr, Level::Filter),
        Kind::Asa => (Infix::Asa, Level::Filter),
        Kind::Upon => (Infix::Upon, Level::Filter),
        Kind::Or => (Infix::Or, Level::Or),
        Kind::And => (Infix::And, Level::And),
        Kind::EqualEqual | Kind::Equal => pointwise(Primitive::Equal, Level::Comparison),
        Kind::NotEqual => pointwise(Primitive::NotEqual, Level::Comparison),
        Kind::Less => pointwise(Primitive::Less, Level::Comparison),
        Kind::LessEqual => pointwise(Primitive::LessOrEqual, Level::Comparison),
        Kind::Greater => pointwise(Primitive::Greater, Level::Comparison),
        Kind::GreaterEqual => pointwise(Primitive::GreaterOrEqual, Level::Comparison),
        Kind::At => (Infix::At, Level::At),
        Kind::Plus => pointwise(Primitive::Add, Level::Sum),
        Kind::Minus => pointwise(Primitive::Subtract, Level::Sum),
        Kind::Star => pointwise(Primitive::Multiply, Level::Product),
        Kind::Slash => pointwise(Primitive::Divide, Level::Product),
        Kind::Percent => pointwise(Primitive::Remainder, Level::Product),
        Kind::StarStar => pointwise(Primitive::Power, Level::Power),
        // Which one it is shows when it is taken.
        Kind::ContextOperator => pointwise(Primitive::Union, Level::Calculus),
        Kind::AtTime => (Infix::At, Level::PLucidFilter),
        Kind::Infix(Primitive::Power) => (Infix::Raise, Level::Power),
        Kind::Infix(list @ (Primitive::Cons | Primitive::Append)) => pointwise(list, Level::List),
        Kind::Infix(join @ Primitive::Concatenate) => pointwise(join, Level::Join),
        Kind::Infix(division) => pointwise(division, Level::Product),
        _ => return None,
    })
}

/// A prefix operator, and the loosest level that its operand takes in.
fn prefix(kind: Kind) -> Option<(Prefix, Level)> {
    Some(match kind {
        Kind::Not => (Prefix::Pointwise(Primitive::Not), Level::Comparison),
        Kind::Minus => (Prefix::Pointwise(Primitive::Negate), Level::Power),
        Kind::Plus => (Prefix::Plus, Level::Power),
        Kind::First => (Prefix::First, Level::Operand),
        Kind::Next => (Prefix::Next, Level::Operand),
        Kind::Prev => (Prefix::Prev, Level::Operand),
        Kind::Prefix(primitive) => (Prefix::Pointwise(primitive), Level::Operand),
        Kind::IsEod => (Prefix::Pointwise(Primitive::IsEod), Level::Operand),
        Kind::IsError => (Prefix::Pointwise(Primitive::IsError), Level::Operand),
        _ => return None,
    })
}

impl<'a> Parser<'a, '_> {
    /// An expression whose operators are all at least as tight as `loosest`.
    pub(super) fn operators(&mut self, loosest: Level) -> Parsed<NodeId> {
        let mut left = self.prefixed()?;
        while let Some((_, level)) = self.infix().filter(|(_, level)| *level >= loosest) {
            let mut links = Vec::new();
            while let Some((operator, _)) = self.infix().filter(|(_, next)| *next == level) {
                links.push(self.link(operator, level)?);
            }
            match (level, links.as_slice()) {
                (Level::At, _) => self.refuse_ambiguity(left, &links),
                (Level::Comparison, [_, second, ..]) => self.diagnostics.push(
                    Diagnostic::at(second.span, "comparisons cannot be chained")
                        .hint("join them with `and`, as in `a < b and b < c`"),
                ),
                _ => {}
            }
            left = self.node(NodeKind::Chain(left, links), self.nodes[left].span);
        }
        Ok(left)
    }

    /// The infix operator that comes next.
    fn infix(&self) -> Option<(Infix, Level)> {
        Some(match infix(self.kind())? {
            (filter, Level::Filter) if self.dialect == Dialect::PLucid => {
                (filter, Level::PLucidFilter)
            }
            (_, Level::At) if !self.dimension_at(1) => (Infix::In, Level::In),
            other => other,
        })
    }

    fn context_operator(&mut self, token: Token) -> Primitive {
        let text = token.text(self.source);
        let name = if text == "\\intersect" { "\\intersection" } else { text };
        let known = || Primitive::CALCULUS.iter().copied();
        known().find(|operator| operator.name() == name).unwrap_or_else(|| {
            let title = format!("unknown context operator `{}`", excerpt(text));
            let hint = did_you_mean(text, known().map(Primitive::name));
            self.diagnostics.push(Diagnostic::at(token.span, title).maybe_hint(hint));
            Primitive::Union
        })
    }

    fn link(&mut self, mut operator: Infix, level: Level) -> Parsed<Operation<'a, Infix>> {
        let token = self.advance();
        if token.kind == Kind::ContextOperator {
            operator = Infix::Pointwise(self.context_operator(token));
        } else if token.kind == Kind::Equal {
            let equal = if self.dialect == Dialect::PLucid { "eq" } else { "==" };
            self.diagnostics.push(
                Diagnostic::at(token.span, "`=` cannot be used inside an expression")
                    .hint(format!("write `{equal}` to compare")),
            );
        }
        let is_stream_operator = matches!(level, Level::Fby | Level::Filter | Level::At);
        let dimension = if is_stream_operator { self.operator_dimension()? } else { None };
        let span = self.since(token.span);
        Ok(Operation { operator, dimension, span, operand: self.operators(level.tighter())? })
    }

    fn prefixed(&mut self) -> Parsed<NodeId> {
        let Some((operator, level)) = prefix(self.kind()) else { return self.operand() };
        let start = self.advance().span;
        let dimension = if level == Level::Operand { self.operator_dimension()? } else { None };
        let span = self.since(start);
        let operand = self.nested(|parser| parser.operators(level))?;
        Ok(self.node(NodeKind::Prefix(Operation { operator, dimension, span, operand }), start))
    }

    /// The `.d` or `[d]` after an operator.
    fn operator_dimension(&mut self) -> Parsed<Option<Name<'a>>> {
        Ok(if self.dimension_at(0) { self.dimension_list()?.pop() } else { None })
    }

    /// Whether `.d` or `[d]` lies so far ahead. `[d]` is an array unless an operand follows it.
    fn dimension_at(&self, ahead: usize) -> bool {
        use Kind::*;
        let [opener, name, closer, after] = [0, 1, 2, 3].map(|more| self.peek(ahead + more).kind);
        let operand_follows = infix(after).is_none()
            && (prefix(after).is_some()
                || matches!(
                    after,
                    OpenParen | OpenBrace | Name | Number | String | Hash | If | True | False | Eod
                ));
        opener == Dot
            || ([opener, name, closer] == [OpenBracket, Name, CloseBracket] && operand_follows)
    }
}
