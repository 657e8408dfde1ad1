//! Compiles expressions for their values. Each may use the registers from its `dst` up.

use lucid_frontend::core::Primitive;

use super::unit::Compiler;
use super::{Instruction, Pc, Register, TraceEvent};
use crate::comparison::Comparison;
use crate::plan::{Dim, NodeId, NodeKind, grow_stack};
use crate::warehouse::tags::is_shiftable;

impl Compiler<'_> {
    pub fn value(&mut self, node: NodeId, dst: Register) {
        self.uses(dst);
        grow_stack(|| match *self.plan.kind(node) {
            NodeKind::Literal(ref value) => {
                let word = self.heap.word(value.clone());
                self.code.constants.extend(self.heap.boxed(word).map(|_| word));
                self.asm.emit(Instruction::Load { dst, word });
            }
            NodeKind::Read(variable) => self.read(node, variable, dst),
            NodeKind::Apply(Primitive::Whole, ref whole) if !self.analysis[node].waits => {
                self.value(whole[0], dst)
            }
            NodeKind::Apply(primitive, ref operands) => self.apply(node, primitive, operands, dst),
            NodeKind::Record(ref names, ref fields) => {
                self.values(fields, dst);
                let record = self.code.records.len() as u32;
                self.emit_for(node, Instruction::Record { dst, record });
                self.code.records.push(names.clone());
            }
            NodeKind::Intrinsic(ref operation, ref operands) => {
                self.values(operands, dst);
                let (intrinsic, count) = (self.code.intrinsics.len() as u32, operands.len() as u32);
                self.emit_for(node, Instruction::Intrinsic { dst, intrinsic, count });
                self.code.intrinsics.push(operation.clone());
            }
            NodeKind::Gather { dim, count, body } => self.gather(node, dim, count, body, dst),
            NodeKind::Logic { left, .. } => {
                self.value(left, dst);
                self.finish_logic(node, dst);
            }
            NodeKind::If { condition, then, otherwise } => {
                let (second, end) = (self.asm.label(), self.asm.label());
                let undecided = self.undecided(node, condition, dst, end);
                self.branch(condition, dst, false, second, undecided);
                self.value(then, dst);
                self.asm.emit(Instruction::Jump { to: end });
                self.asm.place(second);
                self.value(otherwise, dst);
                self.asm.place(end);
            }
            NodeKind::Tag(dim) => {
                self.asm.emit(Instruction::Tag { dst, dim, by: self.here.offsets.get(dim) })
            }
            NodeKind::At { body, dim, tag } => self.at(node, body, dim, tag, dst),
            NodeKind::Search { dim, condition } => self.search(node, dim, condition, dst),
            NodeKind::Call(_) => self.call(node, dst),
            NodeKind::Procedure { ref arguments, .. } => {
                self.values(arguments, dst);
                self.asm.emit(Instruction::CallProcedure { count: arguments.len() as u32 });
            }
            NodeKind::Parameter(_) => unreachable!("a parameter is always cached"),
        });
    }

    pub fn values(&mut self, nodes: &[NodeId], dst: Register) {
        (dst..).zip(nodes).for_each(|(dst, &node)| self.value(node, dst));
    }

    /// Compiles a node, and returns the register with its value: `dst`, unless it is in one
    /// already.
    pub fn operand(&mut self, node: NodeId, dst: Register) -> Register {
        self.uses(dst);
        self.register_of(node).unwrap_or_else(|| {
            self.value(node, dst);
            dst
        })
    }

    /// The registers that hold two operands.
    pub fn operands(&mut self, both: &[NodeId], dst: Register) -> (Register, Register) {
        let a = self.operand(both[0], dst);
        (a, self.operand(both[1], if a == dst { dst + 1 } else { dst }))
    }

    /// The label to go to when `decider`, which chooses what `node` evaluates, has no usable value.
    /// If `decider` is awaited, the code there notes that `node` may still turn out to be `eod`.
    pub fn undecided(&mut self, node: NodeId, decider: NodeId, dst: Register, end: Pc) -> Pc {
        if !(self.analysis[decider].waits && self.analysis[node].may_end) {
            return end;
        }
        self.out_of_line(|this| {
            this.asm.emit(Instruction::MarkMayEnd { dst });
            this.asm.emit(Instruction::Jump { to: end });
        })
    }

    fn apply(&mut self, node: NodeId, primitive: Primitive, operands: &[NodeId], dst: Register) {
        use Primitive::{Add, Divide, Multiply, Remainder, Subtract};
        let instruction = if let Some(comparison) = Comparison::of(primitive) {
            let (a, b) = self.operands(operands, dst);
            Instruction::Compare { comparison, primitive, dst, a, b }
        } else if let (Primitive::IsEod, Some(dim)) = (primitive, self.here.searching) {
            self.values(operands, dst);
            Instruction::IsEnd { dst, dim }
        } else if !matches!(primitive, Add | Subtract | Multiply | Divide | Remainder) {
            self.values(operands, dst);
            Instruction::Apply { primitive, dst, count: operands.len() as u32 }
        } else if let Some(k) = self.plan.integer(operands[1]) {
            let a = self.operand(operands[0], dst);
            match primitive {
                Add => Instruction::AddInt { dst, a, k },
                Subtract => Instruction::SubtractInt { dst, a, k },
                Multiply => Instruction::MultiplyInt { dst, a, k },
                Divide => Instruction::DivideInt { dst, a, k },
                _ => Instruction::RemainderInt { dst, a, k },
            }
        } else {
            let (a, b) = self.operands(operands, dst);
            match primitive {
                Add => Instruction::Add { dst, a, b },
                Subtract => Instruction::Subtract { dst, a, b },
                Multiply => Instruction::Multiply { dst, a, b },
                Divide => Instruction::Divide { dst, a, b },
                _ => Instruction::Remainder { dst, a, b },
            }
        };
        self.emit_for(node, instruction);
    }

    fn at(&mut self, node: NodeId, body: NodeId, dim: Dim, tag: NodeId, dst: Register) {
        if let Some(by) = self.plan.shift(dim, tag)
            && self.assume_integer(dim)
        {
            return self.within(
                |here| here.offsets.set(dim, here.offsets.get(dim) + by),
                |this| this.value(body, dst),
            );
        }
        let is_integer = self.plan.integer(tag).is_some_and(is_shiftable) && !self.here.slow;
        let end = self.asm.label();
        let general = |this: &mut Self| {
            let to = this.undecided(node, tag, dst, end);
            this.emit_for(tag, Instruction::Enter { dst, dim, to });
            this.within(|here| here.replace(dim, is_integer), |this| this.value(body, dst + 1));
            this.asm.emit(Instruction::Leave { dst, dim });
        };
        self.value(tag, dst);
        if let Some(slot) = self.slot_keyed_by(body, dim) {
            let to = self.out_of_line(|this| {
                general(this);
                this.asm.emit(Instruction::Jump { to: end });
            });
            self.asm.emit(Instruction::PeekAt { dst, slot, to });
        } else {
            general(self);
        }
        self.asm.place(end);
    }

    fn gather(&mut self, node: NodeId, dim: Dim, count: NodeId, body: NodeId, dst: Register) {
        let (again, end) = (self.asm.label(), self.asm.label());
        self.value(count, dst);
        let to = self.undecided(node, count, dst, end);
        self.emit_for(node, Instruction::Gather { waits: self.analysis[body].waits, dst, dim, to });
        self.asm.place(again);
        self.trace(TraceEvent::Step, 0);
        self.within(|here| here.replace(dim, true), |this| this.value(body, dst));
        self.emit_for(node, Instruction::Collect { dst, dim, to: again });
        self.asm.place(end);
    }

    fn search(&mut self, node: NodeId, dim: Dim, condition: NodeId, dst: Register) {
        let (again, found, stopped, end) =
            (self.asm.label(), self.asm.label(), self.asm.label(), self.asm.label());
        let waits = self.analysis[node].waits;
        self.in_real_context(&[dim].into_iter().collect(), |this| {
            this.asm.emit(Instruction::Save { dst, dim });
            if waits {
                this.asm.emit(Instruction::ResumeSearch { dim });
            }
            this.asm.place(again);
            this.trace(TraceEvent::Step, 0);
            if waits {
                this.asm.emit(Instruction::MarkSearch { dim });
            }
            let undecided = this.undecided(node, condition, dst + 1, stopped);
            this.within(
                |here| here.searching = Some(dim),
                |this| this.branch(condition, dst + 1, true, found, undecided),
            );
            this.emit_for(node, Instruction::Step { dst: dst + 1, dim, to: again });
            this.asm.place(stopped);
            this.asm.emit(Instruction::Jump { to: end });
            this.asm.place(found);
            this.asm.emit(Instruction::Tag { dst: dst + 1, dim, by: 0 });
            this.asm.place(end);
            this.asm.emit(Instruction::Leave { dst, dim });
        });
    }
}
