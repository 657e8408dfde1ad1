//! Lowers calls. A name means the program's function, else a procedure, else the prelude's.

use dmf_core::value::Span;

use super::scope::Stream;
use super::{Lowering, prelude};
use crate::Dialect;
use crate::arity::{Arity, counted};
use crate::core::{ExprId, ExprKind, ProcedureId};
use crate::diagnostic::Diagnostic;
use crate::procedures::Callable;
use crate::spelling::excerpt;
use crate::syntax::ast::Call;

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, call: &'a Call<'a>, span: Span) -> ExprId {
        let name = call.name;
        let procedure = self.procedures.get(name.text).filter(|_| self.prelude_call.is_none());
        let lowered = if let Some(stream) = self.scope.streams.get(name.text) {
            self.function_call(call, stream, span)
        } else if self.program.dialect == Dialect::PLucid {
            self.plucid_call(call, span)
        } else if let Some(callable) = procedure {
            self.procedure_call(call, callable, span)
        } else if let Some(function) = prelude::find(call) {
            self.prelude_call(call, function, span)
        } else if name.text == "embed" {
            Err(Diagnostic::unsupported(name.span, "procedures in other files"))
        } else if name.text == "within" && self.prelude_call.is_some() {
            Ok(self.within_call(call, span))
        } else {
            self.unknown_stream(name);
            return self.invalid_call(call, span);
        };
        lowered.unwrap_or_else(|diagnostic| {
            self.diagnostics.push(diagnostic);
            self.invalid_call(call, span)
        })
    }

    /// The arguments of a faulty call may have faults of their own.
    fn invalid_call(&mut self, call: &'a Call<'a>, span: Span) -> ExprId {
        self.expressions(&call.arguments);
        self.invalid(span)
    }

    fn function_call(
        &mut self,
        call: &'a Call<'a>,
        stream: Stream<'a>,
        span: Span,
    ) -> Result<ExprId, Diagnostic> {
        let Some(parameters) = stream.parameters else { return Err(self.not_a_function(call)) };
        let definition = self.program[stream.id].span;
        check_dimensions(call, parameters.dimensions.len())
            .and_then(|()| check_arguments(call, Arity::exactly(parameters.streams.len())))
            .map_err(|fault| fault.label(definition, "defined here"))?;
        let dimensions = call.dimensions.iter().map(|&name| self.dimension(name)).collect();
        let arguments = self.expressions(&call.arguments);
        Ok(self.add(ExprKind::Call { function: stream.id, dimensions, arguments }, span))
    }

    fn not_a_function(&self, call: &Call<'a>) -> Diagnostic {
        let name = call.name;
        if let [method] = call.dimensions[..]
            && self.known_dimension(method.text).is_none()
        {
            return Diagnostic::unsupported(method.span, "objects and their methods");
        }
        let hides = prelude::find(call).is_some() || self.procedures.get(name.text).is_some();
        Diagnostic::at(name.span, format!("{name} is a variable, not a function")).maybe_hint(
            hides.then(|| "the variable hides the function of that name; rename it".into()),
        )
    }

    /// A dimension list means nothing to a procedure, and is ignored.
    fn procedure_call(
        &mut self,
        call: &'a Call<'a>,
        callable: Callable,
        span: Span,
    ) -> Result<ExprId, Diagnostic> {
        if callable.is_class {
            return Err(Diagnostic::unsupported(call.name.span, "objects and their classes"));
        }
        check_arguments(call, callable.arity).map_err(|fault| match callable.span {
            Some(definition) => fault.label(definition, "defined here"),
            None => fault,
        })?;
        let procedures = &mut self.program.procedures;
        let id = *self.called.entry(call.name.text).or_insert_with(|| {
            procedures.push(callable.to_core(call.name.text));
            ProcedureId(procedures.len() as u32 - 1)
        });
        let arguments = self.expressions(&call.arguments);
        Ok(self.add(ExprKind::Procedure(id, arguments), span))
    }
}

pub(super) fn check_arguments(call: &Call<'_>, arity: Arity) -> Result<(), Diagnostic> {
    let (name, given) = (call.name, call.arguments.len());
    if arity.allows(given) {
        return Ok(());
    }
    Err(Diagnostic::at(name.span, format!("{name} takes {arity}, but the call has {given}")))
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
