//! `#funcdecl` segments: `immutable double train(double);` or `immutable score, load;`.

use super::{Parsed, Parser, Stop};
use crate::syntax::Kind;
use crate::syntax::ast::{Name, Prototype};

impl<'a> Parser<'a, '_> {
    pub(super) fn prototypes(&mut self) -> Parsed<Vec<Prototype<'a>>> {
        let mut prototypes = Vec::new();
        while self.kind() != Kind::EndOfText {
            match self.prototype(&mut prototypes) {
                Ok(()) => {}
                Err(Stop::Everything) => return Err(Stop::Everything),
                Err(Stop::Definition) => {
                    while !matches!(self.advance().kind, Kind::Semicolon | Kind::EndOfText) {}
                }
            }
        }
        Ok(prototypes)
    }

    fn prototype(&mut self, prototypes: &mut Vec<Prototype<'a>>) -> Parsed<()> {
        let immutable = self.peek(0).text(self.source) == "immutable";
        if immutable {
            self.advance();
        }
        let start = self.position;
        let mut name = self.typed_name()?;
        if self.kind() == Kind::OpenParen {
            let parameters = match self.list(Self::typed_name)?.as_slice() {
                [only] if only.text == "void" => 0,
                parameters => parameters.len(),
            };
            prototypes.push(Prototype { name, immutable, parameters: Some(parameters) });
        } else if self.position > start + 1 {
            let hint = "write `immutable double f(double);`, or only names: `immutable f, g;`";
            return self.fail(self.unexpected("`(`").hint(hint));
        } else {
            loop {
                prototypes.push(Prototype { name, immutable, parameters: None });
                if !self.accept(Kind::Comma) {
                    break;
                }
                name = self.name("a procedure's name")?;
            }
        }
        match self.kind() {
            Kind::Colon => self.unsupported("procedures in other files"),
            Kind::Name | Kind::EndOfText => {
                self.diagnostics.push(self.missing_semicolon());
                Ok(())
            }
            _ => self.expect(Kind::Semicolon, "`;`"),
        }
    }

    /// The last word of something like `unsigned long[] sizes`. Python takes any value, so the
    /// types are not kept.
    fn typed_name(&mut self) -> Parsed<Name<'a>> {
        let mut name = self.name("a type or a procedure's name")?;
        loop {
            match self.kind() {
                Kind::Name if self.peek(0).text(self.source) == "immutable" => return Ok(name),
                Kind::Name => name = self.name("a name")?,
                Kind::OpenBracket | Kind::CloseBracket | Kind::Star | Kind::Dot => {
                    self.advance();
                }
                _ => return Ok(name),
            }
        }
    }
}
