//! Compiles conditions to jumps.

use lucid_frontend::core::Primitive;

use super::unit::Compiler;
use super::{Condition, Instruction, InstructionInfo, Pc, Register};
use crate::comparison::Comparison;
use crate::plan::{NodeId, NodeKind, grow_stack};

/// The largest right side of `and` or `or` that is compiled twice, in nodes.
const SMALL: usize = 40;

impl Compiler<'_> {
    /// Jumps to `to` if the condition equals `sense`. If it is not a boolean, the code puts the
    /// value of the enclosing expression in `dst`, and jumps to `undecided`.
    pub fn branch(&mut self, node: NodeId, dst: Register, sense: bool, to: Pc, undecided: Pc) {
        let test = Condition { primitive: None, sense, dst, undecided };
        grow_stack(|| match *self.plan.kind(node) {
            NodeKind::Apply(primitive, ref both)
                if let Some(comparison) = Comparison::of(primitive) =>
            {
                let comparison = comparison.for_sense(sense);
                let instruction = match (self.plan.tag(both[0]), self.plan.integer(both[1])) {
                    (Some(dim), Some(k))
                        if i32::try_from(k).is_ok() && self.assume_integer(dim) =>
                    {
                        let k = k - self.here.offsets.get(dim);
                        Instruction::JumpIfTag { comparison, dim, to, k }
                    }
                    (_, Some(k)) => {
                        Instruction::JumpIfInt { comparison, a: self.operand(both[0], dst), to, k }
                    }
                    _ => {
                        let (a, b) = self.operands(both, dst);
                        Instruction::JumpIf { comparison, a, b, to }
                    }
                };
                self.test(node, instruction, Condition { primitive: Some(primitive), ..test });
            }
            NodeKind::Apply(Primitive::Not, ref operand) if self.is_boolean(operand[0]) => {
                self.branch(operand[0], dst, !sense, to, undecided);
            }
            NodeKind::Logic { decisive, left, right }
                if !self.here.slow
                    && !self.analysis[node].waits
                    && self.is_boolean(left)
                    && self.is_boolean(right)
                    && self.is_small(right) =>
            {
                let end = self.asm.label();
                // The right side may still decide when the left is an error or `eod`.
                let left_undecided = self.out_of_line(|this| {
                    this.within(|here| here.slow = true, |this| this.finish_logic(node, dst));
                    this.test(node, Instruction::Branch { sense, a: dst, to }, test);
                    this.asm.emit(Instruction::Jump { to: end });
                });
                let decided = if decisive == sense { to } else { end };
                self.branch(left, dst, decisive, decided, left_undecided);
                self.branch(right, dst, sense, to, undecided);
                self.asm.place(end);
            }
            _ => {
                let a = self.operand(node, dst);
                self.test(node, Instruction::Branch { sense, a, to }, test);
            }
        });
    }

    fn test(&mut self, node: NodeId, instruction: Instruction, test: Condition) {
        self.uses(test.dst);
        self.asm.emit_at(instruction, InstructionInfo { test: Some(test), ..self.site(node) });
    }

    /// The rest of `and` or `or`, whose left side is in `dst`.
    pub fn finish_logic(&mut self, node: NodeId, dst: Register) {
        let NodeKind::Logic { decisive, left, right } = *self.plan.kind(node) else {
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
            NodeKind::Apply(Primitive::Not | Primitive::IsEod | Primitive::IsError, _)
            | NodeKind::Logic { .. } => true,
            NodeKind::Apply(primitive, _) => Comparison::of(*primitive).is_some(),
            _ => false,
        }
    }

    fn is_small(&self, node: NodeId) -> bool {
        let mut unseen = vec![node];
        for _ in 0..SMALL {
            let Some(node) = unseen.pop() else { return true };
            match self.plan.kind(node) {
                NodeKind::Read(variable) if !self.plan.variables[*variable].cached => {
                    unseen.push(self.plan.variables[*variable].body)
                }
                kind => unseen.extend(kind.children()),
            }
        }
        false
    }
}
