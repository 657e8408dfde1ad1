//! Matches the arguments of a call to parameters. Only Python is told of keywords: for any other
//! function they decide the order of the arguments.

use dmf_core::Language;

use crate::arity::{Arity, counted};
use crate::diagnostic::Diagnostic;
use crate::parameters::Parameters;
use crate::procedures::Callable;
use crate::spelling::excerpt;
use crate::syntax::ast::{Call, Name, NodeId};

/// The arguments of a call, as they were written.
#[derive(Clone, Copy)]
pub(super) struct CallArguments<'a> {
    pub all: &'a [NodeId],
    /// The names of the last ones.
    pub keywords: &'a [Name<'a>],
}

impl<'a> CallArguments<'a> {
    pub fn of(call: &'a Call<'a>) -> Self {
        Self { all: &call.arguments, keywords: &call.keywords }
    }

    /// In the order of the parameters, for a function that takes no keywords when it runs.
    pub fn in_order(
        self,
        name: Name<'_>,
        parameters: &Parameters,
    ) -> Result<Vec<NodeId>, Diagnostic> {
        self.check(name, parameters)?;
        Ok(self.sorted_by(|keyword| parameters.position_of(keyword)))
    }

    /// The arguments and their keywords, sorted by keyword so that calls which differ only in that
    /// order make the same demand.
    pub fn with_keywords(self) -> (Vec<NodeId>, Vec<String>) {
        let mut keywords: Vec<String> = self.keywords.iter().map(|it| it.text.into()).collect();
        keywords.sort();
        (self.sorted_by(|keyword| keyword), keywords)
    }

    /// The arguments of a procedure call, and the keywords that are sent with them.
    pub fn for_procedure(
        self,
        name: Name<'_>,
        callable: &Callable,
    ) -> Result<(Vec<NodeId>, Vec<String>), Diagnostic> {
        match callable.parameters.as_deref() {
            Some(parameters) if callable.is_typed => Ok((self.in_order(name, parameters)?, vec![])),
            Some(parameters) => self.check(name, parameters).map(|()| self.with_keywords()),
            None if callable.language() == Some(Language::Python) => Ok(self.with_keywords()),
            None => self.check_positional(name, callable.arity).map(|()| self.with_keywords()),
        }
    }

    /// Checks a call of something whose parameters have no names.
    pub fn check_positional(self, name: Name<'_>, arity: Arity) -> Result<(), Diagnostic> {
        self.refuse_keywords(name)?;
        let given = self.all.len();
        if arity.allows(given) {
            return Ok(());
        }
        Err(Diagnostic::at(name.span, format!("{name} takes {arity}, but the call has {given}")))
    }

    pub fn refuse_keywords(self, name: Name<'_>) -> Result<(), Diagnostic> {
        let Some(keyword) = self.keywords.first() else { return Ok(()) };
        Err(Diagnostic::at(keyword.span, format!("{name} takes no keyword arguments")).hint(
            "keywords are for Lucid functions, Python, and prototypes that name their parameters; to compare, write `==`",
        ))
    }

    fn check(self, name: Name<'_>, parameters: &Parameters) -> Result<(), Diagnostic> {
        if self.keywords.is_empty() {
            self.check_positional(name, parameters.arity())?;
        }
        parameters.check(name, self.all.len() - self.keywords.len(), self.keywords)
    }

    fn sorted_by<Key: Ord>(self, key: impl Fn(&'a str) -> Key) -> Vec<NodeId> {
        let (unnamed, named) = self.all.split_at(self.all.len() - self.keywords.len());
        let mut named: Vec<_> = self.keywords.iter().zip(named).collect();
        named.sort_by_cached_key(|(keyword, _)| key(keyword.text));
        unnamed.iter().chain(named.into_iter().map(|(_, argument)| argument)).copied().collect()
    }
}

pub(super) fn check_arguments(call: &Call<'_>, arity: Arity) -> Result<(), Diagnostic> {
    CallArguments::of(call).check_positional(call.name, arity)
}

pub(super) fn check_dimensions(call: &Call<'_>, count: usize) -> Result<(), Diagnostic> {
    let (name, given) = (call.name, call.dimensions.len());
    if given == count {
        return Ok(());
    }
    let title = format!("{name} takes {}, but the call has {given}", counted(count, "dimension"));
    let list = ["", ".d"].get(count).unwrap_or(&"[d, e]");
    Err(Diagnostic::at(name.span, title)
        .hint(format!("a call looks like `{}{list}(…)`", excerpt(name.text))))
}
