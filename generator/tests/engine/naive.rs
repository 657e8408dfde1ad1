//! The meaning of the core, as directly as it can be written. It caches nothing, recurses on the
//! thread's stack, and gives up when its fuel runs out.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use dmf_core::Value;
use gipsy_generator::operators::{apply, passed_through, record};
use lucid_frontend::core::{
    DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Pair, Primitive, Program, TagSet,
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

fn misfit(values: &[Value]) -> Value {
    passed_through(values).unwrap_or_else(|| Value::error("wrong type"))
}

fn is_tag(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_tag),
        Value::Int(_) | Value::Big(_) | Value::Float(_) | Value::Bool(_) | Value::Str(_) => true,
        other => *other == Value::Null,
    }
}

/// Each way to pick one position from every single tag or range, unless a range is no range.
fn combinations(bounds: &[Vec<Value>]) -> Option<Vec<Vec<Value>>> {
    bounds.iter().try_fold(vec![vec![]], |earlier, bound| {
        let choices = match bound[..] {
            [_] => bound.clone(),
            [Value::Int(from), Value::Int(to)] => (from..=to).map(Value::Int).collect(),
            _ => return None,
        };
        let extend = |start: &Vec<Value>| {
            Vec::from_iter(
                choices.iter().map(|last| [&start[..], std::slice::from_ref(last)].concat()),
            )
        };
        Some(earlier.iter().flat_map(extend).collect())
    })
}

/// The value of every input.
pub fn input(index: u64) -> Value {
    if index < 9 { Value::Int(index as i64 * 7 % 5) } else { Value::Eod }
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

    fn name(&self, (id, _): &Instance) -> Arc<str> {
        self.program[*id].as_str().into()
    }

    fn tag_set(&self, (id, _): &Instance) -> Option<&Arc<TagSet>> {
        self.program.tag_sets.get(id)
    }

    fn tag(&self, instance: &Instance, position: &Value) -> Value {
        match (self.tag_set(instance), position) {
            (Some(tags), Value::Int(position)) => tags.tag(*position),
            _ => position.clone(),
        }
    }

    fn position(&self, instance: &Instance, tag: Value) -> Value {
        match (self.tag_set(instance), tag) {
            (_, failed @ (Value::Eod | Value::Error(_))) => failed,
            (Some(tags), tag) => tags.position("", &tag).map_or_else(Value::error, Value::Int),
            (None, tag) if is_tag(&tag) => tag,
            (None, _) => Value::error("no tag"),
        }
    }

    /// The one or two positions of each pair.
    fn bounds<'p>(
        &mut self,
        pairs: impl Iterator<Item = &'p Pair>,
        scope: &Rc<Scope>,
        context: &Context,
    ) -> Option<Vec<Vec<Value>>> {
        let positions = |pair: &Pair| {
            let tags = self.all(&Vec::from_iter(pair.operands()), scope, context)?;
            let instance = scope.dimension(pair.dimension);
            Some(tags.into_iter().map(|tag| self.position(&instance, tag)).collect())
        };
        pairs.map(positions).collect()
    }

    /// `ranged` has a position for each pair that is a range.
    fn in_literal(
        &mut self,
        body: ExprId,
        pairs: &[Pair],
        mut ranged: Vec<Value>,
        scope: &Rc<Scope>,
        context: &Context,
    ) -> Option<Value> {
        let mut changed = context.clone();
        for pair in pairs {
            let position = match pair.last {
                Some(_) => ranged.remove(0),
                None => self.bounds([pair].into_iter(), scope, context)?.concat().pop()?,
            };
            if matches!(position, Value::Eod | Value::Error(_)) {
                return Some(position);
            }
            changed.insert(scope.dimension(pair.dimension), position);
        }
        self.eval(body, scope, &changed)
    }

    fn in_value(
        &mut self,
        body: ExprId,
        value: &Value,
        scope: &Rc<Scope>,
        context: &Context,
    ) -> Option<Value> {
        let Value::Context(pairs) = value else { return Some(misfit(std::slice::from_ref(value))) };
        let mut changed = context.clone();
        for (name, tag) in pairs.iter() {
            if let Some(instance) = scope.in_scope.iter().rfind(|known| self.name(known) == *name) {
                changed.insert(instance.clone(), self.position(instance, tag.clone()));
            }
        }
        self.eval(body, scope, &changed)
    }

    fn form(&mut self, expr: ExprId, scope: &Rc<Scope>, context: &Context) -> Option<Value> {
        let program = self.program;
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
                tag if is_tag(&tag) => self.eval(*body, scope, &moved(*dimension, tag))?,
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
            ExprKind::Gather { dimension, count, body } => match self
                .eval(*count, scope, context)?
            {
                Value::Int(count) => {
                    let elements = (0..count)
                        .map(|tag| self.eval(*body, scope, &moved(*dimension, Value::Int(tag))));
                    apply(Primitive::Array, &elements.collect::<Option<Vec<_>>>()?)
                }
                other => misfit(&[other]),
            },
            ExprKind::DeclaredTag(dimension) => {
                let instance = scope.dimension(*dimension);
                self.tag(&instance, &context[&instance])
            }
            ExprKind::Position { dimension, tag } => {
                let tag = self.eval(*tag, scope, context)?;
                self.position(&scope.dimension(*dimension), tag)
            }
            ExprKind::Within { dimension, body } => {
                let instance = scope.dimension(*dimension);
                match self.tag(&instance, &context[&instance]) {
                    Value::Eod => Value::Eod,
                    _ => self.eval(*body, scope, context)?,
                }
            }
            ExprKind::Input { dimension, .. } => match context[&scope.dimension(*dimension)] {
                Value::Int(index) => u64::try_from(index).map_or(Value::Eod, input),
                _ => return None,
            },
            ExprKind::Dimensions(dimensions) => {
                let name = |&id: &DimensionId| Value::Word(self.name(&scope.dimension(id)));
                Value::set(dimensions.iter().map(name).collect()).ok()?
            }
            ExprKind::Context(pairs) => {
                let bounds = self.bounds(pairs.iter(), scope, context)?;
                if let Some(failed) = passed_through(&bounds.concat()) {
                    return Some(failed);
                }
                let Some(all) = combinations(&bounds) else { return Some(misfit(&[])) };
                let mut contexts = all.iter().map(|positions| {
                    let named = pairs.iter().zip(positions).map(|(pair, position)| {
                        let instance = scope.dimension(pair.dimension);
                        (self.name(&instance), self.tag(&instance, position))
                    });
                    Value::context(Vec::from_iter(BTreeMap::from_iter(named))).unwrap()
                });
                if pairs.iter().any(|pair| pair.last.is_some()) {
                    apply(Primitive::Set, &Vec::from_iter(contexts))
                } else {
                    contexts.next()?
                }
            }
            ExprKind::In { body, context: literal }
                if let ExprKind::Context(pairs) = &program[*literal].kind =>
            {
                let bounds =
                    self.bounds(pairs.iter().filter(|pair| pair.last.is_some()), scope, context)?;
                let Some(all) = combinations(&bounds) else {
                    return Some(misfit(&bounds.concat()));
                };
                let mut values = Vec::new();
                for positions in all {
                    values.push(self.in_literal(*body, pairs, positions, scope, context)?);
                }
                if bounds.is_empty() { values.pop()? } else { apply(Primitive::Array, &values) }
            }
            ExprKind::In { body, context: computed } => match self
                .eval(*computed, scope, context)?
            {
                Value::Set(members) => {
                    let values =
                        members.iter().map(|member| self.in_value(*body, member, scope, context));
                    apply(Primitive::Array, &values.collect::<Option<Vec<_>>>()?)
                }
                other => self.in_value(*body, &other, scope, context)?,
            },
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
