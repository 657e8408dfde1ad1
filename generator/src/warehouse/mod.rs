//! The warehouse: the cell of every variable in every context that has been demanded.
//!
//! An activation is a run of slots, one for each of its variables. The root's starts at 0. A slot
//! is the cell itself, or leads through one [`Line`] for each dimension of the variable's key.
//!
//! Cells that can be computed again are retired as a stream advances. Should a retired one be
//! demanded after all, its table keeps everything from then on, which bounds the wasted work. Only
//! a long stream may first be gone through a few more times from its start.

mod heap;
mod line;
pub mod tags;
mod word;

use std::cell::Cell;

use index_vec::IndexVec;
use smallvec::SmallVec;

pub use heap::Heap;
pub use line::Line;
pub use word::Word;

use crate::plan::Dim;

/// A stream this long is worth computing again rather than keeping, as for a second fold over it.
const LONG: u64 = 1 << 16;
/// How often that is done.
const MAX_PASSES: u8 = 8;

/// The tag of every dimension.
pub type Context = IndexVec<Dim, i64>;

/// Where the cells of one variable, or the activations of one call, are within an activation.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub slot: u32,
    pub key: SmallVec<[Level; 2]>,
}

/// One dimension of a key.
#[derive(Clone, Debug)]
pub struct Level {
    pub dim: Dim,
    /// Half of a line's cells are retired when it has this many.
    pub limit: Cell<usize>,
    /// How often a line has been started again.
    pub passes: Cell<u8>,
    /// The least tag that a task is expected to read.
    pub wanted_from: Cell<i64>,
}

#[derive(Default)]
pub struct Warehouse {
    pub slots: Vec<Word>,
    lines: Vec<Line>,
    free_lines: Vec<usize>,
    /// For each size, a free activation, or 0. The first slot of each names the next.
    pub free_activations: Vec<usize>,
    /// Lines and activations that nothing leads to any more.
    garbage: Vec<Word>,
}

impl Warehouse {
    pub fn new(root_size: usize, largest_activation: usize) -> Self {
        Self {
            slots: vec![Word::Empty; root_size],
            free_activations: vec![0; largest_activation + 1],
            ..Self::default()
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// The line that a word leads to.
    pub fn line_of(&self, word: Word) -> Option<&Line> {
        if let Word::Line(line) = word { Some(&self.lines[line]) } else { None }
    }

    /// What lies at `tag` below `word`, if that is quick to find, or else `Empty`.
    #[inline(always)]
    pub fn peek(&self, word: Word, tag: i64) -> Word {
        match word {
            Word::Line(line) => self.lines[line].peek(tag),
            _ => Word::Empty,
        }
    }

    /// What the first `levels` dimensions of a key lead to. It adds nothing.
    #[inline]
    pub fn get(&self, table: &Table, levels: usize, activation: usize, context: &Context) -> Word {
        table.key[..levels].iter().fold(
            self.slots[activation + table.slot as usize],
            |word, level| match word {
                Word::Line(line) => self.lines[line].get(context[level.dim]),
                _ => Word::Empty,
            },
        )
    }

    /// The tags in the array of the line at one level of a key.
    pub fn covered(
        &self,
        table: &Table,
        level: usize,
        activation: usize,
        context: &Context,
    ) -> std::ops::Range<i64> {
        match self.get(table, level, activation, context) {
            Word::Line(line) => self.lines[line].covered(),
            _ => 0..0,
        }
    }

    /// The cell for this context, added if it is missing.
    #[inline(always)]
    pub fn cell(&mut self, table: &Table, activation: usize, context: &Context) -> &mut Word {
        let Some(last) = table.key.last() else {
            return &mut self.slots[activation + table.slot as usize];
        };
        let line = self.line(table, activation, context);
        self.cell_in(line, last, context[last.dim])
    }

    /// The line for this context along the last dimension of a key, added if it is missing.
    #[inline(always)]
    pub fn line(&mut self, table: &Table, activation: usize, context: &Context) -> usize {
        let slot = activation + table.slot as usize;
        let mut line = match self.slots[slot] {
            Word::Line(line) => line,
            _ => self.add_line(|this| &mut this.slots[slot]),
        };
        for level in &table.key[..table.key.len() - 1] {
            let tag = context[level.dim];
            line = match self.lines[line].peek(tag) {
                Word::Line(inner) => inner,
                _ => match *self.cell_in(line, level, tag) {
                    Word::Line(inner) => inner,
                    _ => self.add_line(|this| this.lines[line].cell(tag, level.limit.get())),
                },
            };
        }
        line
    }

    #[inline(always)]
    pub fn cell_in(&mut self, line: usize, level: &Level, tag: i64) -> &mut Word {
        if !self.lines[line].covers(tag) {
            self.make_room(line, level, tag);
        }
        self.lines[line].cell(tag, level.limit.get())
    }

    #[inline(never)]
    fn make_room(&mut self, line: usize, level: &Level, tag: i64) {
        let covered = self.lines[line].covered();
        let retired = self.lines[line].retired.clone();
        if retired.contains(&tag) {
            let is_new_pass =
                tag.abs_diff(retired.start) < 64 && retired.end.abs_diff(retired.start) >= LONG;
            if is_new_pass && level.passes.get() < MAX_PASSES && level.limit.get() != usize::MAX {
                level.passes.set(level.passes.get() + 1);
                self.lines[line].clear(|word| discard(&mut self.garbage, word));
                self.sweep();
            } else {
                level.limit.set(usize::MAX);
            }
        } else if tag >= covered.end
            && covered.end.abs_diff(covered.start) as usize >= level.limit.get()
        {
            self.retire(
                line,
                covered
                    .end
                    .min(level.wanted_from.get())
                    .saturating_sub(level.limit.get() as i64 / 2),
            );
        }
    }

    #[inline(never)]
    fn add_line(&mut self, holder: impl FnOnce(&mut Self) -> &mut Word) -> usize {
        let line = self.free_lines.pop().unwrap_or_else(|| {
            self.lines.push(Line::default());
            self.lines.len() - 1
        });
        *holder(self) = Word::Line(line);
        line
    }

    /// Lets go of what a table of the root holds below `tag` of its first dimension: in the array,
    /// and if `scattered` also outside it. Returns how many scattered cells are left.
    pub fn retire_below(&mut self, table: &Table, tag: i64, scattered: bool) -> usize {
        let Word::Line(line) = self.slots[table.slot as usize] else { return 0 };
        let dropped = |word| discard(&mut self.garbage, word);
        let left = if scattered { self.lines[line].retire_scattered(tag, dropped) } else { 0 };
        self.retire(line, tag);
        left
    }

    /// Lets go of all that a table of the root holds.
    pub fn clear(&mut self, table: &Table) {
        discard(
            &mut self.garbage,
            std::mem::replace(&mut self.slots[table.slot as usize], Word::Empty),
        );
        self.sweep();
    }

    fn retire(&mut self, line: usize, below: i64) {
        self.lines[line].retire_below(below, |word| discard(&mut self.garbage, word));
        self.sweep();
    }

    /// Adds an activation. Its first slot is the warehouse's own.
    #[inline]
    pub fn activate(&mut self, size: usize) -> usize {
        let mut activation = self.free_activations[size];
        if activation == 0 {
            activation = self.slots.len();
            self.slots.resize(activation + size, Word::Empty);
        } else {
            self.free_activations[size] = self.slots[activation].raw() as usize;
        }
        self.slots[activation] = Word::Int(size as i64);
        activation
    }

    /// Frees an activation and everything in it.
    #[inline]
    pub fn release(&mut self, activation: usize) {
        self.free(activation);
        self.sweep();
    }

    #[inline]
    fn free(&mut self, activation: usize) {
        let size = self.slots[activation].raw() as usize;
        for slot in &mut self.slots[activation..activation + size] {
            discard(&mut self.garbage, std::mem::replace(slot, Word::Empty));
        }
        self.slots[activation] =
            Word::Int(std::mem::replace(&mut self.free_activations[size], activation) as i64);
    }

    #[inline]
    fn sweep(&mut self) {
        while let Some(word) = self.garbage.pop() {
            match word {
                Word::Line(line) => {
                    self.lines[line].clear(|word| discard(&mut self.garbage, word));
                    self.free_lines.push(line);
                }
                Word::Activation(activation) => self.free(activation),
                _ => unreachable!("only lines and activations are discarded"),
            }
        }
    }

    /// Empties the cells that frames at `depth` and above were computing.
    pub fn forget_running(&mut self, depth: usize) {
        let cells = self.slots.iter_mut().chain(self.lines.iter_mut().flat_map(Line::words_mut));
        for cell in cells.filter(|cell| matches!(cell, Word::Running(frame) if *frame >= depth)) {
            *cell = Word::Empty;
        }
    }

    /// Every word that is held.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        self.slots
            .iter()
            .copied()
            .chain(self.lines.iter().flat_map(Line::cells).map(|(_, word)| word))
    }

    /// About how many bytes a table of the root holds.
    pub fn footprint(&self, table: &Table, heap: &Heap) -> usize {
        let (mut bytes, mut unseen) = (0, vec![self.slots[table.slot as usize]]);
        while let Some(holder) = unseen.pop() {
            let mut count = |word| {
                bytes += size_of::<Word>() + heap.boxed(word).map_or(0, dmf_core::Value::size);
                discard(&mut unseen, word);
            };
            match holder {
                Word::Line(line) => self.lines[line].cells().for_each(|(_, word)| count(word)),
                Word::Activation(start) => {
                    self.slots[start..][..self.slots[start].raw() as usize]
                        .iter()
                        .for_each(|word| count(*word));
                }
                cell => count(cell),
            }
        }
        bytes
    }
}

/// Notes a word if it leads to more.
#[inline(always)]
fn discard(holders: &mut Vec<Word>, word: Word) {
    if matches!(word, Word::Line(_) | Word::Activation(_)) {
        holders.push(word);
    }
}
