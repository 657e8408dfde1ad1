//! Machine code for x86-64: how it is entered and left.
//!
//! | Register | Holds |
//! |---|---|
//! | `r14` | the [`View`] |
//! | `r10`, `rbx` | the unit's first register, as an index and an address |
//! | `r11`, `r13` | the activation's first slot, likewise |
//! | `r9` | the number of frames |
//! | `r12`, `rbp`, `r15` | the context, the slots and the lines |
//!
//! `rax`, `rcx`, `rdx`, `rsi`, `rdi`, `r8`, `xmm0` and `xmm1` are scratch.

macro_rules! asm {
    ($writer:ident $($text:tt)*) => {{
        dynasmrt::dynasm!($writer.ops; .arch x64 $($text)*)
    }};
}

mod calls;
mod cells;
mod numbers;
mod writer;

use std::sync::atomic::AtomicBool;

use dynasmrt::ExecutableBuffer;

use crate::code::{Bytecode, Pc};
use crate::machine::interpreter::{Cursor, Frame, Interpreter};
use crate::warehouse::{CellMap, Word};

/// A longer program is mostly code that runs once, and is only interpreted.
const MAX_INSTRUCTIONS: usize = 100_000;
/// Every offset into registers, slots or the context must fit an instruction.
const MAX_INDEX: usize = 1 << 24;

/// What the machine code knows of the machine.
#[repr(C)]
struct View {
    pc: usize,
    base: usize,
    activation: usize,
    depth: usize,
    registers: *mut Word,
    /// The highest first register that leaves room for a unit.
    highest_base: usize,
    frames: *mut Frame,
    frame_capacity: usize,
    slots: *mut Word,
    lines: *const CellMap,
    free_activations: *mut usize,
    arguments: *const Pc,
    context: *mut i64,
    pause_requested: *const AtomicBool,
    /// The address of each instruction.
    addresses: *const *const u8,
}

pub struct MachineCode {
    /// It starts with the function that takes a [`View`].
    buffer: ExecutableBuffer,
    addresses: Vec<*const u8>,
    /// For each instruction, whether its code does more than stop.
    translated: Vec<bool>,
}

impl MachineCode {
    /// `None` if the code is too large, or the system gives no executable memory.
    pub fn of(code: &Bytecode) -> Option<Self> {
        let slots = code.calls.iter().map(|call| call.size).fold(code.root_size, usize::max);
        if code.instructions.len() > MAX_INSTRUCTIONS
            || code.registers.max(slots).max(code.dimensions.len()) > MAX_INDEX
        {
            return None;
        }
        writer::translate(code)
    }

    /// Runs up to the next instruction that needs the interpreter.
    #[inline(always)]
    pub fn run(&self, machine: &mut Interpreter, at: Cursor) -> Cursor {
        if !self.translated[at.pc] {
            return at;
        }
        let mut view = View {
            pc: at.pc,
            base: at.base,
            activation: at.activation,
            depth: machine.frames.len(),
            registers: machine.registers.as_mut_ptr(),
            highest_base: machine.registers.len() - machine.code.registers,
            frames: machine.frames.as_mut_ptr(),
            frame_capacity: machine.frames.capacity(),
            slots: machine.warehouse.slots.as_mut_ptr(),
            lines: machine.warehouse.maps().as_ptr(),
            free_activations: machine.warehouse.free_activations.as_mut_ptr(),
            arguments: machine.code.arguments.as_ptr(),
            context: machine.context.raw.as_mut_ptr(),
            pause_requested: machine.pause_requested,
            addresses: self.addresses.as_ptr(),
        };
        // SAFETY: the buffer starts with such a function, made from this machine's code. It calls
        // nothing, so no vector moves under it. It checks tags against their lines, and calls
        // against `highest_base` and `frame_capacity`; its other indices are the compiler's, which
        // the interpreter checks in the same tests. It has written every frame below `depth`.
        unsafe {
            let enter = std::mem::transmute::<*const u8, extern "sysv64" fn(&mut View)>(
                self.buffer.as_ptr(),
            );
            enter(&mut view);
            machine.frames.set_len(view.depth);
        }
        Cursor { pc: view.pc, base: view.base, activation: view.activation }
    }
}
