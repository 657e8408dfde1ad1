//! Runs [`Native`] operations, among them the reads of inputs and files.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Machine;
use super::arithmetic::awaiting;
use crate::native::Native;
use crate::warehouse::Word;
use crate::{Environment, ReadFile, RunError, Source, operators};

/// Reading this many rows past the end of an input earns a warning.
const FAR_PAST: u64 = 2_000_000;

/// Why an input gave no value.
pub enum Stall {
    WouldBlock(Arc<dyn Source>, u64),
    Failed(String),
}

pub struct Outside<'a> {
    sources: Vec<&'a Arc<dyn Source>>,
    names: &'a [String],
    /// The latest index that was past the end of an input, and how many such reads have followed
    /// each other since any input gave a value.
    overrun: (u64, u64),
    read_file: &'a ReadFile,
    files: FxHashMap<Arc<str>, Value>,
    /// Set when the machine stops for an input.
    pub stall: Option<Stall>,
    /// The value for the read at which the machine goes on.
    pub delivered: Option<Value>,
    /// The values that came with the intensional demand being answered.
    pub given: Vec<Value>,
}

impl<'a> Outside<'a> {
    pub fn new(inputs: &'a [String], environment: &'a Environment) -> Result<Self, RunError> {
        let source = |name: &String| {
            environment
                .inputs
                .get(name)
                .ok_or_else(|| RunError::Input(format!("the input `{name}` has no source")))
        };
        Ok(Self {
            sources: inputs.iter().map(source).collect::<Result<_, _>>()?,
            names: inputs,
            overrun: (0, 0),
            read_file: &*environment.read_file,
            files: FxHashMap::default(),
            stall: None,
            delivered: None,
            given: Vec::new(),
        })
    }

    fn input(&mut self, input: usize, tag: &Value) -> Result<Value, Stall> {
        let index = match tag.view() {
            Value::Int(int) => int.to_u64(),
            Value::Float(float) if float.fract() == 0.0 => float.to_u64(),
            Value::Big(_) => None,
            _ => {
                return Ok(Value::error(format!(
                    "an input has values at integer tags, and not at {tag}"
                )));
            }
        };
        let (Some(index), source) = (index, self.sources[input]) else { return Ok(Value::Eod) };
        match self.delivered.take() {
            Some(value) => Ok(value),
            None if source.would_block(index) => Err(Stall::WouldBlock(source.clone(), index)),
            None => source
                .get(index)
                .map_err(Stall::Failed)
                .inspect(|value| self.watch(input, index, value)),
        }
    }

    fn watch(&mut self, input: usize, index: u64, value: &Value) {
        let (latest, count) = &mut self.overrun;
        if !matches!(value, Value::Eod) {
            *count = 0;
        } else if std::mem::replace(latest, index) < index {
            *count += 1;
            if *count == FAR_PAST {
                tracing::warn!(
                    "the program has read {FAR_PAST} rows past the end of `{0}`, and may never stop; \
                     `iseod` and `iserror` do not pass `eod` on, as `if iseod {0} then eod else … fi` does",
                    self.names[input]
                );
            }
        }
    }

    /// Whether an input can give its element at a tag at once, and without ending the run.
    pub fn has_arrived(&self, input: usize, tag: i64) -> bool {
        let source = self.sources[input];
        tag.to_u64().is_none_or(|index| !source.would_block(index) && source.get(index).is_ok())
    }

    fn file(&mut self, path: &Value) -> Value {
        let Value::Str(path) = path.view() else {
            return Value::error(format!("`file` needs a string, but got {}", path.kind()));
        };
        let read = || match (self.read_file)(path) {
            Ok(bytes) if bytes.len() <= MAX_SIZE => Value::Bytes(bytes.into()),
            Ok(_) => Value::error(format!("cannot read {path:?}: {}", LimitError::TooLarge)),
            Err(error) => Value::error(format!("cannot read {path:?}: {error}")),
        };
        self.files.entry(path.clone()).or_insert_with(read).clone()
    }
}

impl Machine<'_> {
    /// The result, unless it must come from an input that has stalled.
    #[inline(never)]
    pub(super) fn native(
        &mut self,
        pc: usize,
        native: u32,
        first: usize,
        count: usize,
    ) -> Option<Word> {
        let operands = &self.registers[first..first + count];
        if let Some(awaited) = awaiting(operands) {
            return Some(awaited);
        }
        let operands: SmallVec<[Value; 3]> =
            operands.iter().map(|&word| self.heap.value(word)).collect();
        let value = match &*self.code.natives[native as usize] {
            _ if let Some(value) = operators::passed_through(&operands) => value,
            Native::Pure(operation) => operation.apply(&operands),
            Native::Given(index) => self.outside.given[*index].clone(),
            Native::File => self.outside.file(&operands[0]),
            Native::Input(input) => self
                .outside
                .input(*input, &operands[0])
                .map_err(|stall| self.outside.stall = Some(stall))
                .ok()?,
        };
        Some(self.outcome(pc, value))
    }
}
