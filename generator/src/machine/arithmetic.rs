//! Operators on words: machine numbers at once, and everything else through [`operators`].

use std::cmp::Ordering;

use dmf_core::Value;
use lucid_frontend::core::Primitive;
use smallvec::SmallVec;

use super::{Cursor, Machine};
use crate::code::Pc;
use crate::operators;
use crate::warehouse::Word;

/// How two machine numbers of one kind compare.
#[inline(always)]
pub fn ordering(a: Word, b: Word) -> Option<Ordering> {
    match (a, b) {
        (Word::Int(a), Word::Int(b)) => Some(a.cmp(&b)),
        (Word::Float(a), Word::Float(b)) => f64::from_bits(a).partial_cmp(&f64::from_bits(b)),
        _ => None,
    }
}

#[inline(always)]
fn on_machine_numbers(primitive: Primitive, a: Word, b: Word) -> Option<Word> {
    let (a, b) = match (a, b) {
        (Word::Int(a), Word::Int(b)) => {
            return Some(Word::Int(match primitive {
                Primitive::Add => a.checked_add(b)?,
                Primitive::Subtract => a.checked_sub(b)?,
                Primitive::Multiply => a.checked_mul(b)?,
                Primitive::Divide => a.checked_div(b)?,
                _ => a.checked_rem(b)?,
            }));
        }
        (Word::Float(a), Word::Float(b)) => (f64::from_bits(a), f64::from_bits(b)),
        (Word::Float(a), Word::Int(b)) => (f64::from_bits(a), b as f64),
        (Word::Int(a), Word::Float(b)) => (a as f64, f64::from_bits(b)),
        _ => return None,
    };
    Some(Word::float(match primitive {
        Primitive::Add => a + b,
        Primitive::Subtract => a - b,
        Primitive::Multiply => a * b,
        Primitive::Divide if b != 0.0 => a / b,
        _ => return None,
    }))
}

/// What a strict operation gives while one of its operands is awaited.
pub fn awaiting(operands: &[Word]) -> Option<Word> {
    operands
        .iter()
        .any(|word| word.is_awaited())
        .then(|| Word::awaited(operands.iter().any(|word| word.may_end())))
}

impl Machine<'_> {
    /// One of `+ - * / %`.
    #[inline(always)]
    pub(super) fn arithmetic(&mut self, pc: usize, primitive: Primitive, a: Word, b: Word) -> Word {
        on_machine_numbers(primitive, a, b)
            .unwrap_or_else(|| self.apply_to_pair(pc, primitive, a, b))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn apply_to_pair(
        &mut self,
        pc: usize,
        primitive: Primitive,
        a: Word,
        b: Word,
    ) -> Word {
        self.apply(pc, primitive, &[a, b])
    }

    #[inline(never)]
    pub(super) fn apply_to_registers(
        &mut self,
        pc: usize,
        primitive: Primitive,
        first: usize,
        count: usize,
    ) -> Word {
        match (primitive, &self.registers[first..first + count]) {
            (Primitive::Not, [Word::True]) => Word::False,
            (Primitive::Not, [Word::False]) => Word::True,
            (Primitive::Whole, [Word::AwaitedOrEod]) => Word::Awaited,
            (Primitive::Whole, &[word]) => word,
            (Primitive::IsError, [Word::Awaited])
            | (Primitive::IsEod | Primitive::IsError, [Word::AwaitedOrEod]) => Word::Awaited,
            // Not waiting for a value that cannot be `eod` lets a fold put all its calls out together.
            (Primitive::IsEod, [word]) => Word::truth(*word == Word::Eod),
            (Primitive::Index, &[whole, Word::Int(index)])
                if let Some(Value::Array(items)) = self.heap.boxed(whole)
                    && let Some(item) =
                        usize::try_from(index).ok().and_then(|index| items.at(index)) =>
            {
                let item = item.into_owned();
                self.word(item)
            }
            (_, operands) => {
                self.apply(pc, primitive, &SmallVec::<[Word; 4]>::from_slice(operands))
            }
        }
    }

    fn apply(&mut self, pc: usize, primitive: Primitive, operands: &[Word]) -> Word {
        awaiting(operands).unwrap_or_else(|| {
            let values: SmallVec<[Value; 2]> =
                operands.iter().map(|&word| self.heap.value(word)).collect();
            self.outcome(pc, operators::apply(primitive, &values))
        })
    }

    #[inline(never)]
    pub(super) fn record(&mut self, pc: usize, record: u32, first: usize) -> Word {
        let names = &self.code.records[record as usize];
        let fields = &self.registers[first..first + names.len()];
        awaiting(fields).unwrap_or_else(|| {
            let values: Vec<Value> = self.registers[first..first + names.len()]
                .iter()
                .map(|&word| self.heap.value(word))
                .collect();
            self.outcome(pc, operators::record(names, &values))
        })
    }

    /// Finishes a jump whose operands are out of the ordinary, and returns where to go on.
    #[cold]
    #[inline(never)]
    pub(super) fn test(&mut self, at: Cursor, operands: &[Word], to: Pc) -> usize {
        let test = self.code.site(at.pc - 1).test.expect("a conditional jump has a test");
        let condition = test
            .primitive
            .map_or(operands[0], |primitive| self.apply(at.pc - 1, primitive, operands));
        match self.as_condition(condition) {
            word if word == Word::truth(test.sense) => to as usize,
            Word::True | Word::False => at.pc,
            word => {
                self.registers[at.base + test.dst as usize] = self.not_boolean(at.pc - 1, &[word]);
                test.undecided as usize
            }
        }
    }

    /// The plain boolean for a native one, such as NumPy's. Any other word stays as it is.
    #[inline]
    pub(super) fn as_condition(&self, word: Word) -> Word {
        match self.heap.boxed(word).map(Value::view) {
            Some(Value::Bool(truth)) => Word::truth(*truth),
            _ => word,
        }
    }

    /// `and` or `or`, whose left side does not decide it.
    #[inline]
    pub(super) fn combine(&mut self, pc: usize, decisive: bool, left: Word, right: Word) -> Word {
        let right = self.as_condition(right);
        if right == Word::truth(decisive) || (left == right && right == Word::truth(!decisive)) {
            right
        } else {
            self.not_boolean(pc, &[left, right])
        }
    }

    #[cold]
    fn not_boolean(&mut self, pc: usize, operands: &[Word]) -> Word {
        awaiting(operands).unwrap_or_else(|| {
            let values = operands.iter().map(|&word| self.heap.value(word));
            let values: Vec<Value> =
                values.filter(|value| !matches!(value, Value::Bool(_))).collect();
            let wrong = || {
                Value::error(format!(
                    "a condition must be true or false, and this is {}",
                    values[0].kind()
                ))
            };
            self.outcome(pc, operators::passed_through(&values).unwrap_or_else(wrong))
        })
    }

    /// The number of a tag, or what `@` gives for want of one.
    #[cold]
    pub(super) fn as_tag(&mut self, pc: usize, word: Word) -> Result<i64, Word> {
        if word.is_awaited() || word == Word::Eod {
            return Err(word);
        }
        match self.heap.value(word) {
            Value::Error(_) => Err(word),
            value => match operators::check_tag(&value) {
                Ok(()) => Ok(self.tags.number(&value).expect("every tag has a number")),
                Err(cause) => Err(self.outcome(pc, Value::error(cause))),
            },
        }
    }

    #[cold]
    pub(super) fn next_tag(&mut self, pc: usize, tag: i64) -> Result<i64, Word> {
        let next = self
            .outcome(pc, operators::apply(Primitive::Add, &[self.tags.value(tag), Value::Int(1)]));
        self.as_tag(pc, next)
    }
}
