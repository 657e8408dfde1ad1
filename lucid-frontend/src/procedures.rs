//! The procedures that a program may call: those built into workers and those of its segments.

use dmf_core::Language;
use dmf_core::value::Span;
use rustc_hash::FxHashMap;

use crate::arity::Arity;
use crate::core::Procedure;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::segments::{Export, ExportKind};
use crate::spelling::did_you_mean;
use crate::syntax::ast::Prototype;

/// Name, argument count, and whether it is immutable.
const BUILT_IN: [(&str, usize, bool); 5] = [
    ("echo", 1, false),
    ("sleep_ms", 1, false),
    ("spin_us", 1, false),
    ("levenshtein", 2, true),
    ("pi_digits", 1, true),
];

/// What the compiler knows of a procedure.
#[derive(Clone, Copy)]
pub(crate) struct Callable {
    language: Option<Language>,
    immutable: bool,
    pub arity: Arity,
    /// The definition or prototype that `arity` comes from.
    pub span: Option<Span>,
    pub is_class: bool,
}

impl Callable {
    pub fn to_core(self, name: &str) -> Procedure {
        Procedure { name: name.into(), language: self.language, immutable: self.immutable }
    }
}

/// Every procedure, by name.
pub(crate) struct Procedures<'a>(FxHashMap<&'a str, Callable>);

impl<'a> Procedures<'a> {
    pub fn new(
        exports: &[Export<'a>],
        prototypes: &[Prototype<'a>],
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut table = FxHashMap::default();
        for (name, count, immutable) in BUILT_IN {
            let arity = Arity::exactly(count);
            table.insert(
                name,
                Callable { language: None, immutable, arity, span: None, is_class: false },
            );
        }
        for &Export { name, language, kind } in exports {
            let is_foreign = table.get(name.text).is_some_and(|known| known.language.is_some());
            let arity = match kind {
                ExportKind::Function(arity) => arity,
                ExportKind::Class => Arity::ANY,
                ExportKind::Assignment if is_foreign => Arity::ANY,
                ExportKind::Assignment => continue,
            };
            let (language, span, is_class) =
                (Some(language), Some(name.span), kind == ExportKind::Class);
            table.insert(name.text, Callable { language, immutable: false, arity, span, is_class });
        }
        let mut procedures = Self(table);
        for prototype in prototypes {
            if let Err(diagnostic) = procedures.declare(prototype) {
                diagnostics.push(diagnostic);
            }
            if diagnostics.is_full() {
                break;
            }
        }
        procedures
    }

    pub fn get(&self, name: &str) -> Option<Callable> {
        self.0.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    fn declare(&mut self, prototype: &Prototype<'a>) -> Result<(), Diagnostic> {
        let name = prototype.name;
        let Some(callable) = self.0.get_mut(name.text) else {
            let hint = did_you_mean(name.text, self.names()).unwrap_or_else(|| {
                "define it with an unindented `def` in a `#PYTHON` segment".into()
            });
            return Err(Diagnostic::at(name.span, format!("no segment defines {name}")).hint(hint));
        };
        callable.immutable |= prototype.immutable;
        let Some(count) = prototype.parameters else { return Ok(()) };
        if !callable.arity.allows(count) {
            let title = format!("{name} takes {}, but its prototype has {count}", callable.arity);
            let diagnostic = Diagnostic::at(name.span, title);
            return Err(match callable.span {
                Some(span) => diagnostic.label(span, "defined here"),
                None => diagnostic,
            });
        }
        (callable.arity, callable.span) = (Arity::exactly(count), Some(name.span));
        Ok(())
    }
}
