//! Lowers methods, fields and `embed`.
//!
//! A method is a procedure of the unit that made the object, and that is known only at run time. If
//! several units can make objects, a call becomes an `if` over them. A field is read in place when
//! the object carries it, and otherwise by a demand to that unit too.

use dmf_core::value::Span;
use dmf_core::{Language, Unit, Value};

use super::arguments::CallArguments;
use super::{Lowered, Lowering};
use crate::core::{DefinitionId, ExprId, ExprKind, Primitive, Procedure};
use crate::diagnostic::Diagnostic;
use crate::procedures::files;
use crate::syntax::ast::{Call, MethodCall, Name, string_literal};
use crate::syntax::cover;

impl<'a> Lowering<'a> {
    /// `embed("model.py", "fit", x)`
    pub(super) fn embed_call(&mut self, call: &'a Call<'a>, span: Span) -> Lowered {
        let unnamed = &call.arguments[..call.arguments.len() - call.keywords.len()];
        let literal = |index| string_literal(self.nodes, *unnamed.get(index)?);
        let (Some(path), Some(function)) = (literal(0), literal(1)) else {
            let title = "`embed` takes a file and a function, as literal strings";
            return Err(Diagnostic::at(span, title)
                .hint("a call looks like `embed(\"model.py\", \"fit\", x)`"));
        };
        let callable =
            self.procedures.embedded(files::unit(path.text, None, path.span)?, function)?;
        let arguments = CallArguments { all: &call.arguments[2..], keywords: &call.keywords };
        self.checked_procedure_call(function, &callable, arguments, span)
    }

    /// `receiver.name(…)`. In `c.engine.start()`, `start` is the method unless it is a dimension.
    pub(super) fn method(&mut self, method: &'a MethodCall<'a>, span: Span) -> ExprId {
        let MethodCall { receiver, call, is_dotted } = method;
        self.refuse_repeats(call.keywords.iter().copied(), "given");
        let mut object = self.expression(*receiver);
        let mut name = call.name;
        if let [last] = call.dimensions[..]
            && *is_dotted
            && self.scope.dimensions.get(last.text).is_none()
        {
            let field = self.add(ExprKind::Literal(name.text.into()), name.span);
            object = self.index(object, field, cover(self.nodes[*receiver].span, name.span));
            name = last;
        }
        self.method_call(object, name, CallArguments::of(call), span)
    }

    pub(super) fn method_call(
        &mut self,
        object: ExprId,
        name: Name<'a>,
        arguments: CallArguments<'a>,
        span: Span,
    ) -> ExprId {
        let (sorted, keywords) = arguments.with_keywords();
        let operands = [vec![object], self.expressions(&sorted)].concat();
        let mut units = self.object_units();
        let member =
            Procedure { name: format!(".{}()", name.text), keywords, ..Procedure::default() };
        let Some(last) = units.pop() else {
            let title = format!("{name} is called as a method, but this program has no objects");
            let hint =
                "objects come from `#JAVA` and `#PYTHON` segments; a function is called as `f(x)`";
            self.diagnostics.push(Diagnostic::at(name.span, title).hint(hint));
            return self.invalid(span);
        };
        if units.iter().chain([&last]).all(|unit| unit.language != Language::Python)
            && let Err(error) = arguments.refuse_keywords(name)
        {
            self.diagnostics.push(error);
        }
        self.choose_by_unit(&member, &units, operands, span, |this, operands| {
            this.member_call(&member, &last, operands, span)
        })
    }

    /// `whole[index]` and `whole.name`.
    pub(super) fn index(&mut self, whole: ExprId, index: ExprId, span: Span) -> ExprId {
        let units = self.object_units();
        // Programs that only pass records around pay nothing for objects.
        let may_ask = self.procedures.has_classes || units.iter().any(|unit| unit.file.is_some());
        let (name, units) = match &self.program[index].kind {
            ExprKind::Literal(Value::Str(name)) if may_ask && is_name(name) => {
                (format!(".{name}"), units)
            }
            _ => Default::default(),
        };
        let member = Procedure { name, immutable: true, ..Procedure::default() };
        self.choose_by_unit(&member, &units, vec![whole], span, |this, operands| {
            this.add(ExprKind::Apply(Primitive::Index, vec![operands[0], index]), span)
        })
    }

    /// The units that can make objects.
    pub(super) fn object_units(&self) -> Vec<Unit> {
        let has_objects = |unit: &&Unit| matches!(unit.language, Language::Java | Language::Python);
        self.procedures.units.iter().filter(has_objects).cloned().collect()
    }

    /// `if home(x, "m") == "java" then .m(x, …) elseif … else OTHERWISE fi where x = …; end`
    fn choose_by_unit(
        &mut self,
        member: &Procedure,
        units: &[Unit],
        operands: Vec<ExprId>,
        span: Span,
        otherwise: impl FnOnce(&mut Self, Vec<ExprId>) -> ExprId,
    ) -> ExprId {
        if units.is_empty() {
            return otherwise(self, operands);
        }
        let variables: Vec<_> = operands
            .into_iter()
            .map(|operand| self.generate_variable("operand", operand, span))
            .collect();
        let uses = |this: &mut Self, variables: &[DefinitionId]| -> Vec<_> {
            variables.iter().map(|id| this.add(ExprKind::Variable(*id), span)).collect()
        };
        let operands = uses(self, &variables);
        let mut body = otherwise(self, operands);
        for unit in units {
            let mut asked = uses(self, &variables[..1]);
            asked.push(self.add(ExprKind::Literal(member.name[1..].into()), span));
            let found = self.add(ExprKind::Apply(Primitive::Home, asked), span);
            let wanted = self.add(ExprKind::Literal(unit.to_string().as_str().into()), span);
            let condition = self.add(ExprKind::Apply(Primitive::Equal, vec![found, wanted]), span);
            let operands = uses(self, &variables);
            let then = self.member_call(member, unit, operands, span);
            body = self.add(ExprKind::If { condition, then, otherwise: body }, span);
        }
        self.enclose(body, variables, span)
    }

    fn member_call(
        &mut self,
        member: &Procedure,
        unit: &Unit,
        operands: Vec<ExprId>,
        span: Span,
    ) -> ExprId {
        if !member.keywords.is_empty() && unit.language != Language::Python {
            let cause =
                member.name.clone() + " has keyword arguments, which only a Python object takes";
            let cause = self.add(ExprKind::Literal(cause.as_str().into()), span);
            return self.add(ExprKind::Apply(Primitive::Error, vec![cause]), span);
        }
        let id = self.procedure_id(Procedure { unit: Some(unit.clone()), ..member.clone() });
        self.add(ExprKind::Procedure(id, operands), span)
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(crate::syntax::is_name_part)
}
