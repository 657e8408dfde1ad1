//! Reads and writes of cells that their lines already cover.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::calls::is_local;
use super::writer::{BOXED, Writer, tag, word};
use crate::code::{Instruction, Pc, Register, SlotRef, VariableCode};
use crate::plan::Dim;
use crate::warehouse::{CellMap, Word};

pub const EMPTY: i32 = Word::Empty.kind();
const RUNNING: i32 = Word::Running(0).kind();
pub const LINE: i32 = Word::Map(0).kind();

const _: () = assert!(size_of::<Word>() == 16);

impl Writer<'_> {
    pub fn cells(&mut self, instruction: Instruction) -> Option<()> {
        let (code, stop) = (self.code, self.stop());
        match instruction {
            Instruction::Peek0 { dst, slot, to } => self.peek(dst, slot, &[], to),
            Instruction::Peek1 { dst, slot, dim, by, to } => self.peek(dst, slot, &[(dim, by)], to),
            Instruction::Peek2 { dst, slot, dims, by, to } => {
                self.peek(
                    dst,
                    slot,
                    &[0, 1].map(|level| (Dim::from_raw(dims[level].into()), by[level].into())),
                    to,
                );
            }
            Instruction::PeekAt { dst, slot, to } => {
                let missing = self.start(to);
                self.load_int(dst, missing);
                self.require_plain(missing);
                self.find(slot, &[], missing);
                self.descend(missing);
                self.take_value(dst, missing);
            }
            Instruction::Demand { dst, variable, home } => {
                self.demand(dst, &code.variables[variable], is_local(home)?)
            }
            Instruction::Await { dst } => asm!(self; cmp QWORD [rbx + word(dst)], BOXED; ja =>stop),
            Instruction::Store { variable } => {
                self.find_cell(&code.variables[variable], true, None);
                self.fill(0);
                self.leave();
            }
            Instruction::Advance { variable, dim, to } => {
                let (again, done) = (self.start(to), self.ops.new_dynamic_label());
                self.check_pause();
                self.find_cell(&code.variables[variable], true, None);
                // The interpreter may fill the cell once more, which does no harm.
                self.fill(1);
                asm!(self
                    ; mov r8, [r12 + tag(dim)]
                    ; cmp r8, [rbx + word(0) + 8]; je =>done
                    ; inc rdi; cmp rdi, [rsi + CellMap::LENGTH]; jae =>stop
                    ; cmp QWORD [rdx + word(1)], EMPTY; jne =>stop
                    ; mov QWORD [rdx + word(1)], RUNNING
                    ; lea rax, [r9 - 1]; mov [rdx + word(1) + 8], rax
                    ; inc r8; mov [r12 + tag(dim)], r8
                    ; jmp =>again
                    ; =>done
                );
                self.store(0);
                self.leave();
            }
            _ => return None,
        }
        Some(())
    }

    /// Leaves in `rdx` the address that a slot leads to through these shifted tags.
    fn find(&mut self, slot: SlotRef, key: &[(Dim, i32)], missing: DynamicLabel) {
        if slot.local {
            asm!(self; lea rdx, [r13 + word(slot.index)])
        } else {
            asm!(self; lea rdx, [rbp + word(slot.index)])
        }
        for &(dim, by) in key {
            asm!(self; mov rax, [r12 + tag(dim)]);
            if by != 0 {
                asm!(self; add rax, by);
            }
            self.descend(missing);
        }
    }

    /// Goes from the word at `rdx` to the cell for the tag in `rax`. Its line is left in `rsi`,
    /// and its index in `rdi`.
    fn descend(&mut self, missing: DynamicLabel) {
        asm!(self
            ; cmp QWORD [rdx], LINE; jne =>missing
            ; imul rsi, [rdx + 8], size_of::<CellMap>() as i32
            ; add rsi, r15
            ; sub rax, [rsi + CellMap::FIRST]
            ; cmp rax, [rsi + CellMap::LENGTH]; jae =>missing
            ; mov rdi, rax
            ; shl rax, 4
            ; mov rdx, [rsi + CellMap::ADDRESS]
            ; add rdx, rax
        );
    }

    /// Finds a variable's cell, or the one before it along a dimension, or stops.
    fn find_cell(&mut self, variable: &VariableCode, local: bool, before: Option<Dim>) {
        let key: Vec<_> = variable
            .table
            .key
            .iter()
            .map(|level| (level.dim, -i32::from(before == Some(level.dim))))
            .collect();
        self.find(SlotRef { index: variable.table.slot, local }, &key, self.stop());
    }

    /// Copies the cell at `rdx` to a register if it holds a value.
    fn take_value(&mut self, dst: Register, missing: DynamicLabel) {
        asm!(self; mov rax, [rdx]; cmp rax, BOXED; ja =>missing; mov rcx, [rdx + 8]);
        self.store(dst);
    }

    /// Copies a register to the cell at `rdx`, by way of `rax` and `rcx`.
    fn fill(&mut self, from: Register) {
        self.load(from);
        asm!(self; mov [rdx], rax; mov [rdx + 8], rcx);
    }

    fn peek(&mut self, dst: Register, slot: SlotRef, key: &[(Dim, i32)], to: Pc) {
        self.find(slot, key, self.start(to));
        self.take_value(dst, self.start(to));
    }

    fn demand(&mut self, dst: Register, variable: &VariableCode, local: bool) {
        let (stop, next, missing) = (self.stop(), self.next(), self.ops.new_dynamic_label());
        self.find_cell(variable, local, None);
        self.take_value(dst, if variable.waits { stop } else { missing });
        if variable.waits {
            return;
        }
        asm!(self; jmp =>next; =>missing; cmp rax, EMPTY; jne =>stop; mov r8, rdx);
        for sweep in &variable.loops {
            let (dim, no_sweep) = (sweep.recurrence.dim, self.ops.new_dynamic_label());
            asm!(self; mov rax, QWORD sweep.recurrence.floor; cmp [r12 + tag(dim)], rax; jle =>no_sweep);
            self.find_cell(variable, local, Some(dim));
            asm!(self; cmp QWORD [rdx], EMPTY; je =>stop; =>no_sweep);
        }
        self.prepare_call(dst);
        asm!(self; mov QWORD [r8], RUNNING; mov [r8 + 8], r9);
        if let Some(dim) = variable.advances {
            asm!(self; mov rax, [r12 + tag(dim)]);
            self.store_int(dst);
        }
        self.push_frame(dst, local);
        self.jump(variable.entry);
    }
}
