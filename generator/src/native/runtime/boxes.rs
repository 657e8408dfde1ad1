//! Boxes of tags, whose cells lie in memory with the last dimension changing fastest.

use smallvec::SmallVec;

/// The least tag and the size, for each dimension.
pub type Bounds = SmallVec<[(i64, i64); 3]>;

pub fn volume(bounds: &[(i64, i64)]) -> i64 {
    bounds.iter().fold(1, |volume, (_, size)| volume.saturating_mul(*size))
}

/// The index of a cell, if the box has it.
pub fn index_in(bounds: &[(i64, i64)], tags: &[i64]) -> Option<usize> {
    let step = |index: i64, (&(low, size), &tag): (&(i64, i64), &i64)| {
        (low..low + size).contains(&tag).then(|| index.wrapping_mul(size).wrapping_add(tag - low))
    };
    bounds.iter().zip(tags).try_fold(0, step).map(|index| index as usize)
}

/// Copies the cells that two boxes share, in the order of their addresses. Each box comes with the
/// address of its cells.
pub fn copy_shared(words: &mut [u64], (from, old): (usize, &Bounds), (to, new): (usize, &Bounds)) {
    let overlap = |(a, b): (&(i64, i64), &(i64, i64))| {
        let low = a.0.max(b.0);
        (low, ((a.0 + a.1).min(b.0 + b.1) - low).max(0))
    };
    let shared: Bounds = old.iter().zip(new).map(overlap).collect();
    let length = shared[shared.len() - 1].1 as usize;
    for start in (0..volume(&shared)).step_by(length.max(1)) {
        let (mut tags, mut rest) = (SmallVec::<[i64; 3]>::new(), start);
        for &(low, size) in shared.iter().rev() {
            tags.insert(0, low + rest % size);
            rest /= size;
        }
        let [source, target] =
            [old, new].map(|it| index_in(it, &tags).expect("both boxes hold it"));
        words.copy_within(from + source..from + source + length, to + target);
    }
}
