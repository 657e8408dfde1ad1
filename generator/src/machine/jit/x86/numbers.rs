//! Arithmetic and comparisons: integers in line, and floats out of line.

use std::cmp::Ordering::{Equal, Greater, Less};

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use lucid_frontend::core::Primitive::{self, Add, Divide, Multiply, Remainder, Subtract};

use super::writer::{BOXED, EOD, FALSE, FLOAT, INT, TRUE, Writer, tag, word};
use crate::code::{Instruction, Register};
use crate::comparison::Comparison;

#[derive(Clone, Copy)]
enum Operand {
    In(Register),
    Constant(i64),
}

use Operand::{Constant, In};

impl Writer<'_> {
    pub fn numbers(&mut self, instruction: Instruction) -> Option<()> {
        match instruction {
            Instruction::Add { dst, a, b } => self.arithmetic(Add, dst, a, In(b)),
            Instruction::Subtract { dst, a, b } => self.arithmetic(Subtract, dst, a, In(b)),
            Instruction::Multiply { dst, a, b } => self.arithmetic(Multiply, dst, a, In(b)),
            Instruction::Divide { dst, a, b } => self.arithmetic(Divide, dst, a, In(b)),
            Instruction::Remainder { dst, a, b } => self.arithmetic(Remainder, dst, a, In(b)),
            Instruction::AddInt { dst, a, k } => self.arithmetic(Add, dst, a, Constant(k)),
            Instruction::SubtractInt { dst, a, k } => {
                self.arithmetic(Subtract, dst, a, Constant(k))
            }
            Instruction::MultiplyInt { dst, a, k } => {
                self.arithmetic(Multiply, dst, a, Constant(k))
            }
            Instruction::DivideInt { dst, a, k } => self.arithmetic(Divide, dst, a, Constant(k)),
            Instruction::RemainderInt { dst, a, k } => {
                self.arithmetic(Remainder, dst, a, Constant(k))
            }
            Instruction::JumpIf { comparison, a, b, to } => {
                self.compare(comparison, a, In(b), self.start(to), self.next())
            }
            Instruction::JumpIfInt { comparison, a, k, to } => {
                self.compare(comparison, a, Constant(k), self.start(to), self.next())
            }
            Instruction::JumpIfTag { comparison, dim, k, to } => {
                asm!(self; mov rcx, QWORD k; cmp [r12 + tag(dim)], rcx);
                self.jump_if(comparison, self.start(to));
            }
            Instruction::Compare { comparison, dst, a, b, .. } => {
                let (holds, fails, next) =
                    (self.ops.new_dynamic_label(), self.ops.new_dynamic_label(), self.next());
                self.compare(comparison, a, In(b), holds, fails);
                asm!(self; =>fails);
                self.set_kind(dst, FALSE);
                asm!(self; jmp =>next; =>holds);
                self.set_kind(dst, TRUE);
            }
            Instruction::IsEnd { dst, .. } => {
                let stop = self.stop();
                asm!(self; cmp QWORD [rbx + word(dst)], BOXED; je =>stop);
                return self.function(Primitive::IsEod, dst, 1);
            }
            Instruction::Apply { primitive, dst, count } => {
                return self.function(primitive, dst, count);
            }
            _ => return None,
        }
        Some(())
    }

    /// Reads two integers into `rax` and `rcx`, or jumps.
    fn load_ints(&mut self, a: Register, b: Operand, otherwise: DynamicLabel) {
        self.load_int(a, otherwise);
        match b {
            In(b) => {
                asm!(self; cmp QWORD [rbx + word(b)], INT; jne =>otherwise; mov rcx, [rbx + word(b) + 8])
            }
            Constant(k) => asm!(self; mov rcx, QWORD k),
        }
    }

    /// Reads a number into `xmm0` or `xmm1`, or stops. An integer must be small, so it is exact.
    #[expect(clippy::useless_conversion, reason = "`dynasm!` converts the register's number")]
    fn load_float(&mut self, xmm: u8, from: Operand) {
        let stop = self.stop();
        match from {
            In(from) => asm!(self
                ; movq Rx(xmm), QWORD [rbx + word(from) + 8]
                ; cmp QWORD [rbx + word(from)], FLOAT; je >loaded
                ; cmp QWORD [rbx + word(from)], INT; jne =>stop
                ; movsxd rax, DWORD [rbx + word(from) + 8]
                ; cmp rax, [rbx + word(from) + 8]; jne =>stop
                ; cvtsi2sd Rx(xmm), rax
                ; loaded:
            ),
            Constant(k) if k.unsigned_abs() < 1 << 53 => {
                asm!(self; mov rax, QWORD (k as f64).to_bits() as i64; movq Rx(xmm), rax)
            }
            Constant(_) => asm!(self; jmp =>stop),
        }
    }

    fn store_float(&mut self, dst: Register) {
        self.set_kind(dst, FLOAT);
        asm!(self; movq QWORD [rbx + word(dst) + 8], xmm0);
    }

    fn arithmetic(&mut self, primitive: Primitive, dst: Register, a: Register, b: Operand) {
        let (stop, next) = (self.stop(), self.next());
        let floats = self.aside(move |this| {
            this.load_float(0, In(a));
            this.load_float(1, b);
            match primitive {
                Add => asm!(this; addsd xmm0, xmm1),
                Subtract => asm!(this; subsd xmm0, xmm1),
                Multiply => asm!(this; mulsd xmm0, xmm1),
                Divide => asm!(this; movq rax, xmm1; add rax, rax; jz =>stop; divsd xmm0, xmm1),
                _ => asm!(this; jmp =>stop),
            }
            this.store_float(dst);
            asm!(this; jmp =>next);
        });
        self.load_ints(a, b, floats);
        match primitive {
            Add => asm!(self; add rax, rcx; jo =>stop),
            Subtract => asm!(self; sub rax, rcx; jo =>stop),
            Multiply => asm!(self; imul rax, rcx; jo =>stop),
            _ => self.divide(primitive == Remainder, dst, b),
        }
        self.store_int(dst);
    }

    /// Leaves the quotient or remainder of `rax` and `rcx` in `rax`.
    fn divide(&mut self, remainder: bool, dst: Register, divisor: Operand) {
        let (stop, next) = (self.stop(), self.next());
        let pick = move |this: &mut Self| {
            if remainder {
                asm!(this; mov rax, rdx);
            }
        };
        let in_full = self.aside(move |this| {
            asm!(this; lea rdx, [rcx + 1]; cmp rdx, 1; jbe =>stop; cqo; idiv rcx);
            pick(this);
            this.store_int(dst);
            asm!(this; jmp =>next);
        });
        if let Constant(k @ 2..) = divisor {
            // Granlund and Montgomery: for 63-bit dividends, a multiplication and a shift are exact.
            let bits = (k - 1).ilog2() + 1;
            let multiplier = (1u128 << (63 + bits)).div_ceil(k as u128) as u64;
            asm!(self
                ; test rax, rax; js =>in_full
                ; mov rsi, rax
                ; mov rdx, QWORD multiplier as i64
                ; mul rdx
                ; shr rdx, (bits - 1) as i8
            );
            if remainder {
                asm!(self; imul rdx, rcx; mov rax, rsi; sub rax, rdx);
            } else {
                asm!(self; mov rax, rdx);
            }
        } else {
            asm!(self
                ; mov rdx, rax; or rdx, rcx; shr rdx, 32; jnz =>in_full
                ; test ecx, ecx; jz =>stop
                ; div ecx
            );
            pick(self);
        }
    }

    /// Jumps to `holds`, or else goes on at `fails`, which must come next.
    fn compare(
        &mut self,
        comparison: Comparison,
        a: Register,
        b: Operand,
        holds: DynamicLabel,
        fails: DynamicLabel,
    ) {
        let stop = self.stop();
        let floats = self.aside(move |this| {
            this.load_float(0, In(a));
            this.load_float(1, b);
            let [less, equal, greater] = [Less, Equal, Greater]
                .map(|ordering| if comparison.holds(ordering) { holds } else { fails });
            asm!(this; ucomisd xmm0, xmm1; jp =>stop; ja =>greater; jb =>less; jmp =>equal);
        });
        self.load_ints(a, b, floats);
        asm!(self; cmp rax, rcx);
        self.jump_if(comparison, holds);
    }

    fn jump_if(&mut self, comparison: Comparison, to: DynamicLabel) {
        match [Less, Equal, Greater].map(|ordering| comparison.holds(ordering)) {
            [true, false, false] => asm!(self; jl =>to),
            [true, true, false] => asm!(self; jle =>to),
            [false, true, false] => asm!(self; je =>to),
            [true, false, true] => asm!(self; jne =>to),
            [false, true, true] => asm!(self; jge =>to),
            _ => asm!(self; jg =>to),
        }
    }

    fn function(&mut self, primitive: Primitive, dst: Register, count: u32) -> Option<()> {
        let (stop, next) = (self.stop(), self.next());
        match (primitive, count) {
            (Primitive::Min | Primitive::Max, 2..=4) => {
                self.load_int(dst, stop);
                for other in dst + 1..dst + count {
                    asm!(self; cmp QWORD [rbx + word(other)], INT; jne =>stop; mov rcx, [rbx + word(other) + 8]; cmp rcx, rax);
                    if primitive == Primitive::Min {
                        asm!(self; cmovl rax, rcx)
                    } else {
                        asm!(self; cmovg rax, rcx)
                    }
                }
                self.store_int(dst);
            }
            (Primitive::Abs | Primitive::Negate, 1) => {
                let is_abs = primitive == Primitive::Abs;
                let float = self.aside(move |this| {
                    asm!(this; cmp QWORD [rbx + word(dst)], FLOAT; jne =>stop; mov rax, [rbx + word(dst) + 8]);
                    if is_abs { asm!(this; btr rax, 63) } else { asm!(this; btc rax, 63) }
                    asm!(this; mov [rbx + word(dst) + 8], rax; jmp =>next);
                });
                self.load_int(dst, float);
                asm!(self; mov rcx, rax; neg rax; jo =>stop);
                if is_abs {
                    asm!(self; cmovs rax, rcx);
                }
                self.store_int(dst);
            }
            (Primitive::Sqrt, 1) => {
                self.load_float(0, In(dst));
                asm!(self; sqrtsd xmm0, xmm0);
                self.store_float(dst);
            }
            (Primitive::Not, 1) => asm!(self
                ; mov rax, [rbx + word(dst)]; sub rax, FALSE; cmp rax, 1; ja =>stop
                ; xor QWORD [rbx + word(dst)], FALSE ^ TRUE
            ),
            (Primitive::IsEod, 1) => asm!(self
                ; cmp QWORD [rbx + word(dst)], BOXED; ja =>stop
                ; xor eax, eax
                ; cmp QWORD [rbx + word(dst)], EOD; sete al
                ; add rax, FALSE
                ; mov [rbx + word(dst)], rax
            ),
            _ => return None,
        }
        Some(())
    }
}

const _: () = assert!(TRUE == FALSE + 1);
