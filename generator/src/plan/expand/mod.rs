//! Turns a core program into a [`Plan`], leaving out what the result cannot reach.
//!
//! Each call gets a copy of its function, so that ranks are exact for each call. Recursive calls
//! share a copy, and so do all calls once the plan has outgrown its budget.

mod calls;
mod dimensions;

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use index_vec::{IndexVec, define_index_type};
use lucid_frontend::core::{
    DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, Primitive, ProcedureId, Program,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::contexts::{ContextChange, resolve};
use super::fold::fold_constants;
use super::named_dimensions::named_dimensions;
use super::recursion::recursive_functions;
use super::{
    Dim, Dims, Name, Node, NodeId, NodeKind, Plan, ROOT, Scope, ScopeId, VarId, Variable,
    grow_stack,
};
use crate::intrinsic::{ContextOp, Intrinsic};

/// How many nodes copying may add to a program.
const COPY_BUDGET: usize = 100_000;

define_index_type! { struct BlockId = u32; }

/// One copy of a `where` or of a function's parameter lists.
#[derive(Clone, Default)]
struct BlockCopy {
    outer: Option<BlockId>,
    dims: Vec<(DimensionId, Dim)>,
    scope: ScopeId,
    in_scope: Dims,
    /// What the names in a computed context mean here. A function takes these from its caller.
    named: Vec<Dim>,
    /// A call from the root begins a *family*: all the calls below it, which share their scopes.
    family: Option<usize>,
}

/// What a dimension parameter stands for in one copy of a function.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Passed {
    /// A dimension that the function can also see by name.
    Visible(Dim),
    /// The index of one of the copy's own dimensions, and the declaration and name of what is passed.
    Parameter(usize, DimensionId, Arc<str>),
}

enum Binding {
    /// To be expanded when something first reads it.
    Unread(ExprId, BlockId),
    Variable(VarId),
    Function,
}

pub fn expand(program: &Program, copy_functions: bool) -> Plan {
    let mut expander = Expander {
        program,
        recursive: recursive_functions(program),
        named: named_dimensions(program),
        declarations: IndexVec::new(),
        changes: Vec::new(),
        budget: if copy_functions { COPY_BUDGET + 2 * program.expressions.len() } else { 0 },
        plan: Plan::default(),
        blocks: IndexVec::new(),
        bindings: FxHashMap::default(),
        copies: FxHashMap::default(),
        unexpanded: Vec::new(),
    };
    let name =
        Name { text: "the result".into(), span: program[program.result].span, generated: true };
    expander.scope(name, ROOT);
    let block = expander.declare(BlockCopy::default(), &program.outermost);
    expander.plan.scopes[ROOT].body = expander.expr(program.result, block);
    while let Some((variable, expr, block)) = expander.unexpanded.pop() {
        expander.plan.variables[variable].body = expander.expr(expr, block);
    }
    for change in expander.changes {
        resolve(&mut expander.plan, change);
    }
    fold_constants(&mut expander.plan);
    expander.plan
}

struct Expander<'a> {
    program: &'a Program,
    recursive: FxHashSet<DefinitionId>,
    named: FxHashSet<DimensionId>,
    /// For each dimension of the plan, the declared dimension that it is or stands for.
    declarations: IndexVec<Dim, DimensionId>,
    changes: Vec<ContextChange>,
    budget: usize,
    plan: Plan,
    blocks: IndexVec<BlockId, BlockCopy>,
    bindings: FxHashMap<(BlockId, DefinitionId), Binding>,
    copies: FxHashMap<(usize, DefinitionId, BlockId, Vec<Passed>), ScopeId>,
    unexpanded: Vec<(VarId, ExprId, BlockId)>,
}

impl Expander<'_> {
    fn expr(&mut self, expr: ExprId, block: BlockId) -> NodeId {
        grow_stack(|| {
            let span = self.program[expr].span;
            let kind = match &self.program[expr].kind {
                ExprKind::Literal(value) => NodeKind::Literal(value.clone()),
                ExprKind::Variable(definition) => NodeKind::Read(self.read(*definition, block)),
                ExprKind::Apply(Primitive::File, path) => {
                    NodeKind::Intrinsic(Arc::new(Intrinsic::File), self.all(path, block))
                }
                ExprKind::Apply(primitive, operands) => {
                    NodeKind::Apply(*primitive, self.all(operands, block))
                }
                ExprKind::Record(fields) => NodeKind::Record(
                    fields.iter().map(|(name, _)| name.clone()).collect(),
                    fields.iter().map(|(_, field)| self.expr(*field, block)).collect(),
                ),
                form @ (ExprKind::And(left, right) | ExprKind::Or(left, right)) => {
                    NodeKind::Logic {
                        decisive: matches!(form, ExprKind::Or(..)),
                        left: self.expr(*left, block),
                        right: self.expr(*right, block),
                    }
                }
                ExprKind::If { condition, then, otherwise } => NodeKind::If {
                    condition: self.expr(*condition, block),
                    then: self.expr(*then, block),
                    otherwise: self.expr(*otherwise, block),
                },
                ExprKind::Tag(dimension) => NodeKind::Tag(self.dim(*dimension, block)),
                ExprKind::At { body, dimension, tag } => NodeKind::At {
                    tag: self.expr(*tag, block),
                    body: self.expr(*body, block),
                    dim: self.dim(*dimension, block),
                },
                ExprKind::Search { dimension, condition } => NodeKind::Search {
                    dim: self.dim(*dimension, block),
                    condition: self.expr(*condition, block),
                },
                ExprKind::Gather { dimension, count, body } => NodeKind::Gather {
                    dim: self.dim(*dimension, block),
                    count: self.expr(*count, block),
                    body: self.expr(*body, block),
                },
                ExprKind::Input { input, dimension } => {
                    let index = self.node(NodeKind::Tag(self.dim(*dimension, block)), span, block);
                    NodeKind::Intrinsic(Arc::new(Intrinsic::Input(*input)), vec![index])
                }
                ExprKind::Context(pairs) => self.context(pairs, block),
                ExprKind::Dimensions(dimensions) => self.dimension_set(dimensions, block),
                ExprKind::In { body, context } => return self.change(*body, *context, span, block),
                ExprKind::DeclaredTag(dimension) => {
                    let dim = self.dim(*dimension, block);
                    let position = self.node(NodeKind::Tag(dim), span, block);
                    return self.convert(ContextOp::Tag, dim, position, block);
                }
                ExprKind::Position { dimension, tag } => {
                    let (tag, dim) = (self.expr(*tag, block), self.dim(*dimension, block));
                    return self.convert(ContextOp::Position, dim, tag, block);
                }
                ExprKind::Within { dimension, body } => {
                    return self.within(*dimension, *body, span, block);
                }
                ExprKind::Procedure(procedure, arguments) => {
                    self.procedure(*procedure, arguments, span, block)
                }
                ExprKind::Call { function, dimensions, arguments } => {
                    return self.call(*function, dimensions, arguments, span, block);
                }
                ExprKind::Where { body, dimensions, definitions } => {
                    return self.enter(*body, dimensions, definitions, span, block);
                }
            };
            self.node(kind, span, block)
        })
    }

    fn all(&mut self, exprs: &[ExprId], block: BlockId) -> Vec<NodeId> {
        exprs.iter().map(|&expr| self.expr(expr, block)).collect()
    }

    fn node(&mut self, kind: NodeKind, span: Span, block: BlockId) -> NodeId {
        self.plan.nodes.push(Node { kind, span, scope: self.blocks[block].scope })
    }

    fn variable(&mut self, name: Name, body: NodeId, block: BlockId) -> VarId {
        let scope = self.blocks[block].scope;
        self.plan.variables.push(Variable { name, scope, body, cached: true })
    }

    fn scope(&mut self, name: Name, parent: ScopeId) -> ScopeId {
        self.plan.scopes.push(Scope { name, parent, ..Scope::default() })
    }

    fn name(&self, definition: DefinitionId) -> Name {
        let definition = &self.program[definition];
        Name {
            text: definition.name.as_str().into(),
            span: definition.span,
            generated: definition.generated,
        }
    }

    fn outward(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |&inner| self.blocks[inner].outer)
    }

    fn home(&self, definition: DefinitionId, block: BlockId) -> BlockId {
        let defines = |block: &BlockId| self.bindings.contains_key(&(*block, definition));
        self.outward(block).find(defines).expect("the front end resolves names")
    }

    fn read(&mut self, definition: DefinitionId, block: BlockId) -> VarId {
        let home = self.home(definition, block);
        match self.bindings[&(home, definition)] {
            Binding::Variable(variable) => variable,
            Binding::Unread(expr, within) => {
                let variable = self.variable(self.name(definition), NodeId::default(), within);
                self.bindings.insert((home, definition), Binding::Variable(variable));
                self.unexpanded.push((variable, expr, within));
                variable
            }
            Binding::Function => unreachable!("the front end refuses a function without arguments"),
        }
    }

    fn enter(
        &mut self,
        body: ExprId,
        dimensions: &[DimensionId],
        definitions: &[DefinitionId],
        span: Span,
        outer: BlockId,
    ) -> NodeId {
        let inner = BlockCopy { outer: Some(outer), ..self.blocks[outer].clone() };
        let block = self.declare(inner, dimensions);
        for &definition in definitions {
            let binding = match self.program[definition].kind {
                DefinitionKind::Variable(expr) => Binding::Unread(expr, block),
                _ => Binding::Function,
            };
            self.bindings.insert((block, definition), binding);
        }
        let body = self.expr(body, block);
        dimensions.iter().fold(body, |body, &dimension| {
            let tag = self.node(NodeKind::Literal(Value::Int(0)), span, block);
            self.node(NodeKind::At { body, dim: self.dim(dimension, block), tag }, span, block)
        })
    }

    fn procedure(
        &mut self,
        procedure: ProcedureId,
        arguments: &[ExprId],
        span: Span,
        block: BlockId,
    ) -> NodeKind {
        let declared = &self.program[procedure];
        let in_scope = (!declared.immutable).then(|| self.blocks[block].in_scope.clone());
        let arguments = self.all(arguments, block);
        let body = self.node(NodeKind::Procedure { procedure, arguments, in_scope }, span, block);
        let name = Name { text: declared.name.as_str().into(), span, generated: true };
        NodeKind::Read(self.variable(name, body, block))
    }
}
