//! Declares dimensions, and expands the forms that depend on which one a name stands for.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::Span;
use lucid_frontend::core::{DimensionId, ExprId, ExprKind, Pair, Primitive};

use super::{BlockCopy, BlockId, Expander};
use crate::intrinsic::{ContextOp, DimensionInfo, Intrinsic};
use crate::plan::contexts::{ContextChange, NewContext};
use crate::plan::{Dim, Dimension, NodeId, NodeKind, ScopeId};

impl Expander<'_> {
    pub(super) fn dim(&self, dimension: DimensionId, block: BlockId) -> Dim {
        let mut visible = self.outward(block).flat_map(|block| &self.blocks[block].dims);
        let found = visible.find(|(declared, _)| *declared == dimension);
        found.expect("the front end resolves dimensions").1
    }

    pub(super) fn info(&self, dim: Dim) -> DimensionInfo {
        self.plan.dimensions[dim].info.clone()
    }

    pub(super) fn fresh_dim(
        &mut self,
        declaration: DimensionId,
        name: Arc<str>,
        scope: ScopeId,
    ) -> Dim {
        let tags = self.program.tag_sets.get(&declaration).cloned();
        self.declarations.push(declaration);
        self.plan.dimensions.push(Dimension { info: DimensionInfo { name, tags }, scope })
    }

    /// Adds a block in which these dimensions are new. One that a context can name gets a prime
    /// if it hides another, so that `[d: 1]` keeps meaning the `d` that was written.
    pub(super) fn declare(&mut self, mut block: BlockCopy, dimensions: &[DimensionId]) -> BlockId {
        block.dims.clear();
        for &dimension in dimensions {
            let mut name = self.program[dimension].clone();
            let is_named = self.named.contains(&dimension);
            block.named.retain(|&outer| self.declarations[outer] != dimension);
            while is_named && block.named.iter().any(|&outer| *self.info(outer).name == name) {
                name.push('\'');
            }
            let dim = self.fresh_dim(dimension, name.into(), block.scope);
            block.dims.push((dimension, dim));
            block.in_scope.insert(dim);
            block.named.extend(is_named.then_some(dim));
        }
        self.blocks.push(block)
    }

    /// Converts between a tag and its position, if the dimension has a tag set.
    pub(super) fn convert(
        &mut self,
        conversion: fn(DimensionInfo) -> ContextOp,
        dim: Dim,
        node: NodeId,
        block: BlockId,
    ) -> NodeId {
        let info = self.info(dim);
        if info.tags.is_none() {
            return node;
        }
        let intrinsic = Arc::new(Intrinsic::Pure(conversion(info)));
        self.node(NodeKind::Intrinsic(intrinsic, vec![node]), self.plan.nodes[node].span, block)
    }

    pub(super) fn within(
        &mut self,
        dimension: DimensionId,
        body: ExprId,
        span: Span,
        block: BlockId,
    ) -> NodeId {
        let (dim, mut then) = (self.dim(dimension, block), self.expr(body, block));
        let Some(tags) = self.info(dim).tags else { return then };
        for (comparison, end) in
            [(Primitive::GreaterOrEqual, tags.first), (Primitive::LessOrEqual, tags.last)]
        {
            let Some(end) = end else { continue };
            let [position, end, otherwise] = [
                NodeKind::Tag(dim),
                NodeKind::Literal(Value::Int(end)),
                NodeKind::Literal(Value::Eod),
            ]
            .map(|kind| self.node(kind, span, block));
            let condition =
                self.node(NodeKind::Apply(comparison, vec![position, end]), span, block);
            then = self.node(NodeKind::If { condition, then, otherwise }, span, block);
        }
        then
    }

    pub(super) fn context(&mut self, pairs: &[Pair], block: BlockId) -> NodeKind {
        let entry = |pair: &Pair| (self.info(self.dim(pair.dimension, block)), pair.last.is_some());
        let intrinsic = Intrinsic::Pure(ContextOp::Context(pairs.iter().map(entry).collect()));
        let operands = pairs.iter().flat_map(Pair::operands).map(|tag| self.expr(tag, block));
        NodeKind::Intrinsic(Arc::new(intrinsic), operands.collect())
    }

    pub(super) fn dimension_set(&self, dimensions: &[DimensionId], block: BlockId) -> NodeKind {
        let name = |&dimension: &DimensionId| self.info(self.dim(dimension, block)).name;
        let mut names: Vec<_> = dimensions.iter().map(name).collect();
        names.sort();
        names.dedup();
        let set = Value::set(names.into_iter().map(Value::Word).collect());
        NodeKind::Literal(set.expect("names from one source are within the limits"))
    }

    /// Expands `body @ context`, to a node that `contexts::resolve` finishes later.
    pub(super) fn change(
        &mut self,
        body: ExprId,
        context: ExprId,
        span: Span,
        block: BlockId,
    ) -> NodeId {
        let body = self.expr(body, block);
        let mut operands = vec![body];
        let target = match &self.program[context].kind {
            ExprKind::Context(pairs) if pairs.is_empty() => return body,
            ExprKind::Context(pairs) => {
                let expand = |pair: &Pair| {
                    let dim = self.dim(pair.dimension, block);
                    let mut position = |tag| {
                        let tag = self.expr(tag, block);
                        operands.push(tag);
                        self.convert(ContextOp::Position, dim, tag, block)
                    };
                    (dim, position(pair.tag), pair.last.map(position))
                };
                NewContext::Literal(pairs.iter().map(expand).collect())
            }
            _ => {
                operands.push(self.expr(context, block));
                NewContext::Computed(operands[1], self.blocks[block].named.clone())
            }
        };
        let node = self.node(NodeKind::Apply(Primitive::Array, operands), span, block);
        self.changes.push(ContextChange { node, body, target });
        node
    }
}
