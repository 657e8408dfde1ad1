//! The machine's instructions.

use lucid_frontend::core::Primitive;

use crate::comparison::Comparison;
use crate::plan::{Dim, VarId};
use crate::warehouse::Word;

/// The address of an instruction. Until the code is linked, it is a label.
pub type Pc = u32;
/// A register, counted from the start of the running unit's.
pub type Register = u32;

/// An activation, as seen from the current one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ActivationRef {
    #[default]
    Root,
    /// This many defining scopes out.
    Out(u32),
}

/// A slot of the root's activation or of the current one.
#[derive(Clone, Copy, Debug)]
pub struct SlotRef {
    pub index: u32,
    pub local: bool,
}

/// What traced code reports.
#[derive(Clone, Copy, Debug)]
pub enum TraceEvent {
    /// A unit starts, or a loop takes another turn.
    Step,
    /// The unit of a variable starts.
    Begin(VarId),
    /// The unit of a function starts.
    Call,
    /// The unit has read a variable into `dst`.
    Read(VarId, ActivationRef),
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
    /// One of [`Bytecode::intrinsics`](super::Code::natives), on `count` registers from `dst`.
    Intrinsic { dst: Register, intrinsic: u32, count: u32 },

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
    MarkMayEnd { dst: Register },

    /// Jumps unless the tag is an integer that can be shifted without overflow.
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
    /// Moves a search that has waited to the tag that it had reached.
    ResumeSearch { dim: Dim },
    /// Records the tag that a search has reached in its task.
    MarkSearch { dim: Dim },
    /// Begins to gather as many elements as `dst` says. If there are none, jumps with the result in
    /// `dst`.
    Gather { waits: bool, dst: Register, dim: Dim, to: Pc },
    /// Gathers the element in `dst`, and jumps for the next or leaves the array there.
    Collect { dst: Register, dim: Dim, to: Pc },

    /// The `Peek`s read a filled cell whose key has 0, 1 or 2 dimensions. They jump if that is not
    /// quick.
    Peek0 { dst: Register, slot: SlotRef, to: Pc },
    Peek1 { dst: Register, slot: SlotRef, dim: Dim, by: i32, to: Pc },
    Peek2 { dst: Register, slot: SlotRef, dims: [u16; 2], by: [i16; 2], to: Pc },
    /// Like `Peek1`, at the tag that `dst` holds.
    PeekAt { dst: Register, slot: SlotRef, to: Pc },
    /// Reads a cell, running its unit if it is empty. A cell that waits gives its task.
    Demand { dst: Register, variable: VarId, home: ActivationRef },
    /// Starts the unit of a result that cannot wait, unless native code gives its value.
    BeginResult,
    /// Makes the running task wait for the task in `dst`, if that is what it holds.
    Await { dst: Register },
    /// Fills the cell and returns.
    Store { variable: VarId },
    /// Fills the cell from register 1, then jumps for the next empty one or returns the last.
    Advance { variable: VarId, dim: Dim, to: Pc },
    /// Returns register 1 if the tag is that in register 0. Otherwise moves to the next tag and
    /// jumps.
    Loop { dim: Dim, to: Pc },
    /// Finishes the running task with register 0, or leaves it waiting if that is awaited. Then
    /// returns.
    FinishOrWait,
    /// Makes a procedural demand with the arguments in the first `count` registers.
    CallProcedure { count: u32 },

    /// Calls a function whose arguments are the registers from `dst`.
    CallDirect { dst: Register, parent: ActivationRef, to: Pc },
    /// Finds or makes the activation of a call.
    Activate { dst: Register, call: u32 },
    /// Calls a function with the activation in `dst`. Its value follows `dst`.
    Call { dst: Register, to: Pc },
    /// Frees the activation in `dst`, and moves the value that follows it there.
    Release { dst: Register },
    /// Keeps the activation in register 0, goes to its caller's, and jumps to an argument.
    Argument { index: u32 },
    /// Reads a frozen tag of the activation in register 0.
    Frozen { dst: Register, slot: u32 },
    /// Undoes `Argument`, and moves the argument's value to register 0.
    EndArgument { a: Register },
    Return { a: Register },
    Exit,
    /// Reports an event. Only code that is compiled with [`Tracing`](super::Tracing) has these.
    Trace { dst: Register, event: TraceEvent },
}

impl Instruction {
    pub(super) fn target(&mut self) -> Option<&mut Pc> {
        use Instruction::*;
        match self {
            Jump { to } | JumpIf { to, .. } | JumpIfInt { to, .. } => Some(to),
            JumpIfTag { to, .. } | Branch { to, .. } | Decide { to, .. } => Some(to),
            Guard { to, .. } | Enter { to, .. } | Step { to, .. } => Some(to),
            Gather { to, .. } | Collect { to, .. } | Advance { to, .. } => Some(to),
            Peek0 { to, .. } | Peek1 { to, .. } | Peek2 { to, .. } | PeekAt { to, .. } => Some(to),
            Loop { to, .. } | CallDirect { to, .. } | Call { to, .. } => Some(to),
            _ => None,
        }
    }
}
