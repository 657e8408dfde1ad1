//! Whole programs, `where` clauses and definitions, and recovery from faults in them.

use rustc_hash::FxHashSet;

use super::operators::Level;
use super::{Parsed, Parser, Stop};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Clause, Definition, Name, NodeId, NodeKind, Parameters};
use crate::syntax::{Kind, Token};

/// The position of each `where` whose `end`, or that of the clauses chained to it, precedes `fi`.
pub(super) fn before_fi(tokens: &[Token]) -> FxHashSet<usize> {
    let mut found = FxHashSet::default();
    let mut ends = Vec::new();
    for (position, token) in tokens.iter().enumerate().rev() {
        if token.kind == Kind::End {
            ends.push(position);
        } else if token.kind == Kind::Where
            && let Some(end) = ends.pop()
            && (found.contains(&(end + 1))
                || tokens.get(end + 1).is_some_and(|next| next.kind == Kind::Fi))
        {
            found.insert(position);
        }
    }
    found
}

impl<'a> Parser<'a, '_> {
    pub(super) fn program(&mut self) -> Parsed<NodeId> {
        let example = "a program is one expression, such as `x + 1 where x = 2; end`";
        if self.tokens.is_empty() {
            return self.abandon(Diagnostic::new("the program has no Lucid expression").hint(
                format!(
                    "{example}; after another segment it needs a line that holds only `#LUCID`"
                ),
            ));
        }
        if self.sees_declaration() {
            let title = "a definition must be inside a `where`";
            return self.abandon(Diagnostic::at(self.peek(0).span, title).hint(example));
        }
        let subject = match self.subject() {
            Ok(subject) => subject,
            Err(Stop::Everything) => return Err(Stop::Everything),
            Err(Stop::Definition) => {
                // The first `where` may be inside the subject, and lack the names around it.
                self.intact = false;
                while self.kind() != Kind::Where {
                    if self.advance().kind == Kind::EndOfText {
                        return Err(Stop::Everything);
                    }
                }
                let invalid = self.node(NodeKind::Invalid, self.peek(0).span);
                return self.clauses(invalid);
            }
        };
        let root = self.clauses(subject)?;
        self.accept(Kind::Semicolon);
        self.expect(Kind::EndOfText, "the end of the program")?;
        Ok(root)
    }

    fn subject(&mut self) -> Parsed<NodeId> {
        let subject = self.operators(Level::LOOSEST)?;
        if !matches!(self.kind(), Kind::Where | Kind::Semicolon | Kind::EndOfText) {
            return self.fail(self.unexpected("an operator or `where`"));
        }
        Ok(subject)
    }

    pub(super) fn expression(&mut self) -> Parsed<NodeId> {
        let subject = self.operators(Level::LOOSEST)?;
        self.clauses(subject)
    }

    /// The subject with any `where` clauses that follow it.
    pub(super) fn clauses(&mut self, subject: NodeId) -> Parsed<NodeId> {
        if self.sees(&[Kind::Semicolon, Kind::Where]) {
            self.advance();
        }
        let keyword = self.peek(0);
        if !self.accept(Kind::Where) {
            return Ok(subject);
        }
        self.nested(|parser| {
            let clause = Box::new(parser.clause(keyword)?);
            let node = parser.node(NodeKind::Where(subject, clause), parser.nodes[subject].span);
            parser.clauses(node)
        })
    }

    fn clause(&mut self, keyword: Token) -> Parsed<Clause<'a>> {
        let mut clause = Clause::default();
        let mut recovering = false;
        while !self.accept(Kind::End) {
            if self.kind() == Kind::EndOfText {
                return self.fail(
                    Diagnostic::new("missing `end`")
                        .label(self.peek(0).span, "the text ends here")
                        .label(keyword.span, "this `where` is still open")
                        .hint("every `where`, also an inner one, needs its own `end`"),
                );
            }
            let parsed = if recovering && !self.sees_declaration() {
                // More of the definition that failed, after a `;` that did not end it.
                self.intact = false;
                Err(Stop::Definition)
            } else {
                self.item(&mut clause)
            };
            recovering = parsed.is_err();
            match parsed {
                Ok(()) => {}
                Err(Stop::Definition) => self.skip_definition(),
                Err(Stop::Everything) => return Err(Stop::Everything),
            }
        }
        Ok(clause)
    }

    /// One declaration or definition.
    pub(super) fn item(&mut self, clause: &mut Clause<'a>) -> Parsed<()> {
        if self.accept(Kind::Dimension) {
            self.declaration(clause).inspect_err(|_| self.intact = false)
        } else if self.sees(&[Kind::Name, Kind::Is]) {
            self.current(clause).inspect_err(|_| self.intact = false)
        } else {
            self.definition(clause)
        }
    }

    fn declaration(&mut self, clause: &mut Clause<'a>) -> Parsed<()> {
        let mut bare = None;
        loop {
            let name = self.name("a dimension's name")?;
            clause.dimensions.push(name);
            if self.accept(Kind::Colon) {
                clause.tag_sets.push(self.tag_set(name, bare.take())?);
            } else {
                bare = Some(name);
            }
            if !self.accept(Kind::Comma) {
                return self.terminator("`,` or `;`");
            }
        }
    }

    fn definition(&mut self, clause: &mut Clause<'a>) -> Parsed<()> {
        let (name, parameters) = self.head().inspect_err(|_| self.intact = false)?;
        let parsed = self.expression();
        let body = match parsed {
            Ok(body) => body,
            Err(_) => self.node(NodeKind::Invalid, name.span),
        };
        clause.definitions.push(Definition { name, parameters, body });
        parsed?;
        // The body may have been cut short of a `where` that defines its names.
        self.terminator("an operator or `;`").inspect_err(|_| self.intact = false)
    }

    /// A definition up to and with its `=`.
    fn head(&mut self) -> Parsed<(Name<'a>, Option<Parameters<'a>>)> {
        let name = self.name("a name to define, or `end`")?;
        let mut parameters = None;
        if matches!(self.kind(), Kind::Dot | Kind::OpenBracket | Kind::OpenParen) {
            let dimensions = self.dimension_list()?;
            if self.kind() != Kind::OpenParen {
                return self.fail(self.unexpected("`(`"));
            }
            let streams = self.list(|parser| parser.name("a parameter's name"))?;
            parameters = Some(Parameters { dimensions, streams });
        }
        self.expect(Kind::Equal, "`=`")?;
        Ok((name, parameters))
    }

    pub(super) fn terminator(&mut self, wanted: &str) -> Parsed<()> {
        if self.sees_declaration() || self.kind() == Kind::End {
            self.diagnostics.push(self.missing_semicolon());
        } else if self.kind() != Kind::EndOfText {
            self.expect(Kind::Semicolon, wanted)?;
        }
        Ok(())
    }

    /// Whether the start of anything that a `where` holds comes next.
    pub(super) fn sees_declaration(&self) -> bool {
        self.kind() == Kind::Dimension
            || self.sees(&[Kind::Name, Kind::Is])
            || self.sees_definition()
    }

    /// Whether the head of a definition comes next.
    fn sees_definition(&self) -> bool {
        let equal = match self.arguments_ahead(1) {
            Some(open) => self.after_names(open, Kind::CloseParen),
            None => Some(1),
        };
        self.kind() == Kind::Name && equal.is_some_and(|ahead| self.peek(ahead).kind == Kind::Equal)
    }

    /// Moves past the `;` that ends this definition, or up to the `end` of its clause.
    fn skip_definition(&mut self) {
        let mut open_clauses = 0_usize;
        loop {
            match self.kind() {
                Kind::EndOfText => return,
                Kind::End if open_clauses == 0 => return,
                Kind::Semicolon if open_clauses == 0 && self.peek(1).kind != Kind::Where => {
                    self.advance();
                    return;
                }
                Kind::End => open_clauses -= 1,
                Kind::Where | Kind::Case | Kind::Cond => open_clauses += 1,
                Kind::Equal if open_clauses == 0 => self.intact = false,
                _ => {}
            }
            self.advance();
        }
    }
}
