//! Attempts, by which a program resumes on a system that cannot observe calls.
//!
//! An *attempt* lasts from a program's first run until a run of it finishes. Its results have
//! [`Basis::Attempt`](super::Basis::Attempt), and any prune may drop them once it has ended.

use dmf_core::Signature;

use super::{LogEntry, Store, StoreError};

impl Store {
    /// The token of a program's unfinished attempt, if it has one.
    pub fn unfinished(&self, program: Signature) -> Option<u128> {
        self.index.read().attempts.get(&program).copied()
    }

    /// The token of a program's unfinished attempt. If it has none, this begins and commits one.
    pub fn attempt(&self, program: Signature) -> Result<u128, StoreError> {
        self.refresh()?;
        if let Some(token) = self.unfinished(program) {
            return Ok(token);
        }
        self.append("write to", |writer| {
            // Another run may have begun one while this waited to write.
            if let Some(token) = self.unfinished(program) {
                return Ok(token);
            }
            let token = fastrand::u128(..);
            writer.push(&LogEntry::Attempt { program, token }, &[]).map(|()| token)
        })
    }

    /// Ends a program's attempt. If it has none, this writes nothing.
    pub fn finish(&self, program: Signature) -> Result<(), StoreError> {
        self.refresh()?;
        if self.unfinished(program).is_none() {
            return Ok(());
        }
        self.append("write to", |writer| writer.push(&LogEntry::Finish { program }, &[]))
    }
}
