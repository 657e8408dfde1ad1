//! Frames, and the activations that end with their call.

use std::mem::offset_of;

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::View;
use super::cells::{EMPTY, LINE};
use super::writer::{INT, Writer, tag, word};
use crate::code::{ActivationRef, CallCode, Instruction, Register, header};
use crate::machine::interpreter::Frame;
use crate::warehouse::Word;

const ACTIVATION: i32 = Word::Activation(0).kind();
/// The code for an activation grows with its size.
const MAX_SLOTS: usize = 64;

const _: () = assert!(size_of::<Frame>() == 12 && ACTIVATION == LINE + 1);

/// The offset of a slot's payload.
fn payload(slot: usize) -> i32 {
    word(slot as u32) + 8
}

impl Writer<'_> {
    pub fn calls(&mut self, instruction: Instruction) -> Option<()> {
        let code = self.code;
        let transient = |call: u32| {
            Some(&code.calls[call as usize])
                .filter(|call| call.table.is_none() && call.size <= MAX_SLOTS)
        };
        match instruction {
            Instruction::Activate { dst, call } => {
                self.activate(dst, transient(call)?, is_local(transient(call)?.parent)?)
            }
            Instruction::Release { dst, call } => self.release(dst, transient(call)?.size),
            Instruction::Argument { index } => {
                self.set_kind(0, ACTIVATION);
                asm!(self
                    ; mov [rbx + word(0) + 8], r11
                    ; mov rax, [r13 + payload(header::ARGUMENTS)]
                    ; mov rcx, [r14 + offset_of!(View, arguments) as i32]
                    ; mov eax, [rcx + rax * 4 + 4 * index as i32]
                    ; mov r11, [r13 + payload(header::CALLER)]
                );
                self.go_on();
            }
            Instruction::CallDirect { dst, parent, to } => {
                let local = is_local(parent)?;
                self.prepare_call(dst);
                self.push_frame(dst, local);
                self.jump(to);
            }
            Instruction::Call { dst, to } => {
                self.prepare_call(dst + 1);
                asm!(self; mov rsi, [rbx + word(dst) + 8]);
                self.push_frame(dst + 1, true);
                asm!(self; mov r11, rsi);
                self.address_activation();
                self.jump(to);
            }
            Instruction::EndArgument { a } => {
                asm!(self; mov r11, [rbx + word(0) + 8]);
                self.address_activation();
                self.load(a);
                self.store(0);
            }
            Instruction::Return { a } => {
                self.load(a);
                self.store(0);
                self.leave();
            }
            _ => return None,
        }
        Some(())
    }

    /// Takes an activation from the free list.
    fn activate(&mut self, dst: Register, call: &CallCode, local: bool) {
        let (stop, list) = (self.stop(), 8 * call.size as i32);
        asm!(self
            ; mov rdi, [r14 + offset_of!(View, free_activations) as i32]
            ; mov rsi, [rdi + list]; test rsi, rsi; jz =>stop
            ; mov rdx, rsi; shl rdx, 4; add rdx, rbp
            ; mov rax, [rdx + payload(0)]; mov [rdi + list], rax
            ; mov QWORD [rdx + payload(0)], call.size as i32
            ; mov QWORD [rdx + payload(header::ARGUMENTS)], call.arguments as i32
            ; mov [rdx + payload(header::CALLER)], r11
        );
        if local {
            asm!(self; mov [rdx + payload(header::PARENT)], r11)
        } else {
            asm!(self; mov QWORD [rdx + payload(header::PARENT)], 0)
        }
        let frozen = call.size - call.frozen.len()..call.size;
        for slot in (header::PARENT..=header::ARGUMENTS).chain(frozen.clone()) {
            asm!(self; mov QWORD [rdx + word(slot as u32)], INT);
        }
        for (slot, dim) in frozen.zip(call.frozen.iter()) {
            asm!(self; mov rax, [r12 + tag(dim)]; mov [rdx + payload(slot)], rax);
        }
        for (from, &slot) in (dst..).zip(&call.by_value) {
            self.load(from);
            asm!(self; mov [rdx + word(slot)], rax; mov [rdx + word(slot) + 8], rcx);
        }
        self.set_kind(dst, ACTIVATION);
        asm!(self; mov [rbx + word(dst) + 8], rsi);
    }

    /// Puts an activation on the free list, unless it leads to lines or other activations.
    fn release(&mut self, dst: Register, size: usize) {
        let (stop, list) = (self.stop(), 8 * size as i32);
        asm!(self; mov rsi, [rbx + word(dst) + 8]; mov rdx, rsi; shl rdx, 4; add rdx, rbp);
        for slot in header::PATH as u32..size as u32 {
            asm!(self; cmp QWORD [rdx + word(slot)], LINE; jae =>stop; mov QWORD [rdx + word(slot)], EMPTY);
        }
        asm!(self
            ; mov rdi, [r14 + offset_of!(View, free_activations) as i32]
            ; mov rax, [rdi + list]; mov [rdx + payload(0)], rax; mov [rdi + list], rsi
        );
        self.load(dst + 1);
        self.store(dst);
    }

    /// Stops unless a unit can start at this register.
    pub fn prepare_call(&mut self, dst: Register) {
        let stop = self.stop();
        self.check_pause();
        asm!(self
            ; cmp r9, [r14 + offset_of!(View, frame_capacity) as i32]; jae =>stop
            ; lea rax, [r10 + dst as i32]
            ; cmp rax, [r14 + offset_of!(View, highest_base) as i32]; ja =>stop
        );
    }

    /// Leaves in `rcx` the address of the frame that `r9` counts up to.
    fn address_frame(&mut self) {
        asm!(self; lea rax, [r9 + r9 * 2]; mov rcx, [r14 + offset_of!(View, frames) as i32]; lea rcx, [rcx + rax * 4]);
    }

    /// Goes into a unit in the same activation, or else in the root's.
    pub fn push_frame(&mut self, dst: Register, local: bool) {
        let next = self.pc as i32 + 1;
        self.address_frame();
        asm!(self
            ; mov DWORD [rcx + offset_of!(Frame, pc) as i32], next
            ; mov [rcx + offset_of!(Frame, base) as i32], r10d
            ; mov [rcx + offset_of!(Frame, activation) as i32], r11d
            ; inc r9
            ; add r10, dst as i32
            ; add rbx, word(dst)
        );
        if !local {
            asm!(self; xor r11d, r11d; mov r13, rbp);
        }
    }

    pub fn leave(&mut self) {
        asm!(self; dec r9);
        self.address_frame();
        asm!(self
            ; mov eax, [rcx + offset_of!(Frame, pc) as i32]
            ; mov r10d, [rcx + offset_of!(Frame, base) as i32]
            ; mov r11d, [rcx + offset_of!(Frame, activation) as i32]
        );
        self.go_on();
    }
}

/// Whether an activation is the current one or the root's, if it is either.
pub fn is_local(home: ActivationRef) -> Option<bool> {
    match home {
        ActivationRef::Root => Some(false),
        ActivationRef::Out(scopes) => (scopes == 0).then_some(true),
    }
}
