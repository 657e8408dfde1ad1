//! The names that a segment in another language defines.

use std::rc::Rc;

use dmf_core::Language;

use crate::arity::Arity;
use crate::parameters::Parameters;
use crate::syntax::ast::Name;

/// A name that a foreign segment binds at its top level.
#[derive(Clone)]
pub(crate) struct Export<'a> {
    pub name: Name<'a>,
    pub language: Language,
    pub kind: ExportKind,
}

#[derive(Clone)]
pub(crate) enum ExportKind {
    /// Only Python tells its parameters, and only where they are certain.
    Function(Arity, Option<Rc<Parameters>>),
    Class,
    /// `name = …` makes no procedure, but may replace one with something that takes other
    /// arguments.
    Assignment,
    /// An imported name is a procedure only if a prototype names it.
    Import,
}
