//! One text in pLucid's notation as the source of several inputs. Each value goes to whichever
//! input needs one next.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use dmf_core::Value;
use lucid_frontend::plucid::ValueReader;
use parking_lot::Mutex;

use crate::InputSource;

type ShowPrompt = dyn FnMut(&str, u64) + Send;

/// pLucid's standard input. It keeps every value that it has read.
pub struct Console(Arc<Mutex<ConsoleText>>);

struct ConsoleText {
    text: BufReader<Box<dyn Read + Send>>,
    prompt: Box<ShowPrompt>,
    reader: ValueReader,
    ended: bool,
}

struct ConsoleInput {
    name: String,
    console: Arc<Mutex<ConsoleText>>,
    values: Mutex<Vec<Value>>,
}

impl Console {
    /// `prompt` is called with an input's name and index before the text is read for its value.
    pub fn new(
        text: impl Read + Send + 'static,
        prompt: impl FnMut(&str, u64) + Send + 'static,
    ) -> Self {
        let (text, prompt) = (BufReader::new(Box::new(text) as _), Box::new(prompt));
        Self(Arc::new(Mutex::new(ConsoleText {
            text,
            prompt,
            reader: ValueReader::default(),
            ended: false,
        })))
    }

    /// The source for one input.
    pub fn source(&self, name: &str) -> Arc<dyn InputSource> {
        Arc::new(ConsoleInput {
            name: name.into(),
            console: self.0.clone(),
            values: Mutex::default(),
        })
    }
}

impl ConsoleText {
    fn next(&mut self, name: &str, index: u64) -> Result<Option<Value>, String> {
        if self.reader.values.is_empty() && !self.ended {
            (self.prompt)(name, index);
        }
        let mut line = String::new();
        // Taking all the lines that have arrived spares each of them a wait.
        while !self.ended && (self.reader.values.is_empty() || self.text.buffer().contains(&b'\n'))
        {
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
        Ok(self.reader.values.pop_front())
    }
}

impl InputSource for ConsoleInput {
    fn get(&self, index: u64) -> Result<Value, String> {
        let mut values = self.values.lock();
        while values.len() as u64 <= index {
            let Some(value) = self.console.lock().next(&self.name, values.len() as u64)? else {
                return Ok(Value::Eod);
            };
            values.push(value);
        }
        Ok(values[index as usize].clone())
    }

    fn would_block(&self, index: u64) -> bool {
        let (Some(values), Some(console)) = (self.values.try_lock(), self.console.try_lock())
        else {
            return true;
        };
        !console.ended && (values.len() + console.reader.values.len()) as u64 <= index
    }
}
