//! Compiles conditions to jumps.

use lucid_frontend::core::Primitive;

use super::unit::Compiler;
use super::{Instruction, Pc, Register, Site, Test};
use crate::comparison::Comparison;
use crate::plan::{Kind, NodeId, deeper};

/// The largest right side of `and` or `or` that is compiled twice, in nodes.
const SMALL: usize = 40;

impl Compiler<'_> {
    /// Jumps to `to` if the condition is `sense`. If it is no boolean, goes to `undecided` with
    /// what the whole expression then gives in `dst`.
    pub fn branch(&mut self, node: NodeId, dst: Register, sense: bool, to: Pc, undecided: Pc) {
        let test = Test { primitive: None, sense, dst, undecided };
        deeper(|| match *self.plan.kind(node) {
            Kind::Apply(primitive, ref both)
                if let Some(comparison) = Comparison::of(primitive) =>
            {
                let comparison = comparison.being(sense);
                let instruction = match (self.plan.tag(both[0]), self.plan.integer(both[1])) {
                    (Some(dim), Some(k))
                        if i32::try_from(k).is_ok() && self.assume_integer(dim) =>
                    {
                        Instruction::JumpIfTag {
                            comparison,
                            dim,
                            to,
                            k: k - self.here.offsets.get(dim),
                        }
                    }
                    (_, Some(k)) => {
                        Instruction::JumpIfInt { comparison, a: self.operand(both[0], dst), to, k }
                    }
                    _ => {
                        let (a, b) = self.operands(both, dst);
                        Instruction::JumpIf { comparison, a, b, to }
                    }
                };
                self.test(node, instruction, Test { primitive: Some(primitive), ..test });
            }
            Kind::Apply(Primitive::Not, ref operand) if self.is_boolean(operand[0]) => {
                self.branch(operand[0], dst, !sense, to, undecided);
            }
            Kind::Logic { decisive, left, right }
                if !self.here.slow
                    && !self.facts[node].waits
                    && self.is_boolean(left)
                    && self.is_boolean(right)
                    && self.is_small(right) =>
            {
                let end = self.asm.label();
                // The right side may still decide when the left is an error or `eod`.
                let left_undecided = self.aside(|this| {
                    this.within(|here| here.slow = true, |this| this.finish_logic(node, dst));
                    this.test(node, Instruction::Branch { sense, a: dst, to }, test);
                    this.asm.emit(Instruction::Jump { to: end });
                });
                self.branch(
                    left,
                    dst,
                    decisive,
                    if decisive == sense { to } else { end },
                    left_undecided,
                );
                self.branch(right, dst, sense, to, undecided);
                self.asm.place(end);
            }
            _ => {
                let a = self.operand(node, dst);
                self.test(node, Instruction::Branch { sense, a, to }, test);
            }
        });
    }

    fn test(&mut self, node: NodeId, instruction: Instruction, test: Test) {
        self.uses(test.dst);
        self.asm.emit_at(instruction, Site { test: Some(test), ..self.site(node) });
    }

    /// The rest of `and` or `or`, whose left side is in `dst`.
    pub fn finish_logic(&mut self, node: NodeId, dst: Register) {
        let Kind::Logic { decisive, left, right } = *self.plan.kind(node) else {
            unreachable!("not `and` or `or`")
        };
        let end = self.asm.label();
        let to = self.undecided(node, left, dst, end);
        self.asm.emit(Instruction::Decide { decisive, dst, to });
        self.value(right, dst + 1);
        self.emit_for(node, Instruction::Combine { decisive, dst });
        self.asm.place(end);
    }

    /// Whether an expression is a boolean whenever it is not `eod` or an error.
    fn is_boolean(&self, node: NodeId) -> bool {
        match self.plan.kind(node) {
            Kind::Apply(Primitive::Not | Primitive::IsEod | Primitive::IsError, _)
            | Kind::Logic { .. } => true,
            Kind::Apply(primitive, _) => Comparison::of(*primitive).is_some(),
            _ => false,
        }
    }

    fn is_small(&self, node: NodeId) -> bool {
        let mut unseen = vec![node];
        for _ in 0..SMALL {
            let Some(node) = unseen.pop() else { return true };
            match self.plan.kind(node) {
                Kind::Read(variable) if !self.plan.variables[*variable].cached => {
                    unseen.push(self.plan.variables[*variable].body)
                }
                kind => unseen.extend(kind.children()),
            }
        }
        false
    }
}
