//! Context literals and declared tag sets. Their words, such as `to`, are not reserved.

use super::operators::Level;
use super::{Parsed, Parser};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Name, NodeId, NodeKind, Pair, TagSet, Tags};
use crate::syntax::{Kind, text};

/// These describe a tag set, whose body says the same.
const QUALITIES: [&str; 6] =
    ["ordered", "unordered", "finite", "infinite", "periodic", "nonperiodic"];

impl<'a> Parser<'a, '_> {
    /// `[:]` or `[d: 1, e: 2 to 3]`.
    pub(super) fn context(&mut self) -> Parsed<NodeKind<'a>> {
        if self.sees(&[Kind::OpenBracket, Kind::Colon, Kind::CloseBracket]) {
            self.position += 3;
            return Ok(NodeKind::Context(Vec::new()));
        }
        let pairs = self.list(|parser| {
            let dimension = parser.name("a dimension's name")?;
            parser.expect(Kind::Colon, "`:`")?;
            let tag = parser.nested(Self::expression)?;
            let last = parser.accept_word("to").then(|| parser.nested(Self::expression));
            Ok(Pair { dimension, tag, last: last.transpose()? })
        });
        pairs.map(NodeKind::Context)
    }

    /// What follows the `:` after a dimension. `before` is a name just before it that has no tags.
    pub(super) fn tag_set(
        &mut self,
        dimension: Name<'a>,
        before: Option<Name<'a>>,
    ) -> Parsed<TagSet<'a>> {
        if let Some(before) = before {
            self.diagnostics.push(
                Diagnostic::at(
                    before.span,
                    format!("ambiguous: does {before} have the tags of {dimension}?"),
                )
                .hint("give each of them its own `dimension` declaration"),
            );
        }
        while QUALITIES.iter().any(|quality| self.accept_word(quality)) {}
        let opener = self.peek(0);
        self.expect(Kind::OpenBrace, "`{` and the tags")?;
        let tags = self.tags()?;
        self.close(opener, Kind::CloseBrace, "`}`")?;
        self.has_tag_sets = true;
        let span = self.since(opener.span);
        Ok(TagSet { dimension, tags, text: text(self.source, span), span })
    }

    fn tags(&mut self) -> Parsed<Tags> {
        if self.kind() == Kind::Less {
            let tags = self.list(Self::member)?;
            let times = self.accept(Kind::Colon).then(|| self.member());
            return Ok(Tags::Repeated(tags, times.transpose()?));
        }
        let from = self.bound()?;
        if self.accept_word("to") {
            let to = self.bound()?;
            let step = self.accept_word("step").then(|| self.member());
            return Ok(Tags::Range { from, to, step: step.transpose()? });
        }
        let Some(first) = from else { return self.fail(self.unexpected("`to`")) };
        let mut tags = vec![first];
        while self.accept(Kind::Comma) && self.kind() != Kind::CloseBrace {
            tags.push(self.member()?);
        }
        Ok(Tags::Listed(tags))
    }

    /// A member, or nothing for `INF-` and `INF+`.
    fn bound(&mut self) -> Parsed<Option<NodeId>> {
        if matches!(self.peek(1).kind, Kind::Plus | Kind::Minus) && self.accept_word("INF") {
            self.advance();
            return Ok(None);
        }
        self.member().map(Some)
    }

    /// A keyword is a bare name here, as in `{first, second}`.
    fn member(&mut self) -> Parsed<NodeId> {
        let token = self.peek(0);
        let text = token.text(self.source);
        if Kind::keyword(text).is_some_and(|kind| !matches!(kind, Kind::True | Kind::False)) {
            self.advance();
            return Ok(self.node(NodeKind::Name(Name { text, span: token.span }), token.span));
        }
        self.nested(|parser| parser.operators(Level::Sum))
    }

    fn accept_word(&mut self, word: &str) -> bool {
        self.peek(0).text(self.source) == word && self.accept(Kind::Name)
    }
}
