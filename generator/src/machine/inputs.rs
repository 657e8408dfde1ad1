//! What a running program reads from outside: input streams, files, and the values that came with
//! an intensional demand.

use std::sync::Arc;

use dmf_core::Value;
use dmf_core::value::{LimitError, MAX_SIZE};
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use crate::intrinsic::Intrinsic;
use crate::{Environment, InputSource, ReadFile, RunError, operators};

/// A program that reads this many rows past the end of an input is warned.
const FAR_PAST: u64 = 2_000_000;

/// Why an input gave no value: reading this index would block, or the source failed.
pub enum UnreadInput {
    WouldBlock(Arc<dyn InputSource>, u64),
    Failed(String),
}

pub struct RunInputs<'a> {
    sources: Vec<&'a Arc<dyn InputSource>>,
    names: &'a [String],
    /// The latest index that was past the end of an input, and how many such reads have followed
    /// each other since any input gave a value.
    overrun: (u64, u64),
    read_file: &'a ReadFile,
    files: FxHashMap<Arc<str>, Value>,
    /// The value that the input thread has read, for the instruction at which the machine goes on.
    pub delivered: Option<Value>,
    /// The values that came with the intensional demand being answered.
    pub given: Vec<Value>,
}

impl<'a> RunInputs<'a> {
    pub fn new(inputs: &'a [String], environment: &'a Environment) -> Result<Self, RunError> {
        let source = |name: &String| {
            let missing = || RunError::Input(format!("the input `{name}` has no source"));
            environment.inputs.get(name).ok_or_else(missing)
        };
        Ok(Self {
            sources: inputs.iter().map(source).collect::<Result<_, _>>()?,
            names: inputs,
            overrun: (0, 0),
            read_file: &*environment.read_file,
            files: FxHashMap::default(),
            delivered: None,
            given: Vec::new(),
        })
    }

    pub fn apply(
        &mut self,
        intrinsic: &Intrinsic,
        operands: &[Value],
    ) -> Result<Value, UnreadInput> {
        Ok(match intrinsic {
            _ if let Some(value) = operators::passed_through(operands) => value,
            Intrinsic::Pure(operation) => operation.apply(operands).unwrap_or_else(Value::error),
            Intrinsic::Given(index) => self.given[*index].clone(),
            Intrinsic::File => self.file(&operands[0]),
            Intrinsic::Input(input) => self.input(*input, &operands[0])?,
        })
    }

    fn input(&mut self, input: usize, tag: &Value) -> Result<Value, UnreadInput> {
        let index = match tag.view() {
            Value::Int(int) => int.to_u64(),
            Value::Float(float) if float.fract() == 0.0 => float.to_u64(),
            Value::Big(_) => None,
            _ => {
                let cause = format!("an input has values at integer tags, and not at {tag}");
                return Ok(Value::error(cause));
            }
        };
        let (Some(index), source) = (index, self.sources[input]) else { return Ok(Value::Eod) };
        match self.delivered.take() {
            Some(value) => Ok(value),
            None if source.would_block(index) => {
                Err(UnreadInput::WouldBlock(source.clone(), index))
            }
            None => source
                .get(index)
                .map_err(UnreadInput::Failed)
                .inspect(|value| self.warn_if_far_past_end(input, index, value)),
        }
    }

    fn warn_if_far_past_end(&mut self, input: usize, index: u64, value: &Value) {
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
