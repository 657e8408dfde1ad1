//! Turns a core program into a [`Plan`], leaving out what the result cannot reach.
//!
//! Each call gets a copy of its function, so that ranks are exact for each call. Recursive calls
//! share a copy, and so do all calls once the plan has outgrown its budget.

use dmf_core::Value;
use dmf_core::value::Span;
use index_vec::{IndexVec, define_index_type};
use lucid_frontend::core::{
    DefinitionId, DefinitionKind, DimensionId, ExprId, ExprKind, ProcedureId, Program,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::recursion::recursive_functions;
use super::{
    Call, Dim, Dimension, Dims, Kind, Name, Node, NodeId, Plan, ROOT, Scope, ScopeId, VarId,
    Variable, deeper,
};

/// How many nodes copying may add to a program.
const COPY_BUDGET: usize = 100_000;
/// Stands for a body until it has been expanded.
const UNEXPANDED: NodeId = NodeId::from_raw_unchecked(u32::MAX);

define_index_type! { struct BlockId = u32; }

/// One copy of a `where` or of a function's parameter lists.
#[derive(Clone)]
struct Block {
    outer: Option<BlockId>,
    dims: Vec<(DimensionId, Dim)>,
    scope: ScopeId,
    in_scope: Dims,
    /// Calls in one family share the copies of their functions. A call outside any starts one.
    family: Option<usize>,
}

enum Binding {
    /// To be expanded when something first reads it.
    Unread(ExprId, BlockId),
    Variable(VarId),
    Function,
}

/// What a dimension parameter stands for in one copy of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Passed {
    Visible(Dim),
    Parameter(usize),
}

pub fn expand(program: &Program, copy_functions: bool) -> Plan {
    let mut expander = Expander {
        program,
        recursive: recursive_functions(program),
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
    let outside =
        Block { outer: None, dims: vec![], scope: ROOT, in_scope: Dims::default(), family: None };
    let block = expander.declare(outside, &program.outermost);
    expander.plan.scopes[ROOT].body = expander.expr(program.result, block);
    while let Some((variable, expr, block)) = expander.unexpanded.pop() {
        expander.plan.variables[variable].body = expander.expr(expr, block);
    }
    expander.plan
}

struct Expander<'a> {
    program: &'a Program,
    recursive: FxHashSet<DefinitionId>,
    budget: usize,
    plan: Plan,
    blocks: IndexVec<BlockId, Block>,
    bindings: FxHashMap<(BlockId, DefinitionId), Binding>,
    copies: FxHashMap<(usize, DefinitionId, BlockId, Vec<Passed>), ScopeId>,
    unexpanded: Vec<(VarId, ExprId, BlockId)>,
}

impl Expander<'_> {
    fn expr(&mut self, expr: ExprId, block: BlockId) -> NodeId {
        deeper(|| {
            let span = self.program[expr].span;
            let kind = match &self.program[expr].kind {
                ExprKind::Literal(value) => Kind::Literal(value.clone()),
                ExprKind::Variable(definition) => Kind::Read(self.read(*definition, block)),
                ExprKind::Apply(primitive, operands) => {
                    Kind::Apply(*primitive, self.all(operands, block))
                }
                ExprKind::Record(fields) => Kind::Record(
                    fields.iter().map(|(name, _)| name.clone()).collect(),
                    fields.iter().map(|(_, field)| self.expr(*field, block)).collect(),
                ),
                form @ (ExprKind::And(left, right) | ExprKind::Or(left, right)) => Kind::Logic {
                    decisive: matches!(form, ExprKind::Or(..)),
                    left: self.expr(*left, block),
                    right: self.expr(*right, block),
                },
                ExprKind::If { condition, then, otherwise } => Kind::If {
                    condition: self.expr(*condition, block),
                    then: self.expr(*then, block),
                    otherwise: self.expr(*otherwise, block),
                },
                ExprKind::Tag(dimension) => Kind::Tag(self.dim(*dimension, block)),
                ExprKind::At { body, dimension, tag } => Kind::At {
                    tag: self.expr(*tag, block),
                    body: self.expr(*body, block),
                    dim: self.dim(*dimension, block),
                },
                ExprKind::Search { dimension, condition } => Kind::Search {
                    dim: self.dim(*dimension, block),
                    condition: self.expr(*condition, block),
                },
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

    fn node(&mut self, kind: Kind, span: Span, block: BlockId) -> NodeId {
        self.plan.nodes.push(Node { kind, span, scope: self.blocks[block].scope })
    }

    fn variable(&mut self, name: Name, body: NodeId, block: BlockId) -> VarId {
        self.plan.variables.push(Variable {
            name,
            scope: self.blocks[block].scope,
            body,
            cached: true,
        })
    }

    fn scope(&mut self, name: Name, parent: ScopeId) -> ScopeId {
        self.plan.scopes.push(Scope {
            name,
            parent,
            dims: vec![],
            parameters: vec![],
            body: UNEXPANDED,
            calls: vec![],
        })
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

    fn dim(&self, dimension: DimensionId, block: BlockId) -> Dim {
        let mut visible = self.outward(block).flat_map(|block| &self.blocks[block].dims);
        visible
            .find(|(declared, _)| *declared == dimension)
            .expect("the front end resolves dimensions")
            .1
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
                let variable = self.variable(self.name(definition), UNEXPANDED, within);
                self.bindings.insert((home, definition), Binding::Variable(variable));
                self.unexpanded.push((variable, expr, within));
                variable
            }
            Binding::Function => unreachable!("the front end refuses a function without arguments"),
        }
    }

    fn fresh_dim(&mut self, dimension: DimensionId, scope: ScopeId) -> Dim {
        self.plan.dimensions.push(Dimension { name: self.program[dimension].clone(), scope })
    }

    /// Adds a block in which these dimensions are new.
    fn declare(&mut self, mut block: Block, dimensions: &[DimensionId]) -> BlockId {
        block.dims = dimensions
            .iter()
            .map(|&dimension| (dimension, self.fresh_dim(dimension, block.scope)))
            .collect();
        block.in_scope = block.in_scope.with(block.dims.iter().map(|(_, dim)| *dim));
        self.blocks.push(block)
    }

    fn enter(
        &mut self,
        body: ExprId,
        dimensions: &[DimensionId],
        definitions: &[DefinitionId],
        span: Span,
        outer: BlockId,
    ) -> NodeId {
        let block =
            self.declare(Block { outer: Some(outer), ..self.blocks[outer].clone() }, dimensions);
        for &definition in definitions {
            let binding = match self.program[definition].kind {
                DefinitionKind::Variable(expr) => Binding::Unread(expr, block),
                _ => Binding::Function,
            };
            self.bindings.insert((block, definition), binding);
        }
        let body = self.expr(body, block);
        dimensions.iter().fold(body, |body, &dimension| {
            let tag = self.node(Kind::Literal(Value::Int(0)), span, block);
            self.node(Kind::At { body, dim: self.dim(dimension, block), tag }, span, block)
        })
    }

    fn procedure(
        &mut self,
        procedure: ProcedureId,
        arguments: &[ExprId],
        span: Span,
        block: BlockId,
    ) -> Kind {
        let declared = &self.program[procedure];
        let in_scope = (!declared.immutable).then(|| self.blocks[block].in_scope.clone());
        let arguments = self.all(arguments, block);
        let body = self.node(Kind::Procedure { procedure, arguments, in_scope }, span, block);
        Kind::Read(self.variable(
            Name { text: declared.name.as_str().into(), span, generated: true },
            body,
            block,
        ))
    }

    fn call(
        &mut self,
        function: DefinitionId,
        dimensions: &[DimensionId],
        arguments: &[ExprId],
        span: Span,
        caller: BlockId,
    ) -> NodeId {
        let (dim_parameters, parameters, body) = parts(self.program, function);
        let home = self.home(function, caller);
        let given: Vec<Dim> =
            dimensions.iter().map(|&dimension| self.dim(dimension, caller)).collect();
        // Blocks count too, since a chain of calls adds its nodes only on the way back.
        let may_copy = self.plan.nodes.len() + self.blocks.len() < self.budget;
        if may_copy && !self.recursive.contains(&function) {
            let dims = dim_parameters.iter().copied().zip(given).collect();
            let block =
                self.blocks.push(Block { outer: Some(home), dims, ..self.blocks[caller].clone() });
            for (&parameter, &argument) in parameters.iter().zip(arguments) {
                self.bindings.insert((block, parameter), Binding::Unread(argument, caller));
            }
            return self.expr(body, block);
        }

        let mut dims = Vec::new();
        let pass = |dim| {
            if self.plan.sees(self.blocks[home].scope, dim) {
                return Passed::Visible(dim);
            }
            Passed::Parameter(dims.iter().position(|&earlier| earlier == dim).unwrap_or_else(
                || {
                    dims.push(dim);
                    dims.len() - 1
                },
            ))
        };
        let passed = given.into_iter().map(pass).collect();
        let family =
            self.blocks[caller].family.unwrap_or(if may_copy { self.plan.scopes.len() } else { 0 });
        let callee = self.copy(family, function, home, passed);
        let in_scope = self.blocks[caller].in_scope.clone();
        let call = Call { callee, dims, arguments: self.all(arguments, caller), in_scope };
        let node = self.node(Kind::Call(Box::new(call)), span, caller);
        self.plan.scopes[callee].calls.push(node);
        node
    }

    /// The scope that a family uses for a function called with these dimensions.
    fn copy(
        &mut self,
        family: usize,
        function: DefinitionId,
        home: BlockId,
        passed: Vec<Passed>,
    ) -> ScopeId {
        let key = (family, function, home, passed.clone());
        if let Some(&scope) = self.copies.get(&key) {
            return scope;
        }
        let scope = self.scope(self.name(function), self.blocks[home].scope);
        self.copies.insert(key, scope);

        let (dim_parameters, parameters, body) = parts(self.program, function);
        let mut dims = Vec::new();
        for (&dimension, passed) in dim_parameters.iter().zip(passed) {
            let dim = match passed {
                Passed::Visible(dim) => dim,
                Passed::Parameter(index) => {
                    if index == self.plan.scopes[scope].dims.len() {
                        let dim = self.fresh_dim(dimension, scope);
                        self.plan.scopes[scope].dims.push(dim);
                    }
                    self.plan.scopes[scope].dims[index]
                }
            };
            dims.push((dimension, dim));
        }
        let in_scope = self.blocks[home].in_scope.clone().with(dims.iter().map(|(_, dim)| *dim));
        let block = self.blocks.push(Block {
            outer: Some(home),
            dims,
            scope,
            in_scope,
            family: Some(family),
        });
        for (index, &parameter) in parameters.iter().enumerate() {
            let name = self.name(parameter);
            let argument = self.node(Kind::Parameter(index), name.span, block);
            let variable = self.variable(name, argument, block);
            self.bindings.insert((block, parameter), Binding::Variable(variable));
            self.plan.scopes[scope].parameters.push(variable);
        }
        self.plan.scopes[scope].body = self.expr(body, block);
        scope
    }
}

fn parts(program: &Program, function: DefinitionId) -> (&[DimensionId], &[DefinitionId], ExprId) {
    match &program[function].kind {
        DefinitionKind::Function { dimensions, parameters, body } => {
            (dimensions, parameters, *body)
        }
        _ => unreachable!("the front end calls only functions"),
    }
}
