//! The warehouse: the cell of every variable in every context that has been demanded.
//!
//! An activation is a run of slots, one for each of its variables. The root's starts at 0. A slot
//! is the cell itself, or leads to it through one [`CellMap`] for each dimension of the variable's
//! key.
//!
//! Cells that can be computed again are retired as a stream advances. If a retired one is demanded
//! after all, its table keeps everything from then on, which bounds the wasted work. The exception
//! is a long stream that is read again from its start, which is computed again a few times first.

mod cell_map;
mod heap;
pub mod tags;
mod word;

use std::cell::Cell;

use index_vec::IndexVec;
use smallvec::SmallVec;

pub use cell_map::CellMap;
pub use heap::Heap;
pub use word::Word;

use crate::plan::Dim;

/// A stream this long is worth computing again rather than keeping, as for a second fold over it.
const LONG_STREAM: u64 = 1 << 16;
/// How many times a long stream is computed again.
const MAX_PASSES: u8 = 8;

/// The tag of every dimension.
pub type Context = IndexVec<Dim, i64>;

/// Where the cells of one variable, or the activations of one call, are within an activation.
#[derive(Clone, Debug, Default)]
pub struct CellTable {
    pub slot: u32,
    pub key: SmallVec<[KeyLevel; 2]>,
}

/// One dimension of a key.
#[derive(Clone, Debug)]
pub struct KeyLevel {
    pub dim: Dim,
    /// Half of a map's cells are retired when it has this many.
    pub limit: Cell<usize>,
    /// How often a map has been started again.
    pub passes: Cell<u8>,
    /// The least tag that a task is expected to read.
    pub wanted_from: Cell<i64>,
}

impl KeyLevel {
    pub fn new(dim: Dim, limit: usize) -> Self {
        Self { dim, limit: limit.into(), passes: 0.into(), wanted_from: i64::MAX.into() }
    }
}

#[derive(Default)]
pub struct Warehouse {
    pub slots: Vec<Word>,
    maps: Vec<CellMap>,
    free_maps: Vec<usize>,
    /// For each size, the first free activation, or 0. The first slot of each holds the next.
    free_activations: Vec<usize>,
    /// Maps and activations that nothing leads to any more.
    garbage: Vec<Word>,
}

impl Warehouse {
    pub fn new(root_size: usize, largest_activation: usize) -> Self {
        let (slots, free_activations) =
            (vec![Word::Empty; root_size], vec![0; largest_activation + 1]);
        Self { slots, free_activations, ..Self::default() }
    }

    /// The map that a word leads to.
    #[inline(always)]
    pub fn map_of(&self, word: Word) -> Option<&CellMap> {
        if let Word::Map(map) = word { Some(&self.maps[map]) } else { None }
    }

    /// What the map `word` has at `tag`, if that is quick to find, or else `Empty`.
    #[inline(always)]
    pub fn peek(&self, word: Word, tag: i64) -> Word {
        self.map_of(word).map_or(Word::Empty, |map| map.peek(tag))
    }

    /// What the first `levels` dimensions of a key lead to. It adds nothing.
    #[inline]
    pub fn get(
        &self,
        table: &CellTable,
        levels: usize,
        activation: usize,
        context: &Context,
    ) -> Word {
        let slot = self.slots[activation + table.slot as usize];
        table.key[..levels].iter().fold(slot, |word, level| {
            self.map_of(word).map_or(Word::Empty, |map| map.get(context[level.dim]))
        })
    }

    /// The cell for this context, added if it is missing.
    #[inline(always)]
    pub fn cell(&mut self, table: &CellTable, activation: usize, context: &Context) -> &mut Word {
        let Some(last) = table.key.last() else {
            return &mut self.slots[activation + table.slot as usize];
        };
        let map = self.map(table, activation, context);
        self.cell_in(map, last, context[last.dim])
    }

    /// The map for this context along the last dimension of a key, added if it is missing.
    #[inline(always)]
    pub fn map(&mut self, table: &CellTable, activation: usize, context: &Context) -> usize {
        let slot = activation + table.slot as usize;
        let mut map = match self.slots[slot] {
            Word::Map(map) => map,
            _ => self.add_map(|this| &mut this.slots[slot]),
        };
        for level in &table.key[..table.key.len() - 1] {
            let tag = context[level.dim];
            map = match self.maps[map].peek(tag) {
                Word::Map(inner) => inner,
                _ => match *self.cell_in(map, level, tag) {
                    Word::Map(inner) => inner,
                    _ => self.add_map(|this| this.maps[map].cell(tag, level.limit.get())),
                },
            };
        }
        map
    }

    #[inline(always)]
    pub fn cell_in(&mut self, map: usize, level: &KeyLevel, tag: i64) -> &mut Word {
        if !self.maps[map].covers(tag) {
            self.make_room(map, level, tag);
        }
        self.maps[map].cell(tag, level.limit.get())
    }

    /// Retires old cells before a map grows to `tag`, or handles the demand for a retired one.
    #[inline(never)]
    fn make_room(&mut self, map: usize, level: &KeyLevel, tag: i64) {
        let covered = self.maps[map].covered();
        let retired = self.maps[map].retired.clone();
        if retired.contains(&tag) {
            let is_new_pass = tag.abs_diff(retired.start) < 64
                && retired.end.abs_diff(retired.start) >= LONG_STREAM;
            if is_new_pass && level.passes.get() < MAX_PASSES && level.limit.get() != usize::MAX {
                level.passes.set(level.passes.get() + 1);
                self.maps[map].clear(|word| push_if_holder(&mut self.garbage, word));
                self.free_garbage();
            } else {
                level.limit.set(usize::MAX);
            }
        } else if tag >= covered.end
            && covered.end.abs_diff(covered.start) as usize >= level.limit.get()
        {
            let wanted = covered.end.min(level.wanted_from.get());
            self.retire(map, wanted.saturating_sub(level.limit.get() as i64 / 2));
        }
    }

    #[inline(never)]
    fn add_map(&mut self, holder: impl FnOnce(&mut Self) -> &mut Word) -> usize {
        let map = self.free_maps.pop().unwrap_or_else(|| {
            self.maps.push(CellMap::default());
            self.maps.len() - 1
        });
        *holder(self) = Word::Map(map);
        map
    }

    /// Drops what a table of the root holds below `tag` of its first dimension: in the array, and
    /// if `scattered` also outside it. Returns how many scattered cells are left.
    pub fn retire_below(&mut self, table: &CellTable, tag: i64, scattered: bool) -> usize {
        let Word::Map(map) = self.slots[table.slot as usize] else { return 0 };
        let dropped = |word| push_if_holder(&mut self.garbage, word);
        let left = if scattered { self.maps[map].retire_scattered(tag, dropped) } else { 0 };
        self.retire(map, tag);
        left
    }

    /// Drops all that a table of the root holds.
    pub fn clear(&mut self, table: &CellTable) {
        let word = std::mem::replace(&mut self.slots[table.slot as usize], Word::Empty);
        push_if_holder(&mut self.garbage, word);
        self.free_garbage();
    }

    fn retire(&mut self, map: usize, below: i64) {
        self.maps[map].retire_below(below, |word| push_if_holder(&mut self.garbage, word));
        self.free_garbage();
    }

    /// Adds an activation. Its first slot holds its size.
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
        self.free_garbage();
    }

    #[inline]
    fn free(&mut self, activation: usize) {
        let size = self.slots[activation].raw() as usize;
        for slot in &mut self.slots[activation..activation + size] {
            push_if_holder(&mut self.garbage, std::mem::replace(slot, Word::Empty));
        }
        self.slots[activation] =
            Word::Int(std::mem::replace(&mut self.free_activations[size], activation) as i64);
    }

    #[inline]
    fn free_garbage(&mut self) {
        while let Some(word) = self.garbage.pop() {
            match word {
                Word::Map(map) => {
                    self.maps[map].clear(|word| push_if_holder(&mut self.garbage, word));
                    self.free_maps.push(map);
                }
                Word::Activation(activation) => self.free(activation),
                _ => unreachable!("only maps and activations are discarded"),
            }
        }
    }

    /// Empties the cells that frames at `depth` and above were computing.
    pub fn forget_running(&mut self, depth: usize) {
        let cells = self.slots.iter_mut().chain(self.maps.iter_mut().flat_map(CellMap::words_mut));
        for cell in cells.filter(|cell| matches!(cell, Word::Running(frame) if *frame >= depth)) {
            *cell = Word::Empty;
        }
    }

    /// Every word that is held.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let cells = self.maps.iter().flat_map(CellMap::cells).map(|(_, word)| word);
        self.slots.iter().copied().chain(cells)
    }

    /// About how many bytes a table of the root holds.
    pub fn footprint(&self, table: &CellTable, heap: &Heap) -> usize {
        let (mut bytes, mut unseen) = (0, vec![self.slots[table.slot as usize]]);
        while let Some(holder) = unseen.pop() {
            let mut count = |word| {
                bytes += size_of::<Word>() + heap.boxed(word).map_or(0, dmf_core::Value::size);
                push_if_holder(&mut unseen, word);
            };
            match holder {
                Word::Map(map) => self.maps[map].cells().for_each(|(_, word)| count(word)),
                Word::Activation(start) => {
                    let size = self.slots[start].raw() as usize;
                    self.slots[start..][..size].iter().copied().for_each(count);
                }
                cell => count(cell),
            }
        }
        bytes
    }
}

/// Pushes a word if it is a map or an activation, which hold further words.
#[inline(always)]
fn push_if_holder(holders: &mut Vec<Word>, word: Word) {
    if matches!(word, Word::Map(_) | Word::Activation(_)) {
        holders.push(word);
    }
}
