//! The cases of instructions that the dispatch loop does not perform itself. They work on whole
//! values, mostly through [`operators`], and any of them may give an error.

use dmf_core::Value;
use lucid_frontend::core::Primitive;
use smallvec::SmallVec;

use super::error_runs::ErrorRuns;
use super::error_trace::ErrorTrace;
use super::interpreter::Gathering;
use super::{Interpreter, RunInputs, Tasks, UnreadInput};
use crate::code::Pc;
use crate::native::Kinds;
use crate::operators;
use crate::plan::Dim;
use crate::warehouse::Word;

/// The instruction at `pc`, being performed. The tasks are needed to trace its errors.
pub struct SlowPath<'m, 'a> {
    pub interpreter: &'m mut Interpreter<'a>,
    pub tasks: &'m mut Tasks,
    pub pc: usize,
}

/// What a strict operation gives while one of its operands is awaited.
fn awaiting(operands: &[Word]) -> Option<Word> {
    let is_awaited = operands.iter().any(|word| word.is_awaited());
    is_awaited.then(|| Word::awaited(operands.iter().any(|word| word.may_end())))
}

impl SlowPath<'_, '_> {
    /// The word for the instruction's result. A new error is given its place in the program.
    #[inline]
    fn result(&mut self, mut value: Value) -> Word {
        if let Value::Error(failure) = &mut value {
            ErrorTrace::new(self.interpreter, self.tasks).locate_at_instruction(failure, self.pc);
        }
        self.seen(value)
    }

    /// The word for a result that is no new error. Native code will expect values of its kind.
    #[inline]
    fn seen(&mut self, value: Value) -> Word {
        self.interpreter.seen[self.pc] |= Kinds::of(&value, 1).without(Kinds::EOD);
        self.interpreter.word(value)
    }

    fn values(&self, words: &[Word]) -> SmallVec<[Value; 2]> {
        words.iter().map(|&word| self.interpreter.heap.value(word)).collect()
    }

    #[cold]
    #[inline(never)]
    pub fn apply_to_pair(&mut self, primitive: Primitive, a: Word, b: Word) -> Word {
        self.apply(primitive, &[a, b])
    }

    #[inline(never)]
    pub fn apply_to_registers(&mut self, primitive: Primitive, first: usize, count: usize) -> Word {
        match (primitive, &self.interpreter.registers[first..first + count]) {
            (Primitive::Not, [Word::True]) => Word::False,
            (Primitive::Not, [Word::False]) => Word::True,
            (Primitive::Whole, [Word::AwaitedOrEod]) => Word::Awaited,
            (Primitive::Whole, &[word]) => word,
            (Primitive::IsError, [Word::Awaited])
            | (Primitive::IsEod | Primitive::IsError, [Word::AwaitedOrEod]) => Word::Awaited,
            // Not waiting for a value that cannot be `eod` lets a fold put all its calls out together.
            (Primitive::IsEod, [word]) => Word::truth(*word == Word::Eod),
            (Primitive::Index, &[whole, Word::Int(index)])
                if let Some(Value::Array(items)) = self.interpreter.heap.boxed(whole)
                    && let Some(item) = usize::try_from(index).ok().and_then(|at| items.at(at)) =>
            {
                let item = item.into_owned();
                self.seen(item)
            }
            (_, operands) => self.apply(primitive, &SmallVec::<[Word; 4]>::from_slice(operands)),
        }
    }

    fn apply(&mut self, primitive: Primitive, operands: &[Word]) -> Word {
        awaiting(operands)
            .unwrap_or_else(|| self.result(operators::apply(primitive, &self.values(operands))))
    }

    /// Whether a register holds `eod`, or the error that it holds if the search should give up.
    #[inline(never)]
    pub fn is_end(&mut self, runs: &mut ErrorRuns, register: usize, dim: Dim) -> Word {
        let Interpreter { heap, registers, context, .. } = &self.interpreter;
        match heap.boxed(registers[register]).and_then(|it| runs.check(self.pc, context[dim], it)) {
            Some(error) => self.interpreter.word(error),
            None => self.apply_to_registers(Primitive::IsEod, register, 1),
        }
    }

    #[inline(never)]
    pub fn record(&mut self, record: u32, first: usize) -> Word {
        let names = &self.interpreter.code.records[record as usize];
        let fields = &self.interpreter.registers[first..first + names.len()];
        match awaiting(fields) {
            Some(awaited) => awaited,
            None => self.result(operators::record(names, &self.values(fields))),
        }
    }

    #[inline(never)]
    pub fn intrinsic(
        &mut self,
        inputs: &mut RunInputs,
        index: u32,
        first: usize,
        count: usize,
    ) -> Result<Word, UnreadInput> {
        let operands = &self.interpreter.registers[first..first + count];
        if let Some(awaited) = awaiting(operands) {
            return Ok(awaited);
        }
        let operands: SmallVec<[Value; 3]> =
            operands.iter().map(|&word| self.interpreter.heap.value(word)).collect();
        let value = inputs.apply(&self.interpreter.code.intrinsics[index as usize], &operands)?;
        Ok(self.result(value))
    }

    /// Finishes a conditional jump whose operands are not machine numbers or plain booleans.
    /// Returns the next instruction.
    #[cold]
    #[inline(never)]
    pub fn jump_if(&mut self, base: usize, operands: &[Word], to: Pc) -> usize {
        let test = self.interpreter.code.site(self.pc).test.expect("a conditional jump has a test");
        let condition = test.primitive.map_or(operands[0], |it| self.apply(it, operands));
        match self.interpreter.as_condition(condition) {
            word if word == Word::truth(test.sense) => to as usize,
            Word::True | Word::False => self.pc + 1,
            word => {
                self.interpreter.registers[base + test.dst as usize] = self.not_boolean(&[word]);
                test.undecided as usize
            }
        }
    }

    /// `and` or `or`, whose left side does not decide it.
    #[inline]
    pub fn combine(&mut self, decisive: bool, left: Word, right: Word) -> Word {
        let right = self.interpreter.as_condition(right);
        if right == Word::truth(decisive) || (left == right && right == Word::truth(!decisive)) {
            right
        } else {
            self.not_boolean(&[left, right])
        }
    }

    /// The value of an `if`, `and` or `or` when one of these conditions is not a boolean.
    #[cold]
    fn not_boolean(&mut self, conditions: &[Word]) -> Word {
        awaiting(conditions).unwrap_or_else(|| {
            let mut values = self.values(conditions);
            values.retain(|value| !matches!(value, Value::Bool(_)));
            let kind = values[0].kind();
            let wrong =
                || Value::error(format!("a condition must be true or false, and this is {kind}"));
            self.result(operators::passed_through(&values).unwrap_or_else(wrong))
        })
    }

    /// The number of a tag. If the word cannot be a tag, the `Err` is the value of the `@`.
    #[cold]
    pub fn tag_number(&mut self, word: Word) -> Result<i64, Word> {
        if word.is_awaited() || word == Word::Eod {
            return Err(word);
        }
        match self.interpreter.heap.value(word) {
            Value::Error(_) => Err(word),
            value => match operators::check_tag(&value) {
                Ok(()) => Ok(self.interpreter.tags.number(&value).expect("every tag has a number")),
                Err(cause) => Err(self.result(Value::error(cause))),
            },
        }
    }

    /// The number of the tag after one that is not a small integer.
    #[cold]
    pub fn next_tag(&mut self, tag: i64) -> Result<i64, Word> {
        let operands = [self.interpreter.tags.value(tag), Value::Int(1)];
        let next = self.result(operators::apply(Primitive::Add, &operands));
        self.tag_number(next)
    }

    /// Begins a gathering and moves to its first element, or returns the result if it has none.
    #[inline(never)]
    pub fn gather(&mut self, count: Word, dim: Dim, waits: bool) -> Option<Word> {
        let value = (!count.is_awaited()).then(|| self.interpreter.heap.value(count));
        let Some(value) = value.filter(|it| !matches!(it.view(), Value::Eod | Value::Error(_)))
        else {
            return Some(count);
        };
        let progress = waits.then(|| self.tasks.running().cell.progress).flatten();
        match Gathering::new(value.view(), self.interpreter.context[dim], progress.is_some()) {
            Ok(gathering) => self.interpreter.gatherings.push(gathering),
            Err(result) => return Some(self.result(result)),
        }
        self.interpreter.context[dim] = progress.unwrap_or(0);
        None
    }

    /// Takes an element of a gathering. Moves to the next one to evaluate, or returns the result.
    #[inline(never)]
    pub fn collect(&mut self, word: Word, dim: Dim) -> Option<Word> {
        let Interpreter { gatherings, context, heap, .. } = &mut *self.interpreter;
        let gathering = gatherings.last_mut().expect("an element belongs to a gathering");
        if let Some(next) = gathering.take(context[dim], word, heap) {
            context[dim] = next;
            return None;
        }
        let gathering = gatherings.pop().expect("it was there just now");
        context[dim] = gathering.outer_tag;
        if gathering.first_awaited.is_none() {
            return Some(self.result(gathering.into_value()));
        }
        let task = self.tasks.running();
        task.cell.progress = gathering.first_awaited;
        Some(Word::awaited(if gathering.is_checking { task.may_end } else { gathering.may_end }))
    }

    /// The error for a demand whose cell the frame at `depth` is already computing.
    #[cold]
    pub fn cycle(&mut self, depth: usize) -> Word {
        let trace = ErrorTrace::new(self.interpreter, self.tasks);
        self.result(trace.cycle_on_stack(self.pc, depth))
    }
}
