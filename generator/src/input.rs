//! What a run reads from outside: input streams and files.

use std::io;

use dmf_core::Value;

/// The values of one input stream.
///
/// A source does its own remembering. The engine keeps none of its values, and may ask for any
/// index again, in any order.
pub trait InputSource: Send + Sync {
    /// The value at an index, or `eod` past the end. It must be the same each time.
    ///
    /// # Errors
    /// A message, which ends the run as [`RunError::Input`](crate::RunError::Input).
    fn get(&self, index: u64) -> Result<Value, String>;

    /// Whether [`Self::get`] might have to wait for a pipe or a person. If so, the run flushes its
    /// output and calls it on another thread, which an interrupted run leaves behind. This method
    /// itself must not block, even while that thread does. It should then still be false for the values
    /// that have come, or rows that read them again are held up.
    fn would_block(&self, _index: u64) -> bool {
        false
    }
}

/// Gives the bytes for `file(path)`. A run calls it once for each path.
pub type ReadFile = dyn Fn(&str) -> io::Result<Vec<u8>> + Send + Sync;
