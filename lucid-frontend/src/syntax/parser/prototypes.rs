//! `#funcdecl` segments, such as `immutable double train(double) : "model.py" : fit;` or
//! `immutable score, load;`, and the names in `#typedecl` segments.

use dmf_core::value::Span;

use super::{Parsed, Parser, Unwind};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{External, Name, Prototype, TypeName, TypeSignature};
use crate::syntax::tag;
use crate::syntax::{TokenKind, is_name_part, string};

impl<'a> Parser<'a, '_> {
    pub fn prototypes(mut self) -> Option<Vec<Prototype<'a>>> {
        self.declarations(Self::prototype)
    }

    pub fn types(mut self) -> Option<Vec<Name<'a>>> {
        self.declarations(|parser, names| {
            names.push(parser.name("a class's name")?);
            if parser.accept(TokenKind::Comma) { Ok(()) } else { parser.end_of_declaration() }
        })
    }

    /// Parses a whole segment, unless an error ends the parse.
    fn declarations<T>(&mut self, one: fn(&mut Self, &mut Vec<T>) -> Parsed<()>) -> Option<Vec<T>> {
        let mut all = Vec::new();
        while self.kind() != TokenKind::EndOfText {
            match one(self, &mut all) {
                Ok(()) => {}
                Err(Unwind::Everything) => return None,
                Err(Unwind::Definition) => {
                    while !matches!(
                        self.advance().kind,
                        TokenKind::Semicolon | TokenKind::EndOfText
                    ) {}
                }
            }
        }
        Some(all)
    }

    fn prototype(&mut self, prototypes: &mut Vec<Prototype<'a>>) -> Parsed<()> {
        let immutable = self.peek(0).text(self.source) == "immutable";
        if immutable {
            self.advance();
        }
        let mut result = self.type_name(false)?;
        let mut names = Vec::from_iter(result.words.pop());
        let mut signature = None;
        if self.kind() == TokenKind::OpenParen {
            let mut parameters = self.list(|parser| parser.type_name(true))?;
            if matches!(&parameters[..], [only] if only.pointers == 0 && only.words[0].text == "void")
            {
                parameters.clear();
            }
            signature = Some(TypeSignature { result, parameters });
        } else if !result.words.is_empty() {
            let hint = "write `immutable double f(double);`, or only names: `immutable f, g;`";
            return self.fail(self.unexpected("`(`").hint(hint));
        } else {
            while self.accept(TokenKind::Comma) {
                names.push(self.name("a procedure's name")?);
            }
        }
        let before_file = self.options()?;
        let external = if self.accept(TokenKind::Colon) { Some(self.external()?) } else { None };
        let options = if before_file.is_some() { before_file } else { self.options()? };
        prototypes.extend(names.into_iter().map(|name| Prototype {
            name,
            immutable,
            signature: signature.clone(),
            external: external.clone(),
            options: options.clone(),
        }));
        self.end_of_declaration()
    }

    fn end_of_declaration(&mut self) -> Parsed<()> {
        if matches!(self.kind(), TokenKind::Name | TokenKind::EndOfText) {
            self.diagnostics.push(self.missing_semicolon());
            return Ok(());
        }
        self.expect(TokenKind::Semicolon, "`;`")
    }

    /// `#PYTHON "model.py" : fit`, of which only the path is needed.
    fn external(&mut self) -> Parsed<External<'a>> {
        let mut language = None;
        if self.accept(TokenKind::Hash) {
            let name = self.name("a language")?;
            language = tag::language(name.text);
            if language.is_none() {
                let hint = "write `#PYTHON`, `#JAVA`, `#C`, `#CPP` or `#SHELL`";
                return self.fail(
                    Diagnostic::at(name.span, format!("unknown language {name}")).hint(hint),
                );
            }
            self.accept(TokenKind::Colon);
        }
        let token = self.peek(0);
        self.expect(TokenKind::String, "a file's path, in quotes")?;
        let path = string::decode(token.text(self.source), token.span)
            .or_else(|error| self.fail(error))?;
        let target = if self.accept(TokenKind::Colon) {
            Some(self.word("a function's name")?)
        } else {
            None
        };
        Ok(External { language, path, span: token.span, target })
    }

    /// Something like `const std::string &text` or `List<Long>[]`, with any name that follows it.
    fn type_name(&mut self, is_parameter: bool) -> Parsed<TypeName<'a>> {
        let first = self.word("a type or a procedure's name")?;
        let mut name = TypeName { words: vec![first], pointers: 0, rank: 0, span: Span::default() };
        let mut generics = 0;
        loop {
            match self.peek(0).text(self.source) {
                "<" => generics += 1,
                ">" if generics > 0 => generics -= 1,
                ";" | "(" | ")" | "" | "immutable" => break,
                _ if generics > 0 => {}
                "*" => name.pointers += 1,
                "**" => name.pointers += 2,
                // Options begin here.
                "[" if !is_parameter && self.peek(1).kind != TokenKind::CloseBracket => break,
                "[" => name.rank = name.rank.saturating_add(1),
                "]" | "&" | "." => {}
                ":" if self.peek(1).kind == TokenKind::Colon => _ = self.advance(),
                word if word.starts_with(is_name_part) => {
                    name.words.push(self.word("a name")?);
                    continue;
                }
                _ => break,
            }
            self.advance();
        }
        Ok(TypeName { span: self.since(first.span), ..name })
    }

    /// A name, or one of Lucid's keywords, which other languages do not reserve.
    fn word(&mut self, wanted: &str) -> Parsed<Name<'a>> {
        let text = self.peek(0).text(self.source);
        if TokenKind::keyword(text).is_none() {
            return self.name(wanted);
        }
        Ok(Name { text, span: self.advance().span })
    }
}
