//! What a generator says about its run.

use super::Generator;
use crate::dispatcher::links::Links;
use crate::dispatcher::settings::host_name;
use crate::dispatcher::stats::{ProcedureStats, Stats};
use crate::dispatcher::status::{Progress, RunStatus};

impl Generator {
    pub fn progress(&self) -> Progress {
        let kinds = || self.table.kinds.iter();
        let workers =
            || self.workers().filter(|worker| worker.serves(None, &self.settings.require));
        Progress {
            done: kinds().map(|kind| kind.work.computed).sum(),
            outstanding: kinds().map(|kind| kind.unanswered).sum(),
            workers: workers().count(),
            slots: workers().map(|worker| worker.slots).sum(),
        }
    }

    pub fn status(&self, links: &Links) -> Option<RunStatus> {
        let progress = self.progress();
        let started = self.table.batches.values().filter(|batch| batch.started);
        self.active.then(|| RunStatus {
            id: links.node,
            title: self.settings.title.clone(),
            host: host_name(),
            pid: std::process::id(),
            require: self.settings.require.clone(),
            waiting: progress.outstanding - started.map(|batch| batch.open).sum::<usize>(),
            progress,
        })
    }

    pub fn stats(&self, links: &Links) -> Stats {
        let mut stats = self.counts.clone();
        for kind in &self.table.kinds {
            stats.total.add(&kind.work);
            stats.retries += kind.retries;
            stats.procedures.push(ProcedureStats {
                name: kind.procedure.name.clone(),
                language: kind.procedure.code.language(),
                work: kind.work,
                retries: kind.retries,
            });
        }
        stats.workers = self.workers.values().cloned().collect();
        stats.transports = links.each.iter().map(|link| link.stats.clone()).collect();
        stats
    }
}
