//! Compiles a [`Plan`] to code for the register machine.
//!
//! Each cached variable, function, by-name argument and the result is one *unit* of code. A unit
//! leaves its value in its register 0, which is the register that its demander wanted it in.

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

pub use instruction::{Event, Home, Instruction, Pc, Register, Slot};
pub use layout::header;
pub use unit::compile;

use crate::native::{Label, Native};
use crate::plan::{Dim, Dims, Lookahead, Name, NodeId, Offsets, Recurrence, VarId};
use crate::warehouse::{Table, Word};

/// The instruction that a unit started by the scheduler returns to.
pub const EXIT: Pc = 0;

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// For each instruction, its place in `sites`.
    site_of: Vec<u32>,
    sites: Vec<Site>,
    /// The plan's variables, then the result.
    pub variables: IndexVec<VarId, VariableCode>,
    pub calls: Vec<CallCode>,
    pub lookaheads: Vec<Lookahead>,
    /// The unit for each argument of each call. One passed by value is never demanded, and has none.
    pub arguments: Vec<Pc>,
    pub records: Vec<Arc<[Arc<str>]>>,
    pub natives: Vec<Arc<Native>>,
    /// Every boxed word that an instruction loads.
    pub constants: Vec<Word>,
    pub dimensions: IndexVec<Dim, Label>,
    /// The most registers that any unit uses.
    pub registers: usize,
    /// The slots of the root's activation.
    pub root_size: usize,
    /// Variables evaluated in place, each with the one around it.
    inlined: Vec<(VarId, Option<u32>)>,
}

/// What only the slow paths need to know about an instruction.
#[derive(Clone, Default)]
pub struct Site {
    pub span: Span,
    /// The dimensions that an error here reports.
    pub rank: Dims,
    /// Shifts that the code has allowed for, and the context has not.
    pub offsets: Offsets,
    pub test: Option<Test>,
    /// The function that it calls.
    callee: Option<Name>,
    /// The innermost variable being evaluated in place.
    inlined: Option<u32>,
}

/// The rest of an instruction that compares or jumps on a condition.
#[derive(Clone, Copy)]
pub struct Test {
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
    pub table: Table,
    pub in_root: bool,
    pub rank: Dims,
    pub waits: bool,
    pub may_end: bool,
    pub entry: Pc,
    /// Outermost first.
    pub sweeps: Vec<Sweep>,
    /// The dimension along which its own code loops. Register 0 then holds the last tag wanted.
    pub advances: Option<Dim>,
    pub procedure: Option<ProcedureCode>,
    /// For a search, its place in [`Code::lookaheads`].
    pub lookahead: Option<usize>,
}

/// A loop that fills a recurrence from below.
pub struct Sweep {
    pub recurrence: Recurrence,
    /// The dimension's place in the key.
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
    /// The slots of its activation.
    pub size: usize,
    /// Where its activations are kept, if they outlive the call.
    pub table: Option<Table>,
    /// The activation that defines the function.
    pub parent: Home,
    /// The dimensions whose tags end the activation, for its arguments to use.
    pub frozen: Dims,
    pub waits: bool,
    /// The slot for each argument passed by value.
    pub by_value: Vec<u32>,
    /// Where its arguments start in [`Code::arguments`].
    pub arguments: usize,
    /// Its node, if the root makes it.
    pub in_root: Option<NodeId>,
}

/// What has a table in the root: a variable, or the activations of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Variable(VarId),
    Call(NodeId),
}

impl Code {
    pub fn result(&self) -> VarId {
        self.variables.last_idx()
    }

    /// The root's tables that hold the results of procedures, or what depends on them.
    pub fn waiting_tables(&self) -> impl Iterator<Item = (Target, &Table)> {
        let variables = self
            .variables
            .iter_enumerated()
            .filter(|(_, variable)| variable.waits && variable.in_root)
            .map(|(id, variable)| (Target::Variable(id), &variable.table));
        let calls = self
            .calls
            .iter()
            .filter(|call| call.waits)
            .filter_map(|call| Some((Target::Call(call.in_root?), call.table.as_ref()?)));
        variables.chain(calls)
    }

    pub fn site(&self, pc: usize) -> &Site {
        &self.sites[self.site_of[pc] as usize]
    }

    pub fn function_called_at(&self, pc: usize) -> Option<&Name> {
        self.site(pc).callee.as_ref()
    }

    /// The variables being evaluated in place at an instruction, innermost first.
    pub fn inlined_at(&self, pc: usize) -> impl Iterator<Item = VarId> {
        std::iter::successors(self.site(pc).inlined, |&link| self.inlined[link as usize].1)
            .map(|link| self.inlined[link as usize].0)
    }
}
