//! The names that a segment in another language defines.

use dmf_core::Language;

use crate::arity::Arity;
use crate::syntax::ast::Name;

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
    /// `name = …` makes no procedure, but may replace one with something that takes other
    /// arguments.
    Assignment,
    /// An imported name is a procedure only if a prototype names it.
    Import,
}
