//! The values that do not fit a [`Word`]. Those that no word names are freed by mark and sweep.

use dmf_core::Value;

use super::Word;

/// Garbage that is not worth a collection, in bytes.
const MIN_GARBAGE: usize = 4 << 20;
/// What a value costs besides its contents.
const OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Heap {
    /// `eod` marks a free place, since it is never boxed.
    values: Vec<Value>,
    free: Vec<usize>,
    added: usize,
    added_before: usize,
    /// The work that the last collection took, in bytes. The next waits until as much has been
    /// added.
    allowance: usize,
}

impl Heap {
    #[inline]
    pub fn word(&mut self, value: Value) -> Word {
        match value {
            Value::Int(int) => Word::Int(int),
            Value::Float(float) => Word::float(float),
            Value::Bool(truth) => Word::truth(truth),
            Value::Eod => Word::Eod,
            boxed => self.add(boxed),
        }
    }

    fn add(&mut self, value: Value) -> Word {
        self.added += value.size() + OVERHEAD;
        let index = self.free.pop().unwrap_or(self.values.len());
        match self.values.get_mut(index) {
            Some(free) => *free = value,
            None => self.values.push(value),
        }
        Word::Boxed(index)
    }

    #[inline]
    pub fn value(&self, word: Word) -> Value {
        match word {
            Word::Int(int) => Value::Int(int),
            Word::Float(bits) => Value::Float(f64::from_bits(bits)),
            Word::False => Value::Bool(false),
            Word::True => Value::Bool(true),
            Word::Eod => Value::Eod,
            Word::Boxed(index) => self.values[index].clone(),
            state => unreachable!("{state:?} is not a value"),
        }
    }

    pub fn boxed(&self, word: Word) -> Option<&Value> {
        match word {
            Word::Boxed(index) => Some(&self.values[index]),
            _ => None,
        }
    }

    /// Every value, with `eod` for each free place.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// The bytes of all the values that were ever added.
    pub fn total_added(&self) -> usize {
        self.added_before + self.added
    }

    pub fn wants_collection(&self) -> bool {
        self.added > MIN_GARBAGE + self.allowance
    }

    /// Frees every value that none of `roots` names.
    pub fn collect(&mut self, roots: impl Iterator<Item = Word>) {
        let mut live = vec![false; self.values.len()];
        (self.added_before, self.added, self.allowance) = (self.total_added(), 0, 0);
        roots.for_each(|root| {
            self.allowance += size_of::<Word>() / 4;
            if let Word::Boxed(index) = root {
                live[index] = true;
            }
        });
        self.free.clear();
        for (index, value) in self.values.iter_mut().enumerate().rev() {
            if live[index] {
                // Values share their parts, so their sizes overstate what they hold.
                self.allowance += value.size().min(MIN_GARBAGE) / 4 + OVERHEAD;
            } else {
                *value = Value::Eod;
                self.free.push(index);
            }
        }
    }
}
