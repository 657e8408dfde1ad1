//! Context literals and declared tag sets. Their words, such as `to`, are not reserved.

use super::operators::Precedence;
use super::{Parsed, Parser};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{DeclaredTags, Name, NodeId, NodeKind, Pair, TagSet};
use crate::syntax::{TokenKind, text};

/// Words that may come before a tag set. They are ignored, since its body says the same.
const TAG_SET_ADJECTIVES: [&str; 6] =
    ["ordered", "unordered", "finite", "infinite", "periodic", "nonperiodic"];

impl<'a> Parser<'a, '_> {
    /// `[:]` or `[d: 1, e: 2 to 3]`.
    pub(super) fn context(&mut self) -> Parsed<NodeKind<'a>> {
        if self.sees(&[TokenKind::OpenBracket, TokenKind::Colon, TokenKind::CloseBracket]) {
            self.position += 3;
            return Ok(NodeKind::Context(Vec::new()));
        }
        let pairs = self.list(|parser| {
            let dimension = parser.name("a dimension's name")?;
            parser.expect(TokenKind::Colon, "`:`")?;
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
            let title = format!("ambiguous: does {before} have the tags of {dimension}?");
            let hint = "give each of them its own `dimension` declaration";
            self.diagnostics.push(Diagnostic::at(before.span, title).hint(hint));
        }
        while TAG_SET_ADJECTIVES.iter().any(|quality| self.accept_word(quality)) {}
        let opener = self.peek(0);
        self.expect(TokenKind::OpenBrace, "`{` and the tags")?;
        let tags = self.tags()?;
        self.close(opener, TokenKind::CloseBrace, "`}`")?;
        self.has_tag_sets = true;
        let span = self.since(opener.span);
        Ok(TagSet { dimension, tags, text: text(self.source, span), span })
    }

    fn tags(&mut self) -> Parsed<DeclaredTags> {
        if self.kind() == TokenKind::Less {
            let tags = self.list(Self::member)?;
            let times = self.accept(TokenKind::Colon).then(|| self.member());
            return Ok(DeclaredTags::Repeated(tags, times.transpose()?));
        }
        let from = self.bound()?;
        if self.accept_word("to") {
            let to = self.bound()?;
            let step = self.accept_word("step").then(|| self.member());
            return Ok(DeclaredTags::Range { from, to, step: step.transpose()? });
        }
        let Some(first) = from else { return self.fail(self.unexpected("`to`")) };
        let mut tags = vec![first];
        while self.accept(TokenKind::Comma) && self.kind() != TokenKind::CloseBrace {
            tags.push(self.member()?);
        }
        Ok(DeclaredTags::Listed(tags))
    }

    /// A member, or nothing for `INF-` and `INF+`.
    fn bound(&mut self) -> Parsed<Option<NodeId>> {
        if matches!(self.peek(1).kind, TokenKind::Plus | TokenKind::Minus)
            && self.accept_word("INF")
        {
            self.advance();
            return Ok(None);
        }
        self.member().map(Some)
    }

    /// A keyword is a bare name here, as in `{first, second}`.
    fn member(&mut self) -> Parsed<NodeId> {
        let token = self.peek(0);
        let text = token.text(self.source);
        if TokenKind::keyword(text)
            .is_some_and(|kind| !matches!(kind, TokenKind::True | TokenKind::False))
        {
            self.advance();
            return Ok(self.node(NodeKind::Name(Name { text, span: token.span }), token.span));
        }
        self.nested(|parser| parser.operators(Precedence::Sum))
    }

    fn accept_word(&mut self, word: &str) -> bool {
        self.peek(0).text(self.source) == word && self.accept(TokenKind::Name)
    }
}
