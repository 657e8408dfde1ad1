//! One text in pLucid's notation as the source of several inputs. Each value goes to whichever
//! input needs one next.

use std::io::{BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, PoisonError};

use dmf_core::Value;
use lucid_frontend::plucid::ValueReader;

use crate::Source;

type Prompt = dyn FnMut(&str, u64) + Send;

/// pLucid's standard input. It keeps every value that it has read.
pub struct Console(Arc<Mutex<Shared>>);

struct Shared {
    text: BufReader<Box<dyn Read + Send>>,
    prompt: Box<Prompt>,
    reader: ValueReader,
    ended: bool,
}

struct Variable {
    name: String,
    shared: Arc<Mutex<Shared>>,
    values: Mutex<Vec<Value>>,
}

impl Console {
    /// `prompt` is called with an input's name and index before the text is read for its value.
    pub fn new(
        text: impl Read + Send + 'static,
        prompt: impl FnMut(&str, u64) + Send + 'static,
    ) -> Self {
        let (text, prompt) = (BufReader::new(Box::new(text) as _), Box::new(prompt));
        Self(Arc::new(Mutex::new(Shared {
            text,
            prompt,
            reader: ValueReader::default(),
            ended: false,
        })))
    }

    /// The source for one input.
    pub fn source(&self, name: &str) -> Arc<dyn Source> {
        Arc::new(Variable { name: name.into(), shared: self.0.clone(), values: Mutex::default() })
    }
}

impl Shared {
    fn next(&mut self, name: &str, index: u64) -> Result<Option<Value>, String> {
        if self.reader.ready() == 0 && !self.ended {
            (self.prompt)(name, index);
        }
        let mut line = String::new();
        // Taking all the lines that have arrived spares each of them a wait.
        while !self.ended && (self.reader.ready() == 0 || self.text.buffer().contains(&b'\n')) {
            line.clear();
            self.text
                .read_line(&mut line)
                .map_err(|error| format!("cannot read the input for `{name}`: {error}"))?;
            self.reader.feed(&line);
            self.ended = !line.ends_with('\n');
        }
        if self.ended {
            self.reader.finish();
        }
        Ok(self.reader.pop())
    }
}

impl Source for Variable {
    fn get(&self, index: u64) -> Result<Value, String> {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        while values.len() as u64 <= index {
            let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(value) = shared.next(&self.name, values.len() as u64)? else {
                return Ok(Value::Eod);
            };
            values.push(value);
        }
        Ok(values[index as usize].clone())
    }

    fn would_block(&self, index: u64) -> bool {
        let (Ok(values), Ok(shared)) = (self.values.try_lock(), self.shared.try_lock()) else {
            return true;
        };
        !shared.ended && (values.len() + shared.reader.ready()) as u64 <= index
    }
}
