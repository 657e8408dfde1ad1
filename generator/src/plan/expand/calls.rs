//! Expands calls. A function is inlined where that is allowed, and otherwise becomes a scope that
//! several calls share.

use dmf_core::value::Span;
use lucid_frontend::core::{DefinitionId, DefinitionKind, DimensionId, ExprId, Program};

use super::{Binding, BlockCopy, BlockId, Expander, Passed};
use crate::plan::{Call, Dim, NodeId, NodeKind, ScopeId};

impl Expander<'_> {
    pub(super) fn call(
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
        // Blocks count toward the budget too, since nested calls add their nodes only as they
        // return.
        let may_copy = self.plan.nodes.len() + self.blocks.len() < self.budget;
        if may_copy && !self.recursive.contains(&function) {
            let dims = dim_parameters.iter().copied().zip(given).collect();
            let block = self.blocks.push(BlockCopy {
                outer: Some(home),
                dims,
                ..self.blocks[caller].clone()
            });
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
            let index = dims.iter().position(|&earlier| earlier == dim).unwrap_or_else(|| {
                dims.push(dim);
                dims.len() - 1
            });
            Passed::Parameter(index, self.declarations[dim], self.info(dim).name)
        };
        let passed = given.iter().chain(&self.blocks[caller].named).copied().map(pass).collect();
        let family =
            self.blocks[caller].family.unwrap_or(if may_copy { self.plan.scopes.len() } else { 0 });
        let callee = self.copy(family, function, home, passed);
        let in_scope = self.blocks[caller].in_scope.clone();
        let call = Call { callee, dims, arguments: self.all(arguments, caller), in_scope };
        let node = self.node(NodeKind::Call(Box::new(call)), span, caller);
        self.plan.scopes[callee].calls.push(node);
        node
    }

    /// The scope that a family uses for a function called with these dimensions: one for each
    /// of its parameters, and then those that a context can name.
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
        let mut given = Vec::new();
        for passed in passed {
            let dim = match passed {
                Passed::Visible(dim) => dim,
                Passed::Parameter(index, declaration, name) => {
                    if index == self.plan.scopes[scope].dims.len() {
                        let dim = self.fresh_dim(declaration, name, scope);
                        self.plan.scopes[scope].dims.push(dim);
                    }
                    self.plan.scopes[scope].dims[index]
                }
            };
            given.push(dim);
        }
        let in_scope = self.blocks[home].in_scope.clone().with(given.iter().copied());
        let named = given.split_off(dim_parameters.len());
        let dims = dim_parameters.iter().copied().zip(given).collect();
        let (outer, family) = (Some(home), Some(family));
        let block = self.blocks.push(BlockCopy { outer, dims, scope, in_scope, named, family });
        for (index, &parameter) in parameters.iter().enumerate() {
            let name = self.name(parameter);
            let argument = self.node(NodeKind::Parameter(index), name.span, block);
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
