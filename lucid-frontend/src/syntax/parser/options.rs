//! The options of a prototype, such as `[retries: 3, timeout: "30s"]`.

use dmf_core::Value;
use dmf_core::options::{CallOptions, OptionError};
use dmf_core::value::Span;

use super::{Parsed, Parser};
use crate::diagnostic::Diagnostic;
use crate::literal;
use crate::spelling::did_you_mean;
use crate::syntax::TokenKind;

impl Parser<'_, '_> {
    /// Parses a list of options, if one comes next.
    pub(super) fn options(&mut self) -> Parsed<Option<(CallOptions, Span)>> {
        if self.kind() != TokenKind::OpenBracket {
            return Ok(None);
        }
        let (start, mut options, mut seen) =
            (self.peek(0).span, CallOptions::default(), Vec::new());
        self.list(|parser| {
            let name = parser.name("an option, such as `retries: 3`")?;
            if seen.contains(&name.text) {
                return parser.fail(Diagnostic::at(name.span, format!("{name} is given twice")));
            }
            seen.push(name.text);
            parser.expect(TokenKind::Colon, "`:` and the option's value")?;
            let (value, span) = parser.option_value()?;
            options.set(name.text, &value).or_else(|error| {
                parser.fail(match error {
                    OptionError::Invalid { .. } => Diagnostic::at(span, error.to_string()),
                    OptionError::Unknown(_) => {
                        let all = || format!("the options are {}", CallOptions::NAMES.join(", "));
                        let hint = did_you_mean(name.text, CallOptions::NAMES).unwrap_or_else(all);
                        Diagnostic::at(name.span, error.to_string()).hint(hint)
                    }
                })
            })
        })?;
        Ok(Some((options, self.since(start))))
    }

    /// Reads the text up to the end of the option as a literal. Other text becomes `eod`, which
    /// no option takes.
    fn option_value(&mut self) -> Parsed<(Value, Span)> {
        let (start, first, mut depth) = (self.peek(0).span, self.position, 0);
        loop {
            match self.kind() {
                TokenKind::Semicolon | TokenKind::EndOfText => break,
                TokenKind::Comma | TokenKind::CloseBracket if depth == 0 => break,
                TokenKind::OpenBracket => depth += 1,
                TokenKind::CloseBracket => depth -= 1,
                _ => {}
            }
            self.advance();
        }
        if self.position == first {
            return self.fail(self.unexpected("the option's value"));
        }
        let span = self.since(start);
        let text = &self.source[span.start as usize..span.end as usize];
        let is_other_text = |value: &Value| matches!(value, Value::Str(read) if **read == *text);
        Ok((Some(literal(text)).filter(|it| !is_other_text(it)).unwrap_or(Value::Eod), span))
    }
}
