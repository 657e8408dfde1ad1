//! Splits a hybrid program at its tag lines.
//!
//! Each language's own scanner finds where its segment ends, so that a tag inside one of its
//! strings or comments starts nothing.

mod braces;
mod python;
mod shell;
pub(crate) mod tag;

use dmf_core::Language;
use rustc_hash::FxHashMap;

use crate::arity::Arity;
use crate::core::Segment;
use crate::parameters::Parameters;
use crate::syntax::ast::Name;
use crate::syntax::{self, Token};
use tag::Tag;

/// A source, sorted by language.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    /// The tokens of all Lucid segments.
    pub lucid: Vec<Token>,
    /// The tokens of all `#funcdecl` segments.
    pub prototypes: Vec<Token>,
    /// The tokens of all `#typedecl` segments.
    pub types: Vec<Token>,
    pub foreign: Vec<Segment>,
    /// In source order.
    pub exports: Vec<Export<'a>>,
    /// Those of Python's functions, by the offset of the function's name, where they are certain.
    pub parameters: FxHashMap<u32, Parameters>,
}

/// A name that a foreign segment binds at its top level.
#[derive(Clone, Copy)]
pub(crate) struct Export<'a> {
    pub name: Name<'a>,
    pub language: Language,
    pub kind: ExportKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExportKind {
    Function(Arity),
    Class,
    /// It makes no procedure, but may replace one with something that takes other arguments.
    Assignment,
    /// It is a procedure only if a prototype names it.
    Import,
}

pub(crate) fn split(source: &str) -> Parts<'_> {
    let mut parts = Parts::default();
    let mut next = syntax::lex(source, 0, &mut parts.lucid);
    let (mut counted, mut first_line) = (0, 1);
    while let Some(line) = next {
        let start = line.end;
        next = match line.tag {
            Tag::Lucid => syntax::lex(source, start, &mut parts.lucid),
            Tag::Prototypes => syntax::lex(source, start, &mut parts.prototypes),
            Tag::Types => syntax::lex(source, start, &mut parts.types),
            Tag::Foreign(language) => {
                let exports = &mut parts.exports;
                let next = match language {
                    Language::Python => python::scan(source, start, exports, &mut parts.parameters),
                    Language::Shell => shell::scan(source, start, exports),
                    Language::Java | Language::C | Language::Cpp => {
                        braces::scan(source, start, language, exports)
                    }
                };
                let end = next.as_ref().map_or(source.len(), |line| line.start);
                first_line += source[counted..start].matches('\n').count() as u32;
                counted = start;
                parts.foreign.push(Segment {
                    language,
                    first_line,
                    text: source[start..end].into(),
                });
                next
            }
        };
    }
    parts
}
