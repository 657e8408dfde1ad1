//! Joins a run to its fleet and its store, and takes it out of them again.

use std::collections::BTreeSet;
use std::sync::Arc;

use dmf_core::Dispatcher;
use dmf_core::dispatcher::GeneratorSettings;
use gipsy_generator::reuse::{ReuseScope, StoreStats, StoringDispatcher};
use gipsy_generator::{INTENSIONAL, ProcedureDispatch};
use lucid_frontend::core::ProcedureId;
use tokio::task::spawn_blocking;

use super::control::RunControl;
use super::job::Job;
use crate::checker::{FileChecker, RemoteFleet};
use crate::error::Error;
use crate::intension::DistributedVariable;
use crate::procedures::{Offered, offer};
use crate::resources::Resources;

/// What a run has opened so far. It must be closed even if joining failed or was interrupted.
#[derive(Default)]
pub struct RunConnections {
    pub dispatcher: Option<Arc<Dispatcher>>,
    stored: Option<Arc<StoringDispatcher>>,
    checker: Option<FileChecker>,
}

impl RunConnections {
    /// Gives the engine its way to workers, unless the run has no use for one.
    pub async fn join(
        &mut self,
        job: &mut Job,
        resources: &Resources,
        control: &RunControl,
    ) -> Result<Option<ProcedureDispatch>, Error> {
        let (program, connection) = (&job.program, &resources.connection);
        let needed: BTreeSet<ProcedureId> = job.generator.procedures();
        let makes_demands = !needed.is_empty() || job.distributed.is_some();
        let (store, needs_tags) = (resources.store().await?, !job.settings.require.is_empty());
        if !connection.is_remote() && !makes_demands {
            return Ok(None);
        }
        if (resources.has_no_workers() && store.is_none())
            || (!connection.is_remote() && needs_tags)
        {
            let flag = if needs_tags { "--require" } else { "--workers 0" };
            return Err(Error::Invalid(format!(
                "`{flag}` waits for a fleet, and none can join the `local` transport; choose another with --transport"
            )));
        }
        let settings = GeneratorSettings {
            private_worker: Some(resources.local_worker_id),
            cache_bytes: job.max_memory.cache_bytes(),
            observed: store.is_some(),
            ..job.settings.clone()
        };
        let dispatcher = Arc::new(Dispatcher::connect(&connection.fleet, settings).await?);
        self.dispatcher = Some(control.dispatcher.get_or_init(|| dispatcher.clone()).clone());

        let Offered { mut procedures, packages } =
            offer(&*dispatcher, &program.core, &needed, &program.source, &resources.procedures)
                .map_err(Error::invalid)?;
        let is_immutable = |id: &&ProcedureId| program.core[**id].immutable;
        let immutable =
            needed.iter().filter(is_immutable).map(|id| procedures[id].clone()).collect();
        if let Some((variable, split)) = job.distributed.clone() {
            let variable = DistributedVariable {
                variable,
                text: program.source.text.clone(),
                options: program.compiled_with.clone(),
                split,
                max_memory: job.max_memory.own.0,
                retries: job.settings.retries,
                procedures: procedures.iter().map(|(id, it)| (id.0, (**it).clone())).collect(),
                packages: packages.iter().map(|(_, package)| package.to_vec()).collect(),
            };
            procedures.insert(INTENSIONAL, Arc::new(variable.offer(&*dispatcher)));
        }
        let has_own_slots =
            makes_demands && resources.provide_slots(&dispatcher, needs_tags).await?;
        let Some(store) = store else {
            return Ok(Some(ProcedureDispatch { dispatcher, procedures }));
        };

        // Only the results of plain procedures depend on the inputs, and hashing those reads them all.
        let (calls_plain, program) = (!needed.iter().all(|id| is_immutable(&id)), program.clone());
        let program = spawn_blocking(move || program.signature(calls_plain))
            .await
            .map_err(Error::internal)??;
        let scope = ReuseScope { immutable, program, stored_only: resources.has_no_workers() };
        let remote = connection.is_remote().then(|| RemoteFleet {
            fleet: connection.fleet.clone(),
            run: dispatcher.clone(),
            settings: GeneratorSettings {
                title: format!("checks for {}", job.settings.title),
                require: job.settings.require.clone(),
                ..GeneratorSettings::default()
            },
            has_own_slots,
        });
        let checker = Arc::new(self.checker.insert(FileChecker::new(packages, remote)).clone());
        let stored =
            self.stored.insert(Arc::new(StoringDispatcher::new(store, dispatcher, checker, scope)));
        Ok(Some(ProcedureDispatch { dispatcher: stored.clone(), procedures }))
    }

    /// Saves the last results, and says whether the store has failed. It comes before [`Self::leave`].
    pub async fn close_store(&self, has_finished: bool) -> Result<(), Error> {
        let Some(stored) = self.stored.clone() else { return Ok(()) };
        let closed = spawn_blocking(move || stored.close(has_finished)).await;
        closed.map_err(Error::internal)?.map_err(Error::Store)
    }

    pub fn store_stats(&self) -> Option<StoreStats> {
        self.stored.as_ref().map(|stored| stored.stats())
    }

    /// Leaves the fleet, which cancels the demands that are outstanding.
    pub async fn leave(&self) {
        if let Some(checker) = &self.checker {
            checker.close().await;
        }
        if let Some(dispatcher) = &self.dispatcher {
            dispatcher.close().await;
        }
    }
}
