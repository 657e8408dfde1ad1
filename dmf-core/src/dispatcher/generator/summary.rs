//! What a generator says about its run.

use super::state::GeneratorRole;
use crate::dispatcher::links::Links;
use crate::dispatcher::settings::host_name;
use crate::dispatcher::stats::Stats;
use crate::dispatcher::status::{Progress, RunStatus, WorkerStatus};

impl GeneratorRole {
    /// The live workers that have the run's tags.
    pub(super) fn usable_workers(&self) -> impl Iterator<Item = &WorkerStatus> {
        self.workers().filter(|worker| worker.serves(None, &self.settings.require))
    }

    pub fn progress(&self) -> Progress {
        let groups = || self.table.groups.iter();
        let outstanding = groups().map(|group| group.unanswered).sum();
        Progress {
            done: groups().map(|group| group.work.computed).sum(),
            outstanding,
            // The window changes and results leave it, so a generator never keeps it quite full.
            is_window_full: 2 * outstanding >= self.window(),
            workers: self.usable_workers().count(),
            slots: self.usable_workers().map(|worker| worker.slots).sum(),
        }
    }

    pub fn status(&self, links: &Links) -> RunStatus {
        let progress = self.progress();
        let started = self.table.batches.values().filter(|batch| batch.started);
        RunStatus {
            id: links.node,
            title: self.settings.title.clone(),
            host: host_name(),
            pid: std::process::id(),
            require: self.settings.require.clone(),
            waiting: progress.outstanding - started.map(|batch| batch.open).sum::<usize>(),
            progress,
        }
    }

    pub fn stats(&self, links: &Links) -> Stats {
        let mut stats = self.counts.clone();
        for group in &self.table.groups {
            stats.total.add(&group.work);
            stats.retries += group.retries;
        }
        stats.procedures = self.procedure_stats();
        stats.workers = self.workers.values().cloned().collect();
        stats.transports = links.each.iter().map(|link| link.stats.clone()).collect();
        stats
    }
}
