//! The machine's instructions.

use lucid_frontend::core::Primitive;

use crate::comparison::Comparison;
use crate::plan::{Dim, VarId};
use crate::warehouse::Word;

/// A place in the code. Until the code is linked, a label.
pub type Pc = u32;
/// A register, counted from the start of the running unit's.
pub type Register = u32;

/// An activation, as seen from the current one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Home {
    #[default]
    Root,
    /// This many defining scopes out.
    Out(u32),
}

/// A slot of the root's activation or of the current one.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub index: u32,
    pub local: bool,
}

/// What an explanation is made from.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The unit of a variable starts.
    Begin(VarId),
    /// The unit of a function starts.
    Call,
    /// The unit has read a variable into `dst`.
    Read(VarId, Home),
    /// The unit ends with the value in `dst`.
    End,
}

/// `dst` is the register written, `a` and `b` are operands, `k` is a constant one, and `to` is
/// where a jump goes.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
#[repr(u8)]
pub enum Instruction {
    Load { dst: Register, word: Word },
    Move { dst: Register, a: Register },

    Add { dst: Register, a: Register, b: Register },
    Subtract { dst: Register, a: Register, b: Register },
    Multiply { dst: Register, a: Register, b: Register },
    Divide { dst: Register, a: Register, b: Register },
    Remainder { dst: Register, a: Register, b: Register },
    AddInt { dst: Register, a: Register, k: i64 },
    SubtractInt { dst: Register, a: Register, k: i64 },
    MultiplyInt { dst: Register, a: Register, k: i64 },
    DivideInt { dst: Register, a: Register, k: i64 },
    RemainderInt { dst: Register, a: Register, k: i64 },
    Compare { comparison: Comparison, primitive: Primitive, dst: Register, a: Register, b: Register },
    /// Any operator, on `count` registers from `dst`.
    Apply { primitive: Primitive, dst: Register, count: u32 },
    /// `iseod`, in the condition of a search along `dim`.
    IsEnd { dst: Register, dim: Dim },
    Record { dst: Register, record: u32 },
    /// One of [`Code::natives`](super::Code::natives), on `count` registers from `dst`.
    Native { dst: Register, native: u32, count: u32 },

    Jump { to: Pc },
    JumpIf { comparison: Comparison, a: Register, b: Register, to: Pc },
    JumpIfInt { comparison: Comparison, a: Register, to: Pc, k: i64 },
    JumpIfTag { comparison: Comparison, dim: Dim, to: Pc, k: i64 },
    /// Jumps if the register is the boolean `sense`.
    Branch { sense: bool, a: Register, to: Pc },
    /// Jumps if the left side of `and` or `or` decides it, or is awaited.
    Decide { decisive: bool, dst: Register, to: Pc },
    /// Finishes `and` or `or`, whose right side follows `dst`.
    Combine { decisive: bool, dst: Register },
    /// Notes that an awaited value may be `eod`.
    Doubt { dst: Register },

    /// Jumps unless the tag is an integer that shifts without overflow.
    Guard { dim: Dim, to: Pc },
    Tag { dst: Register, dim: Dim, by: i64 },
    Shift { dim: Dim, by: i64 },
    /// Makes the value in `dst` the tag, and keeps the old one there. Jumps if it is no tag.
    Enter { dst: Register, dim: Dim, to: Pc },
    /// Undoes `Enter` or `Save`, and moves the value that follows `dst` into it.
    Leave { dst: Register, dim: Dim },
    /// Keeps a tag in a register.
    Save { dst: Register, dim: Dim },
    /// Exchanges a tag with one kept in a register.
    Swap { dst: Register, dim: Dim },
    /// Moves to the next tag and jumps, or if there is none puts the error in `dst`.
    Step { dst: Register, dim: Dim, to: Pc },
    /// Moves a search that has waited to where it had got.
    ResumeSearch { dim: Dim },
    /// Records in its task where a search has got.
    MarkSearch { dim: Dim },
    /// Starts on as many elements as `dst` says, or jumps with the result in `dst`.
    Gather { waits: bool, dst: Register, dim: Dim, to: Pc },
    /// Takes the element in `dst`, and jumps for the next or leaves the result there.
    Collect { dst: Register, dim: Dim, to: Pc },

    /// The `Peek`s read a value that is at hand, and otherwise jump.
    Peek0 { dst: Register, slot: Slot, to: Pc },
    Peek1 { dst: Register, slot: Slot, dim: Dim, by: i32, to: Pc },
    Peek2 { dst: Register, slot: Slot, dims: [u16; 2], by: [i16; 2], to: Pc },
    /// At the tag that `dst` holds.
    PeekAt { dst: Register, slot: Slot, to: Pc },
    /// Reads a cell, running its unit if it is empty. One that waits gives its task.
    Demand { dst: Register, variable: VarId, home: Home },
    /// Makes the running task wait for the task in `dst`, if that is what it holds.
    Join { dst: Register },
    /// Fills the cell and returns.
    Store { variable: VarId },
    /// Fills the cell from register 1, then jumps for the next empty one or returns the last.
    Advance { variable: VarId, dim: Dim, to: Pc },
    /// Jumps with the next tag, or at the tag in register 0 returns register 1.
    Sweep { dim: Dim, to: Pc },
    /// Ends this evaluation of the running task, and returns.
    Settle,
    /// Makes a procedural demand with the arguments in the first `count` registers.
    Send { count: u32 },

    /// Calls a function whose arguments are the registers from `dst`.
    CallDirect { dst: Register, parent: Home, to: Pc },
    /// Finds or makes the activation of a call.
    Activate { dst: Register, call: u32 },
    /// Calls a function with the activation in `dst`. Its value follows `dst`.
    Call { dst: Register, to: Pc },
    /// Frees the activation in `dst`, and moves the value that follows it there.
    Release { dst: Register, call: u32 },
    /// Keeps the activation in register 0, goes to its caller's, and jumps to an argument.
    Argument { index: u32 },
    /// Reads a frozen tag of the activation in register 0.
    Frozen { dst: Register, slot: u32 },
    /// Undoes `Argument`, and moves the argument's value to register 0.
    Rejoin { a: Register },
    Return { a: Register },
    Exit,
    /// Only in code that explains its rows.
    Trace { dst: Register, event: Event },
}

impl Instruction {
    pub(super) fn target(&mut self) -> Option<&mut Pc> {
        use Instruction::*;
        match self {
            Jump { to } | JumpIf { to, .. } | JumpIfInt { to, .. } | JumpIfTag { to, .. } => {
                Some(to)
            }
            Branch { to, .. }
            | Decide { to, .. }
            | Guard { to, .. }
            | Enter { to, .. }
            | Gather { to, .. }
            | Collect { to, .. }
            | Step { to, .. } => Some(to),
            Peek0 { to, .. } | Peek1 { to, .. } | Peek2 { to, .. } | PeekAt { to, .. } => Some(to),
            Advance { to, .. } | Sweep { to, .. } | CallDirect { to, .. } | Call { to, .. } => {
                Some(to)
            }
            _ => None,
        }
    }
}
