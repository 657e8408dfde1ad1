//! The named parameters of a function, and whether a call's arguments fit them.

use crate::arity::Arity;
use crate::diagnostic::Diagnostic;
use crate::spelling::{did_you_mean, excerpt};
use crate::syntax::ast::Name;

#[derive(Clone)]
pub(crate) struct Parameter {
    /// Empty if no keyword can name it.
    pub name: String,
    pub required: bool,
}

/// A parameter list, as general as Python's.
#[derive(Clone, Default)]
pub(crate) struct Parameters {
    pub positional: Vec<Parameter>,
    pub keyword_only: Vec<Parameter>,
    /// Whether it has `*args`.
    pub more_positional: bool,
    /// Whether it has `**kwargs`.
    pub more_keywords: bool,
}

impl Parameters {
    /// One required parameter for each name.
    pub fn named<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let positional = names.map(|name| Parameter { name: name.into(), required: true });
        Self { positional: positional.collect(), ..Self::default() }
    }

    /// How many arguments it takes in a call that has no keywords.
    pub fn arity(&self) -> Arity {
        let least = self.positional.iter().filter(|parameter| parameter.required).count();
        if self.more_positional {
            Arity::at_least(least)
        } else {
            Arity::between(least, self.positional.len())
        }
    }

    /// The place of the parameter that a keyword names.
    pub fn position_of(&self, keyword: &str) -> Option<usize> {
        self.all().position(|parameter| parameter.name == keyword)
    }

    /// Checks a call of `function` that has `unnamed` arguments, and then these keywords.
    pub fn check(
        &self,
        function: Name<'_>,
        unnamed: usize,
        keywords: &[Name<'_>],
    ) -> Result<(), Diagnostic> {
        let most = self.positional.len();
        if unnamed > most && !self.more_positional {
            let title = format!(
                "{function} takes {} without a keyword, but the call has {unnamed}",
                self.arity()
            );
            return Err(Diagnostic::at(function.span, title));
        }
        let mut given: Vec<_> = (0..self.all().count()).map(|at| at < unnamed.min(most)).collect();
        for keyword in keywords {
            match self.position_of(keyword.text) {
                Some(position) if position < unnamed.min(most) => {
                    let title = format!("{keyword} is given twice, by position and by keyword");
                    return Err(Diagnostic::at(keyword.span, title));
                }
                Some(position) => given[position] = true,
                None if self.more_keywords => {}
                None => return Err(self.unknown(function, *keyword)),
            }
        }
        let lacking = self.all().zip(given).position(|(each, given)| each.required && !given);
        let Some(position) = lacking else { return Ok(()) };
        let name = self.all().nth(position).map(|parameter| excerpt(&parameter.name));
        let which = name
            .filter(|name| !name.is_empty())
            .map_or((position + 1).to_string(), |name| format!("`{name}`"));
        Err(Diagnostic::at(function.span, format!("the call of {function} lacks argument {which}")))
    }

    fn unknown(&self, function: Name<'_>, keyword: Name<'_>) -> Diagnostic {
        let names = self.all().map(|parameter| &*parameter.name).filter(|name| !name.is_empty());
        Diagnostic::at(keyword.span, format!("{function} has no parameter {keyword}"))
            .maybe_hint(did_you_mean(keyword.text, names))
    }

    fn all(&self) -> impl Iterator<Item = &Parameter> {
        self.positional.iter().chain(&self.keyword_only)
    }
}
