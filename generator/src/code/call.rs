//! Compiles calls of recursive functions, and the arguments that they pass by name.
//!
//! A call passes a dimension by copying its tag to the parameter's. The code of a by-name argument
//! copies it back. That code also restores the frozen tags, since a recursive call may have changed
//! them meanwhile.

use super::unit::Compiler;
use super::{EXIT, Instruction, Register};
use crate::plan::{Dim, NodeId};

impl Compiler<'_> {
    pub fn call(&mut self, node: NodeId, dst: Register) {
        let (plan, analysis) = (self.plan, self.analysis);
        let (call, index) = (plan.call(node), self.layout.calls[&node]);
        let (parameters, to) = (&plan.scopes[call.callee].dims, self.functions[call.callee]);
        let first = dst + parameters.len() as Register;
        let by_value = (0..call.arguments.len())
            .filter(|&index| self.layout.by_value(plan, analysis, node, index));
        self.values(&by_value.map(|index| call.arguments[index]).collect::<Vec<_>>(), first);
        self.uses(first + 1);

        let direct = self.layout.direct[call.callee];
        self.in_real_context(&analysis[node].rank, |this| {
            if !direct {
                this.asm.emit(Instruction::Activate { dst: first, call: index });
            }
            (dst..)
                .zip(&call.dims)
                .for_each(|(dst, &dim)| this.asm.emit(Instruction::Save { dst, dim }));
            swaps(dst, parameters).for_each(|swap| this.asm.emit(swap));
            let compiled = &this.code.calls[index as usize];
            let (parent, lasts) = (compiled.parent, compiled.table.is_some());
            if direct {
                this.emit_for(node, Instruction::CallDirect { dst: first, parent, to });
            } else {
                this.emit_for(node, Instruction::Call { dst: first, to });
                this.asm.emit(if lasts {
                    Instruction::Move { dst: first, a: first + 1 }
                } else {
                    Instruction::Release { dst: first }
                });
            }
            swaps(dst, parameters).for_each(|swap| this.asm.emit(swap));
        });
        if first != dst {
            self.asm.emit(Instruction::Move { dst, a: first });
        }
    }

    pub fn arguments(&mut self, node: NodeId) {
        self.code.calls[self.layout.calls[&node] as usize].arguments = self.code.arguments.len();
        for index in 0..self.plan.call(node).arguments.len() {
            let mut entry = EXIT;
            if !self.layout.by_value(self.plan, self.analysis, node, index) {
                entry = self.asm.label();
                self.asm.place(entry);
                self.argument(node, index);
            }
            self.code.arguments.push(entry);
        }
    }

    fn argument(&mut self, node: NodeId, index: usize) {
        let call = self.plan.call(node);
        let (argument, compiled) =
            (call.arguments[index], &self.code.calls[self.layout.calls[&node] as usize]);
        let mut dims = Vec::new();
        for dim in self.analysis[argument].rank.iter() {
            let dst = 1 + dims.len() as Register;
            let frozen = compiled.frozen.binary_search(&dim);
            let fetch = match (self.analysis.moved_as(self.plan, call, dim), frozen) {
                (Some(inner), _) if inner != dim => Instruction::Save { dst, dim: inner },
                (None, Ok(place)) => Instruction::Frozen {
                    dst,
                    slot: (compiled.size - compiled.frozen.len() + place) as u32,
                },
                _ => continue,
            };
            self.asm.emit(fetch);
            dims.push(dim);
        }
        swaps(1, &dims).for_each(|swap| self.asm.emit(swap));
        let a = 1 + dims.len() as Register;
        let ending = self.ending(self.plan.scopes[call.callee].parameters[index]);
        self.unit(argument, a, &|_| {
            swaps(1, &dims).chain([Instruction::EndArgument { a }, ending]).collect()
        });
    }
}

fn swaps(first: Register, dims: &[Dim]) -> impl Iterator<Item = Instruction> {
    (first..).zip(dims).map(|(dst, &dim)| Instruction::Swap { dst, dim })
}
