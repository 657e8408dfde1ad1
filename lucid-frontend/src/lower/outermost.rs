//! The outermost `where`, whose dimensions and definitions whoever runs the program may set.

use std::collections::BTreeMap;

use dmf_core::Value;
use dmf_core::value::Span;

use super::Lowering;
use crate::core::{DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind};
use crate::diagnostic::Diagnostic;
use crate::spelling::did_you_mean;
use crate::syntax::ast::{Clause, Definition, Name, NodeId, NodeKind};

static NO_CLAUSE: Clause<'static> = Clause { dimensions: Vec::new(), definitions: Vec::new() };

impl<'a> Lowering<'a> {
    pub(super) fn outermost(&mut self, root: NodeId, settings: &'a [(String, Value)]) -> ExprId {
        let node = self.nodes.unbracketed(root);
        let (subject, clause) = match &node.kind {
            NodeKind::Where(subject, clause) => (*subject, &**clause),
            _ if settings.is_empty() => return self.expression(root),
            _ => (root, &NO_CLAUSE),
        };
        let settings: BTreeMap<&str, &Value> =
            settings.iter().map(|(name, value)| (name.as_str(), value)).collect();
        self.bind_outermost_dimensions(&clause.dimensions);
        let mut definitions = self.bind_definitions(clause);
        for (&text, value) in &settings {
            if self.scope.streams.get(text).is_none() {
                let id = self.bind_variable(Name { text, span: Span::default() });
                self.set(id, value);
                self.unused_settings.insert(id);
                definitions.push(id);
            }
        }
        let body = self.expression(subject);
        for (definition, &id) in clause.definitions.iter().zip(&definitions) {
            if let Some(value) = settings.get(definition.name.text) {
                self.check_replaced(definition);
                self.set(id, value);
            } else {
                let kind = self.definition(definition);
                self.define(id, kind);
            }
        }
        // A fault may have hidden the use of a setting.
        if self.diagnostics.is_empty() {
            for &id in &definitions {
                if self.unused_settings.contains(&id) {
                    self.diagnostics.push(self.unused_setting(id, clause));
                }
            }
        }
        self.enclose(body, definitions, node.span)
    }

    /// Declaring `time` here names the dimension that always exists.
    fn bind_outermost_dimensions(&mut self, names: &[Name<'a>]) {
        self.refuse_repeats(names.iter().copied(), "declared");
        for name in names {
            if name.text == "time" {
                self.scope.dimensions.bind(name.text, DimensionId::TIME);
            } else {
                let id = self.bind_dimension(name.text);
                self.program.outermost.push(id);
            }
        }
    }

    fn set(&mut self, id: DefinitionId, value: &Value) {
        let value = self.add(ExprKind::Literal(value.clone()), self.program[id].span);
        self.define(id, DefinitionKind::Variable(value));
    }

    /// Reports the faults of a definition that a setting replaces, and keeps nothing of it.
    fn check_replaced(&mut self, definition: &'a Definition<'a>) {
        let name = definition.name;
        if definition.parameters.is_some() {
            let title = format!("`--set` cannot replace the function {name}");
            self.diagnostics.push(Diagnostic::at(name.span, title));
        }
        let expressions = self.program.expressions.len();
        let definitions = self.program.definitions.len();
        let dimensions = self.program.dimensions.len();
        self.definition(definition);
        self.program.expressions.truncate(expressions);
        self.program.definitions.truncate(definitions);
        self.program.dimensions.truncate(dimensions);
    }

    fn unused_setting(&self, id: DefinitionId, clause: &Clause<'a>) -> Diagnostic {
        let name = Name { text: &self.program[id].name, span: Span::default() };
        let diagnostic =
            Diagnostic::new(format!("`--set` gives {name}, which the program does not use"));
        let mut later = self.program.definitions[id.0 as usize + 1..].iter();
        if self.known_dimension(name.text).is_some() {
            diagnostic.hint(format!("{name} is a dimension; give its tag with `--at` or `--over`"))
        } else if let Some(inner) = later.find(|inner| !inner.generated && inner.name == name.text)
        {
            diagnostic
                .label(inner.span, "this one is local")
                .hint("`--set` reaches only the definitions of the outermost `where`")
        } else {
            let names = clause.definitions.iter().map(|definition| definition.name.text);
            diagnostic.maybe_hint(did_you_mean(name.text, names))
        }
    }
}
