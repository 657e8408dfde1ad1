//! Translates the quick cases of instructions to machine code.
//!
//! The machine code works on the machine's own registers, frames and warehouse, and keeps nothing
//! of its own between instructions. At anything else, such as an overflow, a cell beyond its map
//! or a request to pause, it stops *before* the instruction, and the interpreter performs it.
//! So the two cannot disagree on a rare case, and the interpreter alone is a complete engine, as
//! it is on processors other than x86-64.

#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub use x86::MachineCode;

#[cfg(not(target_arch = "x86_64"))]
pub enum MachineCode {}

#[cfg(not(target_arch = "x86_64"))]
impl MachineCode {
    pub fn of(_: &crate::code::Bytecode) -> Option<Self> {
        None
    }

    pub fn run(&self, _: &mut super::Interpreter, _: super::Cursor) -> super::Cursor {
        match *self {}
    }
}
