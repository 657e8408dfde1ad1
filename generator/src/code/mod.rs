//! Compiles a [`Plan`] to code for the register machine.
//!
//! Each cached variable, function, by-name argument and the result is one *unit* of code. A unit
//! leaves its value in its register 0, which is the register that the demanding unit wanted it in.

mod assembler;
mod call;
mod condition;
mod expression;
mod instruction;
mod layout;
mod read;
mod unit;

use std::sync::Arc;

use dmf_core::value::Span;
use index_vec::IndexVec;
use lucid_frontend::core::{Primitive, ProcedureId};

pub use instruction::{ActivationRef, Instruction, Pc, Register, SlotRef, TraceEvent};
pub use layout::header;
pub use unit::compile;

use crate::intrinsic::{DimensionInfo, Intrinsic};
use crate::plan::{Dim, Dims, Lookahead, Name, NodeId, Offsets, Recurrence, VarId};
use crate::warehouse::{CellTable, Word};

/// The instruction that a unit started by the scheduler returns to.
pub const EXIT: Pc = 0;

/// Which [`TraceEvent`]s the code reports.
#[derive(Clone, Copy, PartialEq)]
pub enum Tracing {
    Off,
    /// Only [`TraceEvent::Step`], to count the work.
    Steps,
    /// All the others, to explain the rows.
    Demands,
}

/// A compiled program, with all that the machine needs to know of its variables and calls.
#[derive(Default)]
pub struct Bytecode {
    pub instructions: Vec<Instruction>,
    /// For each instruction, its index in `sites`.
    site_of: Vec<u32>,
    sites: Vec<InstructionInfo>,
    /// The plan's variables, then the result.
    pub variables: IndexVec<VarId, VariableCode>,
    pub calls: Vec<CallCode>,
    pub lookaheads: Vec<Lookahead>,
    /// The unit for each argument of each call. One passed by value is never demanded, and has none.
    pub arguments: Vec<Pc>,
    pub records: Vec<Arc<[Arc<str>]>>,
    pub intrinsics: Vec<Arc<Intrinsic>>,
    /// Every boxed word that an instruction loads.
    pub constants: Vec<Word>,
    pub dimensions: IndexVec<Dim, DimensionInfo>,
    /// The most registers that any unit uses.
    pub registers: usize,
    /// How many slots the root's activation has.
    pub root_size: usize,
    /// The variables that are evaluated in place, each with the index here of the one around it.
    inlined: Vec<(VarId, Option<u32>)>,
}

/// What only errors and the slow paths need to know about an instruction.
#[derive(Clone, Default)]
pub struct InstructionInfo {
    pub node: Option<NodeId>,
    pub span: Span,
    /// The dimensions that an error here reports.
    pub rank: Dims,
    /// Shifts that were folded into the code, which an error adds to the tags of the context.
    pub offsets: Offsets,
    pub test: Option<Condition>,
    /// The function that it calls.
    pub callee: Option<Name>,
    /// The innermost variable being evaluated in place, as an index in `Bytecode::inlined`.
    inlined: Option<u32>,
}

/// What a conditional jump needs when its operands are not machine numbers or booleans.
#[derive(Clone, Copy)]
pub struct Condition {
    pub primitive: Option<Primitive>,
    /// The value of the condition on which it jumps.
    pub sense: bool,
    /// A condition that is not a boolean is put here, and the code goes on at `undecided`.
    pub dst: Register,
    pub undecided: Pc,
}

pub struct VariableCode {
    pub name: Name,
    /// For a procedure's call, the user's variable that is only another name for it.
    pub alias: Option<Name>,
    pub table: CellTable,
    pub in_root: bool,
    /// Whether native code may be asked for its value: it is in the root, has cells or is the
    /// result, and cannot wait.
    pub is_entry: bool,
    pub rank: Dims,
    pub waits: bool,
    pub may_end: bool,
    pub entry: Pc,
    /// The loops that can fill its cells, for the outermost dimension of its key first.
    pub loops: Vec<RecurrenceLoop>,
    /// The dimension along which its own code loops. Register 0 then holds the last tag wanted.
    pub advances: Option<Dim>,
    pub procedure: Option<ProcedureCode>,
    /// For a search, its index in [`Bytecode::lookaheads`].
    pub lookahead: Option<usize>,
}

/// A loop that fills a recurrence, from its last filled cell up to the tag that is demanded.
pub struct RecurrenceLoop {
    pub recurrence: Recurrence,
    /// The dimension's index in the key.
    pub level: usize,
    pub entry: Pc,
}

pub struct ProcedureCode {
    pub id: ProcedureId,
    pub immutable: bool,
    /// Whether it can give `eod` though none of its arguments is.
    pub may_end: bool,
}

#[derive(Default)]
pub struct CallCode {
    /// How many slots its activation has.
    pub size: usize,
    /// Where its activations are kept, if they outlive the call.
    pub table: Option<CellTable>,
    /// The activation that defines the function.
    pub parent: ActivationRef,
    /// The frozen dimensions whose tags are kept in the activation's last slots, for its arguments.
    pub frozen: Dims,
    pub waits: bool,
    /// The slot for each argument passed by value.
    pub by_value: Vec<u32>,
    /// Where its arguments start in [`Bytecode::arguments`].
    pub arguments: usize,
    /// Its node, if the root makes it.
    pub in_root: Option<NodeId>,
}

/// What has a table in the root: a variable, or the activations of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TableOwner {
    Variable(VarId),
    Call(NodeId),
}

impl Bytecode {
    pub fn result(&self) -> VarId {
        self.variables.last_idx()
    }

    /// The root's tables that hold the results of procedures, or values that depend on them.
    pub fn waiting_tables(&self) -> impl Iterator<Item = (TableOwner, &CellTable)> {
        let variables = self.variables.iter_enumerated().filter(|(_, it)| it.waits && it.in_root);
        let variables = variables.map(|(id, it)| (TableOwner::Variable(id), &it.table));
        let calls = self.calls.iter().filter(|call| call.waits);
        variables
            .chain(calls.filter_map(|it| Some((TableOwner::Call(it.in_root?), it.table.as_ref()?))))
    }

    pub fn site(&self, pc: usize) -> &InstructionInfo {
        &self.sites[self.site_of[pc] as usize]
    }

    /// The variables being evaluated in place at an instruction, innermost first.
    pub fn inlined_at(&self, pc: usize) -> impl Iterator<Item = VarId> {
        std::iter::successors(self.site(pc).inlined, |&index| self.inlined[index as usize].1)
            .map(|index| self.inlined[index as usize].0)
    }
}
