//! The register machine that performs eduction. Its call stack is data, so depth costs only memory.

mod activation;
mod arithmetic;
mod blame;
mod chain;
mod demand;
mod endless;
mod execute;
mod gather;
mod jit;
mod outside;
mod scouts;
mod tasks;
mod trace;
mod waiting;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use dmf_core::Value;
use rustc_hash::FxHashMap;

pub use endless::MAX_FAILURES;
use gather::Gathering;
pub use jit::MachineCode;
pub use outside::{Outside, Stall};
use scouts::Scout;
pub use tasks::{Place, RowNews};
use tasks::{Task, Tasks};

use crate::code::{Code, EXIT, Home, header};
use crate::demands::Demands;
use crate::explain::Trace;
use crate::warehouse::tags::TagNumbers;
use crate::warehouse::{Context, Heap, Warehouse, Word};

/// Where the machine is in a unit.
#[derive(Clone, Copy)]
pub struct Cursor {
    pc: usize,
    /// The unit's first register.
    base: usize,
    activation: usize,
}

/// A [`Cursor`] to return to. It is small because there may be millions.
#[derive(Clone, Copy)]
struct Frame {
    pc: u32,
    base: u32,
    activation: u32,
}

/// Why the machine stopped.
pub enum Stop {
    /// The unit that the scheduler started has returned this.
    Done(Word),
    /// It was asked for attention. It can go on from here, and nothing else may run first.
    Paused(Cursor),
    /// It has a demand to make and the window is full. It can be parked.
    Full(Cursor),
    /// Very many tasks wait already, and it is adding to them. It can be parked.
    Crowded(Cursor),
    /// An input has no value for it now, for the reason in [`Outside::stall`]. It can be parked.
    Starved(Cursor),
}

/// An evaluation set aside, under which others may run.
pub struct Parked {
    cursor: Cursor,
    context: Context,
    floor: Floor,
}

/// Where the running evaluation's part of each stack starts.
#[derive(Clone, Copy, Default)]
struct Floor {
    frames: usize,
    registers: usize,
    gatherings: usize,
}

pub struct Machine<'a> {
    pub code: &'a Code,
    /// Set to make the machine pause.
    attention: &'a AtomicBool,
    registers: Vec<Word>,
    frames: Vec<Frame>,
    floor: Floor,
    /// Innermost last.
    gatherings: Vec<Gathering>,
    /// One for each of the code's lookaheads.
    scouts: Vec<Scout>,
    /// For each test of a search that has met errors, the last run of tags at which it did.
    failing: FxHashMap<usize, Range<i64>>,
    /// Set to have the next call stop as if the window were full, so that results can be taken.
    pub gives_way: bool,
    pub trace: Trace,
    pub outside: Outside<'a>,
    pub context: Context,
    pub warehouse: Warehouse,
    pub heap: Heap,
    pub tags: TagNumbers,
    pub tasks: Tasks,
    pub demands: Demands<'a>,
}

impl<'a> Machine<'a> {
    pub fn new(
        code: &'a Code,
        heap: Heap,
        demands: Demands<'a>,
        outside: Outside<'a>,
        attention: &'a AtomicBool,
    ) -> Self {
        Self {
            code,
            attention,
            registers: Vec::new(),
            frames: Vec::new(),
            floor: Floor::default(),
            gatherings: Vec::new(),
            failing: FxHashMap::default(),
            scouts: code.lookaheads.iter().map(|_| Scout::default()).collect(),
            gives_way: false,
            trace: Trace::default(),
            outside,
            context: code.dimensions.iter().map(|_| 0).collect(),
            warehouse: Warehouse::new(
                code.root_size,
                code.calls.iter().map(|call| call.size).max().unwrap_or(0),
            ),
            heap,
            tags: TagNumbers::default(),
            tasks: Tasks::default(),
            demands,
        }
    }

    /// Starts on the result in the current context. If it can wait, it is reported as this row.
    pub fn start_row(&mut self, row: u64) -> Cursor {
        let result = self.code.result();
        if self.code.variables[result].waits {
            let task = self.task(result, 0);
            self.tasks.push(Task { row: Some(row), origin: row, ..task });
        }
        self.start(self.code.variables[result].entry, 0)
    }

    fn start(&mut self, entry: u32, activation: usize) -> Cursor {
        let base = self.floor.registers;
        let mut cursor = Cursor { pc: EXIT as usize, base, activation };
        self.enter(&mut cursor, entry, 0, activation);
        cursor
    }

    pub fn park(&mut self, cursor: Cursor) -> Parked {
        let above = Floor {
            frames: self.frames.len(),
            registers: cursor.base + self.code.registers,
            gatherings: self.gatherings.len(),
        };
        Parked {
            cursor,
            context: self.context.clone(),
            floor: std::mem::replace(&mut self.floor, above),
        }
    }

    /// Takes up the evaluation that was parked last.
    pub fn unpark(&mut self, parked: Parked) -> Cursor {
        (self.context, self.floor) = (parked.context, parked.floor);
        parked.cursor
    }

    /// Drops the evaluation that has just stopped, and puts off its tasks, which will start again.
    pub fn abandon(&mut self) {
        self.tasks.put_off(self.floor.frames);
        self.warehouse.forget_running(self.floor.frames);
        self.frames.truncate(self.floor.frames);
        self.gatherings.truncate(self.floor.gatherings);
    }

    /// Frees the values that nothing holds, if there are enough to be worth it.
    pub fn collect_garbage(&mut self) {
        if self.heap.wants_collection() {
            let top =
                self.frames.last().map_or(0, |frame| frame.base as usize) + 2 * self.code.registers;
            self.registers.truncate(top);
            let held = self.registers.iter().chain(&self.code.constants).copied();
            self.heap.collect(held.chain(self.warehouse.words()));
        }
    }

    /// Whether the stacks are about to outgrow what a [`Frame`] can point to.
    pub fn is_at_capacity(&self) -> bool {
        self.registers.len().max(self.warehouse.slots.len()) > (u32::MAX - (1 << 28)) as usize
    }

    fn word(&mut self, value: Value) -> Word {
        let word = self.heap.word(value);
        if self.heap.wants_collection() {
            self.attention.store(true, Ordering::Relaxed);
        }
        word
    }

    /// Goes into a unit whose register 0 is the current unit's `dst`.
    #[inline(always)]
    fn enter(&mut self, at: &mut Cursor, entry: u32, dst: u32, activation: usize) {
        self.frames.push(Frame {
            pc: at.pc as u32,
            base: at.base as u32,
            activation: at.activation as u32,
        });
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
    fn leave(&mut self, at: &mut Cursor, word: Word) {
        self.registers[at.base] = word;
        let frame = self.frames.pop().expect("every unit has a frame");
        *at = Cursor {
            pc: frame.pc as usize,
            base: frame.base as usize,
            activation: frame.activation as usize,
        };
    }

    #[inline(always)]
    fn find(&self, home: Home, activation: usize) -> usize {
        match home {
            Home::Root => 0,
            Home::Out(scopes) => {
                (0..scopes).fold(activation, |inner, _| self.link(inner, header::PARENT))
            }
        }
    }

    #[inline(always)]
    fn link(&self, activation: usize, slot: usize) -> usize {
        self.warehouse.slots[activation + slot].raw() as usize
    }
}
