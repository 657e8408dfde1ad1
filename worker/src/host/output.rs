//! What a host prints, divided among its calls and bounded for each.
//!
//! The host writes a random mark to its output after each call, so everything between two marks
//! belongs to one call, whichever library or child process wrote it.

use std::collections::VecDeque;
use std::mem;

use memchr::memmem::Finder;

/// How many bytes are kept of the start of a call's output, and of its end.
const KEPT: usize = 32 << 10;

pub struct PrintedOutput {
    mark: Finder<'static>,
    /// The last bytes received, which may be the start of a mark.
    undecided: Vec<u8>,
    current: TruncatedOutput,
    finished: VecDeque<String>,
}

impl PrintedOutput {
    pub fn new() -> Self {
        Self {
            mark: Finder::new(&fastrand::u128(..).to_le_bytes()).into_owned(),
            undecided: Vec::new(),
            current: TruncatedOutput::default(),
            finished: VecDeque::new(),
        }
    }

    pub fn mark(&self) -> &[u8] {
        self.mark.needle()
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        self.undecided.extend_from_slice(bytes);
        let length = self.mark().len();
        let mut from = 0;
        for at in self.mark.find_iter(&self.undecided) {
            self.current.push(&self.undecided[from..at]);
            self.finished.push_back(self.current.take());
            from = at + length;
        }
        let decided = self.undecided.len().saturating_sub(length - 1).max(from);
        self.current.push(&self.undecided[from..decided]);
        self.undecided.drain(..decided);
    }

    /// The output of the earliest call whose mark has come.
    pub fn take_finished(&mut self) -> Option<String> {
        self.finished.pop_front()
    }

    /// The output of a call that will never end.
    pub fn take_unfinished(&mut self) -> String {
        self.current.push(&mem::take(&mut self.undecided));
        self.take_finished().unwrap_or_else(|| self.current.take())
    }
}

/// One call's output, with the middle left out if it is long.
#[derive(Default)]
struct TruncatedOutput {
    bytes: Vec<u8>,
    left_out: usize,
}

impl TruncatedOutput {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if let Some(excess @ 1..) = self.bytes.len().checked_sub(2 * KEPT) {
            self.bytes.drain(KEPT..KEPT + excess);
            self.left_out += excess;
        }
    }

    fn take(&mut self) -> String {
        let Self { mut bytes, left_out } = mem::take(self);
        if left_out > 0 {
            bytes.splice(KEPT..KEPT, format!("\n[{left_out} bytes left out]\n").into_bytes());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_divided_alike_however_it_arrives() {
        for size in 1..60 {
            let mut output = PrintedOutput::new();
            let stream = ["é\n".as_bytes(), b"", b"two", b"rest"].join(output.mark());
            stream.chunks(size).for_each(|chunk| output.receive(chunk));
            let finished: Vec<_> = std::iter::from_fn(|| output.take_finished()).collect();
            assert_eq!(finished, ["é\n", "", "two"]);
            assert_eq!(output.take_unfinished(), "rest");
        }
    }
}
