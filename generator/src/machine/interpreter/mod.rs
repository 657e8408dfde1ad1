//! The state in which instructions are interpreted: the call stack, the context and the warehouse.
//!
//! The call stack is data, so depth costs only memory. An *evaluation* is one run of a unit that
//! the scheduler has started. One that is *parked* stays on the stack, and others run above it.

mod activation;
mod gathering;
mod recurrence;

use std::sync::atomic::{AtomicBool, Ordering};

use dmf_core::Value;
use smallvec::SmallVec;

pub use gathering::Gathering;

use crate::code::{Bytecode, EXIT};
use crate::native::Kinds;
use crate::plan::{Dim, VarId};
use crate::warehouse::tags::TagNumbers;
use crate::warehouse::{Context, Heap, Warehouse, Word};

/// Where the machine is in a unit.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub pc: usize,
    /// The unit's first register.
    pub base: usize,
    pub activation: usize,
}

impl Cursor {
    /// The cursor at the instruction before, which is the one being performed.
    pub fn previous(self) -> Self {
        Self { pc: self.pc - 1, ..self }
    }
}

/// A [`Cursor`] to return to. It is small because there may be millions.
#[derive(Clone, Copy)]
pub struct Frame {
    pub pc: u32,
    pub base: u32,
    pub activation: u32,
}

impl From<Frame> for Cursor {
    fn from(Frame { pc, base, activation }: Frame) -> Self {
        Self { pc: pc as usize, base: base as usize, activation: activation as usize }
    }
}

/// What is needed to go on with a parked evaluation.
pub struct Parked {
    cursor: Cursor,
    context: Context,
    bottom: StackBottom,
}

/// Where the running evaluation's part of each stack starts. Parked evaluations lie below.
#[derive(Clone, Copy, Default)]
struct StackBottom {
    frames: usize,
    registers: usize,
    gatherings: usize,
}

pub struct Interpreter<'a> {
    pub code: &'a Bytecode,
    /// Set by the clock, and when the heap wants a collection, to make the machine pause.
    pub pause_requested: &'a AtomicBool,
    pub registers: Vec<Word>,
    pub frames: Vec<Frame>,
    /// The arrays being built, innermost last.
    pub gatherings: Vec<Gathering>,
    bottom: StackBottom,
    pub context: Context,
    pub warehouse: Warehouse,
    pub heap: Heap,
    pub tags: TagNumbers,
    /// How many demands, calls and turns of loops it has begun.
    pub steps: u64,
    /// The step at which [`Tiering`](super::Tiering) must be asked what to do.
    pub next_check: u64,
    /// How many frames lie below that of the candidate for native code, while there is one.
    pub candidate_frames: Option<usize>,
    /// The step at which the last candidate ended.
    pub candidate_ended: u64,
    /// For each instruction, the kinds of value that its slow path has given.
    pub seen: Vec<Kinds>,
}

impl<'a> Interpreter<'a> {
    pub fn new(code: &'a Bytecode, heap: Heap, pause_requested: &'a AtomicBool) -> Self {
        let largest_activation = code.calls.iter().map(|call| call.size).max().unwrap_or(0);
        Self {
            code,
            pause_requested,
            registers: Vec::new(),
            frames: Vec::new(),
            gatherings: Vec::new(),
            bottom: StackBottom::default(),
            context: code.dimensions.iter().map(|_| 0).collect(),
            warehouse: Warehouse::new(code.root_size, largest_activation),
            heap,
            tags: TagNumbers::default(),
            steps: 0,
            next_check: u64::MAX,
            candidate_frames: None,
            candidate_ended: 0,
            seen: vec![Kinds::NONE; code.instructions.len()],
        }
    }

    /// Begins an evaluation of a variable in the current context.
    pub fn start(&mut self, variable: VarId, activation: usize) -> Cursor {
        let mut cursor = Cursor { pc: EXIT as usize, base: self.bottom.registers, activation };
        self.enter(&mut cursor, self.code.variables[variable].entry, 0, activation);
        cursor
    }

    /// How many frames belong to parked evaluations.
    #[inline(always)]
    pub fn parked_frames(&self) -> usize {
        self.bottom.frames
    }

    pub fn park(&mut self, cursor: Cursor) -> Parked {
        self.end_candidate();
        let above = StackBottom {
            frames: self.frames.len(),
            registers: cursor.base + self.code.registers,
            gatherings: self.gatherings.len(),
        };
        let bottom = std::mem::replace(&mut self.bottom, above);
        Parked { cursor, context: self.context.clone(), bottom }
    }

    /// Goes back to the evaluation that was parked last.
    pub fn unpark(&mut self, parked: Parked) -> Cursor {
        (self.context, self.bottom) = (parked.context, parked.bottom);
        parked.cursor
    }

    /// Drops the evaluation that has just stopped, and empties the cells that it was computing.
    pub fn abandon(&mut self) {
        self.end_candidate();
        self.warehouse.forget_running(self.bottom.frames);
        self.frames.truncate(self.bottom.frames);
        self.gatherings.truncate(self.bottom.gatherings);
    }

    /// Goes into a unit whose register 0 is the current unit's `dst`.
    #[inline(always)]
    pub fn enter(&mut self, at: &mut Cursor, entry: u32, dst: u32, activation: usize) {
        let (pc, base) = (at.pc as u32, at.base as u32);
        self.frames.push(Frame { pc, base, activation: at.activation as u32 });
        *at = Cursor { pc: entry as usize, base: at.base + dst as usize, activation };
        if self.registers.len() < at.base + self.code.registers {
            self.grow_registers(at.base);
        }
    }

    #[cold]
    fn grow_registers(&mut self, base: usize) {
        self.registers.resize(base + self.code.registers + 256, Word::Empty);
    }

    /// Returns from a unit with its value.
    #[inline(always)]
    pub fn leave(&mut self, at: &mut Cursor, word: Word) {
        self.registers[at.base] = word;
        *at = self.frames.pop().expect("every unit has a frame").into();
        if self.candidate_frames == Some(self.frames.len()) {
            self.end_candidate();
        }
    }

    fn end_candidate(&mut self) {
        if self.candidate_frames.take().is_some() {
            self.candidate_ended = self.steps;
        }
    }

    /// A variable's cell in the current context, added if it is missing.
    #[inline(always)]
    pub fn cell(&mut self, variable: VarId, activation: usize) -> &mut Word {
        self.warehouse.cell(&self.code.variables[variable].table, activation, &self.context)
    }

    /// The word for a value. If the heap has grown enough, this requests a pause to collect it.
    pub fn word(&mut self, value: Value) -> Word {
        let word = self.heap.word(value);
        if self.heap.wants_collection() {
            self.pause_requested.store(true, Ordering::Relaxed);
        }
        word
    }

    /// The plain boolean for a native one, such as NumPy's. Any other word stays as it is.
    #[inline]
    pub fn as_condition(&self, word: Word) -> Word {
        match self.heap.boxed(word).map(Value::view) {
            Some(Value::Bool(truth)) => Word::truth(*truth),
            _ => word,
        }
    }

    /// The current tags of some dimensions.
    pub fn tags_of(&self, dims: &[Dim]) -> SmallVec<[Value; 4]> {
        dims.iter().map(|&dim| self.tags.value(self.context[dim])).collect()
    }

    /// A context as messages show it: the name of each dimension, and its tag.
    pub fn printed(&self, context: impl Iterator<Item = (Dim, i64)>) -> Vec<(String, String)> {
        let show = |(dim, tag): (Dim, i64)| {
            let info = &self.code.dimensions[dim];
            // Every call of a plain procedure depends on `time`, though few programs move it.
            let is_shown = !info.name.is_empty() && (dim != 0 || tag != 0);
            is_shown.then(|| (info.name.to_string(), info.tag(self.tags.value(tag)).to_string()))
        };
        context.filter_map(show).collect()
    }

    /// Frees the values that nothing holds, if there are enough to be worth it.
    pub fn collect_garbage(&mut self) {
        if self.heap.wants_collection() {
            self.collect_garbage_now();
        }
    }

    pub fn collect_garbage_now(&mut self) {
        let base = self.frames.last().map_or(0, |frame| frame.base as usize);
        self.registers.truncate(base + 2 * self.code.registers);
        let held = self.registers.iter().chain(&self.code.constants).copied();
        self.heap.collect(held.chain(self.warehouse.words()));
    }

    /// Whether the stacks are about to outgrow what a [`Frame`] can point to.
    pub fn is_at_capacity(&self) -> bool {
        self.registers.len().max(self.warehouse.slots.len()) > (u32::MAX - (1 << 28)) as usize
    }
}
