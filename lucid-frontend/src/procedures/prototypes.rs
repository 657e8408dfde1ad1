//! Applies a prototype, which can give a procedure a file, types, options or `immutable`.

use dmf_core::{Language, unit};

use super::{Callable, Procedures, files, in_file, is_c, types};
use crate::arity::Arity;
use crate::diagnostic::Diagnostic;
use crate::parameters::Parameters;
use crate::spelling::did_you_mean;
use crate::syntax::ast::{External, Prototype, TypeSignature};

impl<'a> Procedures<'a> {
    pub(super) fn declare(
        &mut self,
        prototype: &Prototype<'a>,
        line: u32,
    ) -> Result<(), Diagnostic> {
        let name = prototype.name;
        let mut callable = match &prototype.external {
            Some(external) => self.external(prototype, external)?,
            None => self.defined(prototype)?,
        };
        callable.procedure.immutable |= prototype.immutable;
        if let Some((options, span)) = &prototype.options {
            if let Some(other) = self.with_options.insert(name.text, *span) {
                let twice = Diagnostic::at(*span, format!("{name} has two lists of options"));
                return Err(twice.label(other, "the other").hint("put them all in one list"));
            }
            callable.procedure.options = options.clone();
        }
        self.units.extend(callable.procedure.unit.clone());
        let typed = match &prototype.signature {
            Some(signature) => self.apply(prototype, signature, line, &mut callable),
            None => Ok(()),
        };
        self.table.insert(name.text, callable);
        typed
    }

    fn external(
        &self,
        prototype: &Prototype<'a>,
        external: &External<'a>,
    ) -> Result<Callable, Diagnostic> {
        let name = prototype.name;
        if let Some(other) = self.table.get(name.text).and_then(|known| known.span) {
            let twice = Diagnostic::at(name.span, format!("{name} is defined twice"));
            return Err(twice.label(other, "also defined here"));
        }
        let unit = files::unit(&external.path, external.language, external.span)?;
        match prototype.signature {
            Some(_) => Ok(Callable::new(name.text, Some(unit), Some(name.span))),
            None => in_file(unit, external.target.unwrap_or(name)),
        }
    }

    /// The procedure that a prototype without a file speaks of.
    fn defined(&self, prototype: &Prototype<'a>) -> Result<Callable, Diagnostic> {
        let name = prototype.name;
        let known = self.table.get(name.text);
        if let Some(known) = known.filter(|known| known.span.is_some()) {
            return Ok(known.clone());
        }
        if let Some(&span) = self.imported.get(name.text) {
            return Ok(Callable::new(name.text, Some(Language::Python.into()), Some(span)));
        }
        // A function may also come from a header or a macro, which the compiler will know.
        let in_c = self.undeclared.get(name.text).map(|(_, language)| *language).or_else(|| {
            let segments = self.units.iter().filter(|unit| unit.file.is_none() && known.is_none());
            segments.map(|unit| unit.language).find(|language| is_c(*language))
        });
        match (in_c.filter(|_| prototype.signature.is_some()), known) {
            (Some(language), _) => Ok(Callable::new(name.text, Some(language.into()), Some(name.span))),
            (None, Some(built_in)) => Ok(built_in.clone()),
            (None, None) => Err(self.lacks_prototype(name).unwrap_or_else(|| {
                let hint = did_you_mean(name.text, self.names()).unwrap_or_else(|| {
                    "define it at the top level of a segment, or name its file: `: \"model.py\"`".into()
                });
                Diagnostic::at(name.span, format!("no segment defines {name}")).hint(hint)
            })),
        }
    }

    /// Gives a procedure a prototype's types, after checking them against its definition.
    fn apply(
        &mut self,
        prototype: &Prototype<'a>,
        TypeSignature { result, parameters }: &TypeSignature<'a>,
        line: u32,
        callable: &mut Callable,
    ) -> Result<(), Diagnostic> {
        let (name, count) = (prototype.name, parameters.len());
        let target =
            prototype.external.as_ref().and_then(|external| external.target).unwrap_or(name);
        let typed = unit::Prototype {
            name: name.text.into(),
            target: target.text.into(),
            parameters: parameters.iter().map(types::resolve).collect(),
            result: types::resolve(result),
            line,
        };
        if let Some(&(span, index)) = self.typed.get(name.text) {
            let (_, first) = &self.prototypes[index];
            if (&first.parameters, first.result) == (&typed.parameters, typed.result) {
                return Ok(());
            }
            return Err(Diagnostic::at(name.span, format!("{name} has two different prototypes"))
                .label(span, "the other")
                .hint("keep one; Java's overloads need none"));
        }
        if !callable.arity.allows(count) {
            let title = format!("{name} takes {}, but its prototype has {count}", callable.arity);
            return Err(Diagnostic::at(name.span, title).defined_at(callable.span));
        }
        (callable.arity, callable.span) = (Arity::exactly(count), Some(name.span));
        // Where the prototype gives a parameter no name, Python's definition may.
        let defined = callable.parameters.take().unwrap_or_default();
        let names = parameters.iter().enumerate().map(|(position, parameter)| {
            let in_python = defined.positional.get(position).map_or("", |it| &it.name);
            types::parameter_name(parameter).unwrap_or(in_python)
        });
        (callable.parameters, callable.is_typed) = (Some(Parameters::named(names).into()), true);
        if callable.language().is_some_and(is_c) {
            types::check_for_c(result, true)?;
            parameters.iter().try_for_each(|parameter| types::check_for_c(parameter, false))?;
        }
        // Only a procedure that has the prototype's own name is typed. One that was declared
        // without types is named `FILE:FUNCTION`.
        if let Some(unit) =
            callable.procedure.unit.clone().filter(|_| callable.procedure.name == name.text)
        {
            self.typed.insert(name.text, (name.span, self.prototypes.len()));
            self.prototypes.push((unit, typed));
        }
        Ok(())
    }
}
