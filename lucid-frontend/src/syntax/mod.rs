//! Text to tokens for `.ipl`, and tokens to a tree for both dialects.

pub(crate) mod ast;
mod lexer;
mod number;
mod parser;
mod string;
mod token;

use dmf_core::value::Span;

pub(crate) use lexer::{is_name_part, is_space, lex, line_length, name_length, string_length};
pub(crate) use number::{MAX_DIGITS, is_octal};
pub(crate) use parser::{Fragment, parse_fragment, parse_program, parse_prototypes, parse_types};
pub(crate) use token::{Kind, Token};

/// The limit on a source's size keeps offsets within 32 bits.
pub(crate) fn span(start: usize, end: usize) -> Span {
    Span { start: start as u32, end: end as u32 }
}

/// The least span that covers both.
pub(crate) fn cover(one: Span, other: Span) -> Span {
    Span { start: one.start.min(other.start), end: one.end.max(other.end) }
}

pub(crate) fn text(source: &str, span: Span) -> &str {
    &source[span.start as usize..span.end as usize]
}
