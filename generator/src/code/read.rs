//! Compiles reads of variables: a quick look in the warehouse, and a demand out of line.

use super::unit::Compiler;
use super::{ActivationRef, Instruction, Register, SlotRef, TraceEvent, Tracing};
use crate::plan::{Dim, NodeId, NodeKind, VarId};
use crate::warehouse::KeyLevel;

impl Compiler<'_> {
    pub fn read(&mut self, node: NodeId, variable: VarId, dst: Register) {
        if let Some(a) = self.register_of(node) {
            return self.asm.emit(Instruction::Move { dst, a });
        }
        if !self.plan.variables[variable].cached {
            let index = self.code.inlined.len() as u32;
            self.code.inlined.push((variable, self.here.inlined));
            return self.within(
                |here| here.inlined = Some(index),
                |this| this.value(this.plan.variables[variable].body, dst),
            );
        }
        let Some(mut peek) = self.peek(variable, dst) else {
            return self.demand(node, variable, dst);
        };
        let end = self.asm.label();
        let missing = self.out_of_line(|this| {
            this.demand(node, variable, dst);
            this.asm.emit(Instruction::Jump { to: end });
        });
        peek.target().into_iter().for_each(|to| *to = missing);
        self.asm.emit(peek);
        self.asm.place(end);
    }

    /// The register of a parameter of a function that has no activation.
    pub fn register_of(&self, node: NodeId) -> Option<Register> {
        let NodeKind::Read(variable) = *self.plan.kind(node) else { return None };
        let variable = &self.plan.variables[variable];
        match self.plan.kind(variable.body) {
            NodeKind::Parameter(index) if self.layout.direct[variable.scope] => {
                Some(*index as Register)
            }
            _ => None,
        }
    }

    /// The slot of the variable that `node` reads, if `dim` alone is its key.
    pub fn slot_keyed_by(&self, node: NodeId, dim: Dim) -> Option<SlotRef> {
        let NodeKind::Read(variable) = *self.plan.kind(node) else { return None };
        let is_keyed =
            matches!(&self.code.variables[variable].table.key[..], [level] if level.dim == dim);
        self.slot(variable).filter(|_| is_keyed)
    }

    fn home_of(&self, variable: VarId) -> ActivationRef {
        self.layout.home(self.plan, self.here.scope, self.plan.variables[variable].scope)
    }

    /// The slot at which to peek. Code that explains has none, so that it reports every read.
    fn slot(&self, variable: VarId) -> Option<SlotRef> {
        let index = self.code.variables[variable].table.slot;
        match self.home_of(variable) {
            _ if self.tracing == Tracing::Demands => None,
            ActivationRef::Root => Some(SlotRef { index, local: false }),
            ActivationRef::Out(0) => Some(SlotRef { index, local: true }),
            ActivationRef::Out(_) => None,
        }
    }

    fn peek(&self, variable: VarId, dst: Register) -> Option<Instruction> {
        let (slot, to) = (self.slot(variable)?, 0);
        let by = |dim| self.here.offsets.get(dim);
        Some(match &self.code.variables[variable].table.key[..] {
            [] => Instruction::Peek0 { dst, slot, to },
            [KeyLevel { dim, .. }] => {
                Instruction::Peek1 { dst, slot, dim: *dim, by: by(*dim).try_into().ok()?, to }
            }
            [outer, inner] => {
                let dims = [outer.dim.raw().try_into().ok()?, inner.dim.raw().try_into().ok()?];
                let by = [by(outer.dim).try_into().ok()?, by(inner.dim).try_into().ok()?];
                Instruction::Peek2 { dst, slot, dims, by, to }
            }
            _ => return None,
        })
    }

    fn demand(&mut self, node: NodeId, variable: VarId, dst: Register) {
        let (analysis, home) = (self.analysis, self.home_of(variable));
        self.in_real_context(&analysis[node].rank, |this| {
            this.emit_for(node, Instruction::Demand { dst, variable, home });
            this.trace(TraceEvent::Read(variable, home), dst);
        });
        if analysis[node].waits {
            self.asm.emit(Instruction::Await { dst });
        }
    }
}
