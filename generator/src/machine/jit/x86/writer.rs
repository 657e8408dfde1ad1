//! Writes the code for a whole program, and for the instructions that move words and tags.

use std::mem::offset_of;

use dynasmrt::x64::Assembler;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{MachineCode, View};
use crate::code::{Bytecode, Instruction, Pc, Register};
use crate::plan::Dim;
use crate::warehouse::Word;
use crate::warehouse::tags::FIRST_PLAIN;

pub const INT: i32 = Word::Int(0).kind();
pub const FLOAT: i32 = Word::Float(0).kind();
pub const FALSE: i32 = Word::False.kind();
pub const TRUE: i32 = Word::True.kind();
pub const EOD: i32 = Word::Eod.kind();
/// The last kind that is a value.
pub const BOXED: i32 = Word::Boxed(0).kind();

/// The offset of a word's kind. Its payload follows at 8.
pub fn word(index: u32) -> i32 {
    index as i32 * size_of::<Word>() as i32
}

/// The offset of a dimension's tag.
pub fn tag(dim: Dim) -> i32 {
    dim.raw() as i32 * 8
}

type Aside<'a> = Box<dyn FnOnce(&mut Writer<'a>) + 'a>;

pub struct Writer<'a> {
    pub ops: Assembler,
    pub code: &'a Bytecode,
    /// The instruction being written.
    pub pc: Pc,
    starts: Vec<DynamicLabel>,
    /// For each instruction, where to go to leave it to the interpreter.
    stops: Vec<DynamicLabel>,
    asides: Vec<(Pc, DynamicLabel, Aside<'a>)>,
}

pub fn translate(code: &Bytecode) -> Option<MachineCode> {
    let mut ops = Assembler::new().ok()?;
    let mut labels = || (0..=code.instructions.len()).map(|_| ops.new_dynamic_label()).collect();
    let (starts, stops) = (labels(), labels());
    let mut writer = Writer { ops, code, pc: 0, starts, stops, asides: Vec::new() };
    writer.doors();
    let (mut offsets, mut translated) = (Vec::new(), Vec::new());
    for (pc, &instruction) in (0..).zip(&code.instructions) {
        writer.pc = pc;
        let (start, stop) = (writer.start(pc), writer.stop());
        offsets.push(writer.ops.offset());
        asm!(writer; =>start);
        let done = writer
            .moves(instruction)
            .or_else(|| writer.numbers(instruction))
            .or_else(|| writer.cells(instruction))
            .or_else(|| writer.calls(instruction));
        translated.push(done.is_some());
        if done.is_none() {
            asm!(writer; jmp =>stop);
        }
    }
    let end = writer.next();
    asm!(writer; =>end; ud2);
    while let Some((pc, label, write)) = writer.asides.pop() {
        writer.pc = pc;
        asm!(writer; =>label);
        write(&mut writer);
    }
    for (pc, &stop) in writer.stops.iter().enumerate() {
        asm!(writer; =>stop; mov eax, pc as i32; jmp ->leave);
    }
    writer.ops.commit().ok()?;
    let buffer = writer.ops.finalize().ok()?;
    let addresses = offsets.into_iter().map(|offset| buffer.ptr(offset)).collect();
    Some(MachineCode { buffer, addresses, translated })
}

impl<'a> Writer<'a> {
    pub fn start(&self, pc: Pc) -> DynamicLabel {
        self.starts[pc as usize]
    }

    pub fn next(&self) -> DynamicLabel {
        self.start(self.pc + 1)
    }

    pub fn stop(&self) -> DynamicLabel {
        self.stops[self.pc as usize]
    }

    pub fn jump(&mut self, to: Pc) {
        let to = self.start(to);
        asm!(self; jmp =>to);
    }

    /// Writes part of this instruction out of line. It must end in a jump.
    pub fn aside(&mut self, write: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let label = self.ops.new_dynamic_label();
        self.asides.push((self.pc, label, Box::new(write)));
        label
    }

    /// The way in, and the way out with the instruction's number in `rax`.
    fn doors(&mut self) {
        asm!(self
            ; push rbx; push rbp; push r12; push r13; push r14; push r15
            ; mov r14, rdi
            ; mov r10, [r14 + offset_of!(View, base) as i32]
            ; mov r11, [r14 + offset_of!(View, activation) as i32]
            ; mov r9, [r14 + offset_of!(View, depth) as i32]
            ; mov r12, [r14 + offset_of!(View, context) as i32]
            ; mov rbp, [r14 + offset_of!(View, slots) as i32]
            ; mov r15, [r14 + offset_of!(View, lines) as i32]
            ; mov rax, [r14 + offset_of!(View, pc) as i32]
        );
        self.go_on();
        asm!(self
            ; ->leave:
            ; mov [r14 + offset_of!(View, pc) as i32], rax
            ; mov [r14 + offset_of!(View, base) as i32], r10
            ; mov [r14 + offset_of!(View, activation) as i32], r11
            ; mov [r14 + offset_of!(View, depth) as i32], r9
            ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
            ; ret
        );
    }

    /// Goes to the instruction in `rax`, with the base in `r10` and the activation in `r11`.
    pub fn go_on(&mut self) {
        self.address_activation();
        asm!(self
            ; mov rbx, r10
            ; shl rbx, 4
            ; add rbx, [r14 + offset_of!(View, registers) as i32]
            ; mov rcx, [r14 + offset_of!(View, addresses) as i32]
            ; jmp QWORD [rcx + rax * 8]
        );
    }

    pub fn address_activation(&mut self) {
        asm!(self; mov r13, r11; shl r13, 4; add r13, rbp);
    }

    pub fn check_pause(&mut self) {
        let stop = self.stop();
        asm!(self; mov rax, [r14 + offset_of!(View, pause_requested) as i32]; cmp BYTE [rax], 0; jne =>stop);
    }

    /// Reads a register into `rax` and `rcx`. The halves move apart, as they were written.
    pub fn load(&mut self, from: Register) {
        asm!(self; mov rax, [rbx + word(from)]; mov rcx, [rbx + word(from) + 8]);
    }

    pub fn store(&mut self, to: Register) {
        asm!(self; mov [rbx + word(to)], rax; mov [rbx + word(to) + 8], rcx);
    }

    pub fn set_kind(&mut self, to: Register, kind: i32) {
        asm!(self; mov QWORD [rbx + word(to)], kind);
    }

    /// Reads a register's payload into `rax`, or jumps if it is no integer.
    pub fn load_int(&mut self, from: Register, otherwise: DynamicLabel) {
        asm!(self; cmp QWORD [rbx + word(from)], INT; jne =>otherwise; mov rax, [rbx + word(from) + 8]);
    }

    pub fn store_int(&mut self, to: Register) {
        self.set_kind(to, INT);
        asm!(self; mov [rbx + word(to) + 8], rax);
    }

    /// Jumps unless the tag in `rax` stands for itself.
    pub fn require_plain(&mut self, otherwise: DynamicLabel) {
        asm!(self; mov rcx, QWORD FIRST_PLAIN; cmp rax, rcx; jl =>otherwise);
    }

    /// Jumps unless the two highest bits of a tag agree.
    fn require_shiftable(&mut self, dim: Dim, otherwise: DynamicLabel) {
        asm!(self; mov rax, [r12 + tag(dim)]; add rax, rax; jo =>otherwise);
    }

    /// Exchanges the tag with `rax`, and keeps the old one in a register.
    fn exchange(&mut self, dst: Register, dim: Dim) {
        asm!(self; mov rcx, [r12 + tag(dim)]; mov [r12 + tag(dim)], rax; mov [rbx + word(dst) + 8], rcx);
    }

    fn moves(&mut self, instruction: Instruction) -> Option<()> {
        let stop = self.stop();
        match instruction {
            Instruction::Load { dst, word: constant } => {
                self.set_kind(dst, constant.kind());
                asm!(self; mov rax, QWORD constant.payload(); mov [rbx + word(dst) + 8], rax);
            }
            Instruction::Move { dst, a } => {
                self.load(a);
                self.store(dst);
            }
            Instruction::Jump { to } => self.jump(to),
            Instruction::Branch { sense, a, to } => {
                let to = self.start(to);
                asm!(self
                    ; cmp QWORD [rbx + word(a)], Word::truth(sense).kind(); je =>to
                    ; cmp QWORD [rbx + word(a)], Word::truth(!sense).kind(); jne =>stop
                );
            }
            Instruction::Decide { decisive, dst, to } => {
                return self.moves(Instruction::Branch { sense: decisive, a: dst, to });
            }
            Instruction::Combine { decisive, dst } => asm!(self
                ; mov rax, [rbx + word(dst + 1)]
                ; cmp rax, Word::truth(decisive).kind(); je >done
                ; cmp rax, Word::truth(!decisive).kind(); jne =>stop
                ; cmp rax, [rbx + word(dst)]; jne =>stop
                ; done:
                ; mov [rbx + word(dst)], rax
            ),
            Instruction::Guard { dim, to } => self.require_shiftable(dim, self.start(to)),
            Instruction::Tag { dst, dim, by } => {
                let by = i32::try_from(by).ok()?;
                asm!(self; mov rax, [r12 + tag(dim)]);
                self.require_plain(stop);
                asm!(self; add rax, by);
                self.store_int(dst);
            }
            Instruction::Shift { dim, by } => {
                let by = i32::try_from(by).ok()?;
                asm!(self; add QWORD [r12 + tag(dim)], by);
            }
            Instruction::Enter { dst, dim, .. } => {
                self.load_int(dst, stop);
                self.require_plain(stop);
                self.exchange(dst, dim);
            }
            Instruction::Leave { dst, dim } => {
                asm!(self; mov rax, [rbx + word(dst) + 8]; mov [r12 + tag(dim)], rax);
                self.load(dst + 1);
                self.store(dst);
            }
            Instruction::Save { dst, dim } => {
                asm!(self; mov rax, [r12 + tag(dim)]);
                self.store_int(dst);
            }
            Instruction::Swap { dst, dim } => {
                asm!(self; mov rax, [rbx + word(dst) + 8]);
                self.exchange(dst, dim);
            }
            Instruction::Step { dim, to, .. } => {
                self.check_pause();
                self.require_shiftable(dim, stop);
                asm!(self; inc QWORD [r12 + tag(dim)]);
                self.jump(to);
            }
            _ => return None,
        }
        Some(())
    }
}
