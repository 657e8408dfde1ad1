//! Decides whether text typed at a prompt is an expression, some definitions, or unfinished.

use crate::diagnostic::DiagnosticList;
use crate::segments::split;
use crate::syntax::ast::{Clause, Nodes};
use crate::syntax::{Fragment, Parser, cover, text};
use crate::{Diagnostic, Dialect};

/// What a text is, going by its syntax alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PromptEntry {
    /// Only space and comments.
    Empty,
    /// More lines could complete it.
    Incomplete,
    /// What may stand in a `where`. The last `;` may be missing.
    Declarations(Vec<Declaration>),
    /// A whole program.
    Expression,
    /// None of these.
    Invalid(Vec<Diagnostic>),
}

/// One definition, or one dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// What it defines or declares.
    pub name: String,
    /// Dimensions have names of their own, so one never replaces a definition.
    pub is_dimension: bool,
    /// Source for it alone, with its `;`.
    pub text: String,
}

/// Says what a text is. It resolves no names.
pub fn classify(source: &str, dialect: Dialect) -> PromptEntry {
    let tokens = match split(source, dialect) {
        Ok(parts) if parts.lucid.is_empty() && parts.foreign.is_empty() => {
            return PromptEntry::Empty;
        }
        Ok(parts) => parts.lucid,
        Err(refusal) => return PromptEntry::Invalid(vec![refusal]),
    };
    let mut diagnostics = DiagnosticList::default();
    match Parser::new(source, &tokens, dialect, &mut diagnostics).fragment() {
        Fragment::CutShort => PromptEntry::Incomplete,
        _ if !diagnostics.is_empty() => PromptEntry::Invalid(diagnostics.into_sorted()),
        Fragment::Clause(clause, nodes) => {
            PromptEntry::Declarations(declarations(source, &clause, &nodes))
        }
        Fragment::Other => PromptEntry::Expression,
    }
}

pub(crate) fn declarations(
    source: &str,
    clause: &Clause<'_>,
    nodes: &Nodes<'_>,
) -> Vec<Declaration> {
    let dimensions = clause.dimensions.iter().map(|name| {
        let tags = clause.tag_sets.iter().find(|tags| tags.dimension.span == name.span);
        let span = tags.map_or(name.span, |tags| cover(name.span, tags.span));
        (name, true, format!("dimension {};", text(source, span)))
    });
    let definitions = clause.currents.iter().chain(&clause.definitions).map(|definition| {
        let span = cover(definition.name.span, nodes[definition.body].span);
        (&definition.name, false, format!("{};", text(source, span)))
    });
    let all = dimensions.chain(definitions);
    all.map(|(name, is_dimension, text)| Declaration { name: name.text.into(), is_dimension, text })
        .collect()
}
