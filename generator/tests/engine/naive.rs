//! The meaning of the core, as directly as it can be written. It caches nothing, recurses on the
//! thread's stack, and gives up when its fuel runs out.

use std::collections::BTreeMap;
use std::rc::Rc;

use dmf_core::Value;
use gipsy_generator::operators::{apply, passed_through, record};
use lucid_frontend::core::{
    DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Primitive, Program,
};

use crate::fleet::{describe, procedure};

/// The call sites that lead to a piece of code.
type Path = Vec<ExprId>;
/// A declared dimension in one call.
type Instance = (DimensionId, Path);
type Context = BTreeMap<Instance, Value>;

#[derive(Clone, Default)]
struct Scope {
    outer: Option<Rc<Scope>>,
    path: Path,
    dimensions: BTreeMap<DimensionId, Instance>,
    /// Every dimension declared around this code, or around a call that leads here.
    in_scope: Vec<Instance>,
    definitions: Vec<DefinitionId>,
    arguments: BTreeMap<DefinitionId, (ExprId, Rc<Scope>)>,
}

impl Scope {
    fn dimension(&self, id: DimensionId) -> Instance {
        self.dimensions
            .get(&id)
            .cloned()
            .unwrap_or_else(|| self.outer.as_ref().unwrap().dimension(id))
    }

    fn home(self: &Rc<Self>, id: DefinitionId) -> Rc<Self> {
        if self.definitions.contains(&id) || self.arguments.contains_key(&id) {
            self.clone()
        } else {
            self.outer.as_ref().unwrap().home(id)
        }
    }

    fn declare(
        self: &Rc<Self>,
        dimensions: &[DimensionId],
        definitions: &[DefinitionId],
        context: &mut Context,
    ) -> Rc<Self> {
        let dimensions: BTreeMap<_, _> =
            dimensions.iter().map(|&id| (id, (id, self.path.clone()))).collect();
        context.extend(dimensions.values().map(|instance| (instance.clone(), Value::Int(0))));
        let in_scope = self.in_scope.iter().chain(dimensions.values()).cloned().collect();
        let (outer, path) = (Some(self.clone()), self.path.clone());
        Rc::new(Self {
            outer,
            path,
            dimensions,
            in_scope,
            definitions: definitions.to_vec(),
            ..Self::default()
        })
    }
}

pub struct Naive<'a> {
    program: &'a Program,
    fuel: u32,
    depth: u32,
    /// The calls made, by what makes each one a call of its own.
    pub calls: BTreeMap<String, String>,
}

impl<'a> Naive<'a> {
    pub fn new(program: &'a Program, fuel: u32) -> Self {
        Self { program, fuel, depth: 0, calls: BTreeMap::new() }
    }

    pub fn row(&mut self, tags: &[(&str, Value)]) -> Option<Value> {
        let mut context = Context::new();
        let scope = Rc::new(Scope::default()).declare(&self.program.outermost, &[], &mut context);
        for (name, tag) in tags {
            let id = self.program.outermost.iter().find(|&&id| self.program[id] == *name)?;
            context.insert(scope.dimension(*id), tag.clone());
        }
        self.eval(self.program.result, &scope, &context)
    }

    fn eval(&mut self, expr: ExprId, scope: &Rc<Scope>, context: &Context) -> Option<Value> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| self.depth < 300)?;
        self.depth += 1;
        let value = stacker::maybe_grow(256 << 10, 4 << 20, || self.form(expr, scope, context));
        self.depth -= 1;
        value.filter(|value| value.size() < 1000)
    }

    fn all(
        &mut self,
        exprs: &[ExprId],
        scope: &Rc<Scope>,
        context: &Context,
    ) -> Option<Vec<Value>> {
        exprs.iter().map(|&expr| self.eval(expr, scope, context)).collect()
    }

    fn form(&mut self, expr: ExprId, scope: &Rc<Scope>, context: &Context) -> Option<Value> {
        let program = self.program;
        let misfit =
            |values: &[Value]| passed_through(values).unwrap_or_else(|| Value::error("wrong type"));
        let moved = |dimension, tag| {
            let mut context = context.clone();
            context.insert(scope.dimension(dimension), tag);
            context
        };
        Some(match &program[expr].kind {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Variable(id) => {
                let home = scope.home(*id);
                match program[*id].kind {
                    DefinitionKind::Variable(body) => self.eval(body, &home, context)?,
                    _ => self.eval(home.arguments[id].0, &home.arguments[id].1, context)?,
                }
            }
            ExprKind::Apply(primitive, operands) => {
                apply(*primitive, &self.all(operands, scope, context)?)
            }
            ExprKind::Record(fields) => {
                let (names, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
                record(&names, &self.all(&values, scope, context)?)
            }
            form @ (ExprKind::And(left, right) | ExprKind::Or(left, right)) => {
                let decisive = Value::Bool(matches!(form, ExprKind::Or(..)));
                let left = self.eval(*left, scope, context)?;
                if left == decisive {
                    return Some(left);
                }
                match (left, self.eval(*right, scope, context)?) {
                    (_, right) if right == decisive => right,
                    (Value::Bool(_), right @ Value::Bool(_)) => right,
                    (left, right) => misfit(&[left, right]),
                }
            }
            ExprKind::If { condition, then, otherwise } => {
                match self.eval(*condition, scope, context)? {
                    Value::Bool(holds) => {
                        self.eval(if holds { *then } else { *otherwise }, scope, context)?
                    }
                    other => misfit(&[other]),
                }
            }
            ExprKind::Tag(dimension) => context[&scope.dimension(*dimension)].clone(),
            ExprKind::At { body, dimension, tag } => match self.eval(*tag, scope, context)? {
                tag @ (Value::Int(_)
                | Value::Big(_)
                | Value::Float(_)
                | Value::Bool(_)
                | Value::Str(_)) => self.eval(*body, scope, &moved(*dimension, tag))?,
                other => misfit(&[other]),
            },
            ExprKind::Search { dimension, condition } => {
                let tag = context[&scope.dimension(*dimension)].clone();
                match self.eval(*condition, scope, context)? {
                    Value::Bool(true) => tag,
                    Value::Bool(false) => match apply(Primitive::Add, &[tag, Value::Int(1)]) {
                        error @ Value::Error(_) => error,
                        next => self.eval(expr, scope, &moved(*dimension, next))?,
                    },
                    other => misfit(&[other]),
                }
            }
            ExprKind::Call { function, dimensions: given, arguments } => {
                let DefinitionKind::Function { dimensions, parameters, body } =
                    &program[*function].kind
                else {
                    return None;
                };
                let callee = Scope {
                    outer: Some(scope.home(*function)),
                    path: scope.path.iter().copied().chain([expr]).collect(),
                    dimensions: dimensions
                        .iter()
                        .zip(given)
                        .map(|(&id, &given)| (id, scope.dimension(given)))
                        .collect(),
                    in_scope: scope.in_scope.clone(),
                    definitions: vec![],
                    arguments: parameters
                        .iter()
                        .zip(arguments)
                        .map(|(&id, &argument)| (id, (argument, scope.clone())))
                        .collect(),
                };
                self.eval(*body, &Rc::new(callee), context)?
            }
            ExprKind::Procedure(id, arguments) => {
                let arguments = self.all(arguments, scope, context)?;
                passed_through(&arguments).unwrap_or_else(|| {
                    let call = describe(&program[*id].name, &arguments);
                    let tags: Vec<_> =
                        scope.in_scope.iter().map(|instance| &context[instance]).collect();
                    let identity = if program[*id].immutable {
                        call.clone()
                    } else {
                        format!("{:?}", (&scope.path, expr, tags))
                    };
                    self.calls.insert(identity, call);
                    procedure(&arguments)
                })
            }
            ExprKind::Where { body, dimensions, definitions } => {
                let mut context = context.clone();
                self.eval(*body, &scope.declare(dimensions, definitions, &mut context), &context)?
            }
        })
    }
}
