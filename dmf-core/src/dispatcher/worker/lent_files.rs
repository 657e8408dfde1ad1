//! Passes [memory files](crate::value::memory_file) between a worker and a generator on its machine.
//!
//! A result only names such a file, and the generator opens it through `/proc`. The file is *lent*
//! until then: the worker keeps it open.

use std::collections::VecDeque;

use super::WorkerRole;
use crate::dispatch::Ticket;
use crate::value::memory_file::FileRange;

/// The files that a worker has lent to one run.
#[derive(Default)]
pub struct LentFiles {
    /// Whether the generator has said that it can open this worker's files.
    pub can_be_opened: bool,
    /// The files of each report that named any, in the order that they were sent.
    reports: VecDeque<Vec<FileRange>>,
}

impl LentFiles {
    pub fn on_opened(&mut self) {
        self.reports.pop_front();
    }
}

impl WorkerRole {
    /// Whether this worker can open the memory files of an assignment's generator.
    pub fn can_open_files_of(&mut self, ticket: Ticket) -> bool {
        let process = self.busy_slot(ticket).and_then(|(_, run)| run.announcement.process);
        process.is_some_and(|process| process.shows_its_files())
    }

    /// Whether an assignment's generator can open the memory files of this worker.
    pub fn can_lend_files_to(&mut self, ticket: Ticket) -> bool {
        self.busy_slot(ticket).is_some_and(|(_, run)| run.lent.can_be_opened)
    }

    /// Keeps open the files that an assignment's next report names.
    pub fn lend_files(&mut self, ticket: Ticket, files: Vec<FileRange>) {
        if !files.is_empty()
            && let Some((_, run)) = self.busy_slot(ticket)
        {
            run.lent.reports.push_back(files);
        }
    }
}
