//! The forms that only pLucid has.

use super::{Parsed, Parser};
use crate::Dialect;
use crate::diagnostic::Diagnostic;
use crate::syntax::Kind;
use crate::syntax::ast::{Clause, Definition, Name, NodeKind};

impl<'a> Parser<'a, '_> {
    /// `name is current body;`
    pub(super) fn current(&mut self, clause: &mut Clause<'a>) -> Parsed<()> {
        let name = self.name("a name")?;
        self.advance();
        self.expect(Kind::Current, "`current`")?;
        clause.currents.push(Definition { name, parameters: None, body: self.expression()? });
        self.terminator("an operator or `;`")
    }

    /// `case subject of … end` or `cond … end`. Recovery could not tell its `end` from a clause's,
    /// so a fault in it is the last one reported.
    pub(super) fn choice(&mut self) -> Parsed<NodeKind<'a>> {
        let keyword = self.advance();
        let parsed = self.nested(|parser| {
            let mut subject = None;
            if keyword.kind == Kind::Case {
                subject = Some(parser.expression()?);
                parser.close(keyword, Kind::Of, "`of`")?;
            }
            let mut branches = Vec::new();
            while !matches!(parser.kind(), Kind::Default | Kind::End) {
                let test = parser.expression()?;
                parser.expect(Kind::Colon, "`:`")?;
                branches.push((test, parser.expression()?));
                parser.expect(Kind::Semicolon, "an operator or `;`")?;
            }
            parser.close(keyword, Kind::Default, "`default`")?;
            parser.expect(Kind::Colon, "`:`")?;
            let otherwise = parser.expression()?;
            parser.accept(Kind::Semicolon);
            parser.close(keyword, Kind::End, "`end`")?;
            Ok(match subject {
                Some(subject) => NodeKind::Case(subject, branches, otherwise),
                None => NodeKind::If(branches, otherwise),
            })
        });
        parsed.map_err(|_| super::Stop::Everything)
    }

    /// Refuses the words by which the original interpreter reached its operating system.
    pub(super) fn refuse_unix(&mut self, name: Name<'a>) -> Parsed<()> {
        let hint = match name.text {
            _ if self.dialect != Dialect::PLucid => return Ok(()),
            "filter" => "to run other code, write an `.ipl` program and call a procedure",
            "arg" => "use a name, and give its value with `--set NAME=VALUE`",
            _ => return Ok(()),
        };
        self.abandon(Diagnostic::at(name.span, format!("{name} is not supported")).hint(hint))
    }
}
