//! The cells along one dimension, by tag. An array holds the longest run of nearby tags, and a hash
//! map the *scattered* rest.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Word;

/// The array grows over gaps up to this wide.
const MAX_GAP: u64 = 16;
/// The most empty cells that the array adds ahead of a stream.
const MAX_AHEAD: usize = 64;

#[derive(Default)]
pub struct CellMap {
    /// The tag of `dense[0]`.
    first: i64,
    dense: Vec<Word>,
    /// Boxed, since most maps have none and there may be millions of maps.
    scattered: Option<Box<Scattered>>,
    /// Tags whose cells may have been dropped.
    pub retired: Range<i64>,
}

#[derive(Default)]
struct Scattered {
    /// Never a tag that the array covers.
    cells: FxHashMap<i64, Word>,
    /// How many cells there were when the array was last rebuilt.
    count_at_rebuild: usize,
}

impl CellMap {
    #[inline(always)]
    fn index(&self, tag: i64) -> usize {
        tag.wrapping_sub(self.first) as usize
    }

    /// A cell of the array, or `Empty`.
    #[inline(always)]
    pub fn peek(&self, tag: i64) -> Word {
        self.dense.get(self.index(tag)).copied().unwrap_or(Word::Empty)
    }

    #[inline(always)]
    pub fn get(&self, tag: i64) -> Word {
        match self.dense.get(self.index(tag)) {
            Some(word) => *word,
            None => {
                *self.scattered.as_ref().and_then(|it| it.cells.get(&tag)).unwrap_or(&Word::Empty)
            }
        }
    }

    /// The tags that the array covers.
    #[inline(always)]
    pub fn covered(&self) -> Range<i64> {
        self.first..self.first.saturating_add(self.dense.len() as i64)
    }

    #[inline(always)]
    pub fn covers(&self, tag: i64) -> bool {
        self.index(tag) < self.dense.len()
    }

    /// A cell, added if it is missing. `limit` is the length at which the map retires cells.
    #[inline(always)]
    pub fn cell(&mut self, tag: i64, limit: usize) -> &mut Word {
        let index = self.index(tag);
        if index < self.dense.len() {
            &mut self.dense[index]
        } else {
            self.outlying_cell(tag, limit)
        }
    }

    fn outlying_cell(&mut self, tag: i64, limit: usize) -> &mut Word {
        if let Some(scattered) = &self.scattered
            && scattered.cells.len() > 32 + 2 * scattered.count_at_rebuild + self.dense.len() / 8
        {
            self.rebuild_array();
        }
        if self.dense.is_empty() {
            // A stream that starts near 0 nearly always goes on to need it.
            self.first =
                if (0..MAX_GAP as i64).contains(&tag) && self.retired.is_empty() { 0 } else { tag };
        }
        let Range { start, end } = self.covered();
        if tag < start && tag.abs_diff(start) <= MAX_GAP {
            let room = (self.dense.len() as i64 / 2).max(start - tag);
            self.first = start.saturating_sub(room);
            self.dense.splice(..0, std::iter::repeat_n(Word::Empty, (start - self.first) as usize));
            self.absorb(self.first..start);
        } else if tag >= end && tag.abs_diff(end) < MAX_GAP && tag < i64::MAX {
            let ahead = self.dense.capacity().clamp(4, MAX_AHEAD).min(limit.div_ceil(2)) as i64;
            let new_end = tag.saturating_add(ahead);
            self.dense.resize(self.index(new_end), Word::Empty);
            self.absorb(end..new_end);
        }
        let index = self.index(tag);
        match self.dense.get_mut(index) {
            Some(cell) => cell,
            None => self.scattered.get_or_insert_default().cells.entry(tag).or_insert(Word::Empty),
        }
    }

    /// Moves scattered cells into the part of the array that has just grown over them.
    fn absorb(&mut self, tags: Range<i64>) {
        let Some(scattered) = &mut self.scattered else { return };
        for tag in tags {
            if let Some(word) = scattered.cells.remove(&tag) {
                self.dense[(tag - self.first) as usize] = word;
            }
        }
        self.scattered.take_if(|scattered| scattered.cells.is_empty());
    }

    /// Puts the array where most cells are.
    fn rebuild_array(&mut self) {
        let mut cells: Vec<(i64, Word)> = self.cells().collect();
        cells.sort_unstable_by_key(|(tag, _)| *tag);
        let runs = cells.chunk_by(|(low, _), (high, _)| high.abs_diff(*low) <= MAX_GAP);
        let run = runs.max_by_key(|run| run.len()).unwrap_or_default();
        let (Some(&(low, _)), Some(&(high, _))) = (run.first(), run.last()) else { return };
        self.first = low;
        self.dense = vec![Word::Empty; high.abs_diff(low) as usize + 1];
        let mut scattered = Scattered::default();
        for (tag, word) in cells {
            if (low..=high).contains(&tag) {
                self.dense[(tag - low) as usize] = word;
            } else {
                scattered.cells.insert(tag, word);
            }
        }
        scattered.count_at_rebuild = scattered.cells.len();
        self.scattered = Some(Box::new(scattered));
    }

    /// The cells that are not empty.
    pub fn cells(&self) -> impl Iterator<Item = (i64, Word)> {
        let tag = |index: usize| self.first.wrapping_add(index as i64);
        let dense = self.dense.iter().enumerate().map(move |(index, word)| (tag(index), *word));
        let scattered = self.scattered.iter().flat_map(|it| &it.cells);
        dense
            .chain(scattered.map(|(tag, word)| (*tag, *word)))
            .filter(|(_, word)| *word != Word::Empty)
    }

    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut Word> {
        let scattered = self.scattered.iter_mut().flat_map(|it| it.cells.values_mut());
        self.dense.iter_mut().chain(scattered)
    }

    /// Drops the array's cells below `tag`, unless they are too few to be worth moving the rest.
    pub fn retire_below(&mut self, tag: i64, dropped: impl FnMut(Word)) {
        let count = tag.saturating_sub(self.first).clamp(0, self.dense.len() as i64);
        if count == 0 || (count as usize) + 2 * MAX_AHEAD < self.dense.len() / 2 {
            return;
        }
        self.dense.drain(..count as usize).for_each(dropped);
        let start =
            if self.retired.is_empty() { self.first } else { self.retired.start.min(self.first) };
        self.first += count;
        self.retired =
            start..self.first.max(if self.retired.is_empty() { start } else { self.retired.end });
    }

    /// Drops the other cells below `tag`, and returns how many are left.
    pub fn retire_scattered(&mut self, tag: i64, dropped: impl FnMut(Word)) -> usize {
        let Some(scattered) = &mut self.scattered else { return 0 };
        scattered.cells.extract_if(|held, _| *held < tag).map(|(_, word)| word).for_each(dropped);
        scattered.count_at_rebuild = scattered.count_at_rebuild.min(scattered.cells.len());
        scattered.cells.len()
    }

    /// The greatest tag below `tag` whose cell in the array is not empty.
    pub fn last_before(&self, tag: i64) -> Option<i64> {
        (self.first..self.covered().end.min(tag)).rev().find(|&tag| self.peek(tag) != Word::Empty)
    }

    /// Empties the map, which keeps its memory for the next use.
    pub fn clear(&mut self, mut dropped: impl FnMut(Word)) {
        self.dense.drain(..).for_each(&mut dropped);
        self.scattered.take().into_iter().flat_map(|it| it.cells.into_values()).for_each(dropped);
        (self.first, self.retired) = (0, 0..0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn filled(tags: impl IntoIterator<Item = i64>) -> CellMap {
        let (mut map, mut model) = (CellMap::default(), BTreeMap::new());
        for tag in tags {
            let expected = model.get(&tag).copied().unwrap_or(Word::Empty);
            assert_eq!(*map.cell(tag, usize::MAX), expected, "tag {tag}");
            *map.cell(tag, usize::MAX) = Word::Int(tag);
            model.insert(tag, Word::Int(tag));
        }
        assert_eq!(map.cells().collect::<BTreeMap<_, _>>(), model);
        assert!(model.iter().all(|(&tag, &word)| map.get(tag) == word));
        map
    }

    #[test]
    fn a_run_far_from_the_first_tag_still_gets_the_array() {
        let map = filled([0].into_iter().chain((900_000..901_000).rev()));
        assert_eq!(map.peek(900_500), Word::Int(900_500));
    }

    #[test]
    fn scattered_tags_take_no_array() {
        assert!(filled((0..1000).map(|n| n * n * 1000)).dense.len() < 100);
    }

    #[test]
    fn tags_in_any_order_end_up_in_the_array() {
        let map = filled((0..20_000).map(|n| n * 7919 % 10_007 - 5000));
        assert!(map.covered().contains(&-4990) && map.covered().contains(&4990));
    }

    #[test]
    fn the_ends_of_the_integers_are_tags_like_any_other() {
        filled((0..100).flat_map(|n| [i64::MAX - n, i64::MIN + 1 + n, n]));
        filled((0..100).map(|n| i64::MIN + 100 - n));
    }
}
