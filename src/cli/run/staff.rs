//! A run's place in the fleet, and the slots that it starts for itself.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use dmf_core::dispatcher::{GeneratorSettings, WorkerSettings};
use dmf_core::{Dispatcher, IDemandDispatcher, WorkerDispatcher};
use gipsy_generator::reuse::{Scope, StoreStats, Stored};
use gipsy_generator::{INTENSIONAL, Link};
use gipsy_worker::{Pool, RustProcedures};
use lucid_frontend::core::{ProcedureId, Program};

use super::storage::{self, Provenance};
use crate::checker::{FileChecker, RemoteFleet, WORKER_PATIENCE};
use crate::cli::Failure;
use crate::cli::connection::Choice;
use crate::cli::source::Source;
use crate::cli::worker::checked_slots;
use crate::intension::{Lucid, Parcel};
use crate::procedures::offer;

#[derive(Default)]
pub struct Staff {
    generator: Option<Arc<Dispatcher>>,
    own: Option<(Arc<WorkerDispatcher>, Pool)>,
    stored: Option<Arc<Stored>>,
    checker: Option<FileChecker>,
}

/// What a run needs staff for.
pub struct Brief<'a> {
    pub source: &'a Source,
    pub program: &'a Program,
    /// The procedures that it can call.
    pub needed: BTreeSet<ProcedureId>,
    pub registered: &'a RustProcedures,
    /// Its distributed variable, still without the procedures.
    pub parcel: Option<Parcel>,
    /// The folder of its store, and what it is given beside its text.
    pub store: Option<(&'a Path, &'a Provenance)>,
}

impl Staff {
    /// Joins the fleet, unless the run has no use for one. `slots` is what the user asked for.
    pub async fn hire(
        &mut self,
        choice: &Choice,
        settings: GeneratorSettings,
        slots: Option<usize>,
        brief: Brief<'_>,
    ) -> Result<Option<Link>, Failure> {
        let Brief { source, program, needed, registered, parcel, store } = brief;
        let is_idle = needed.is_empty() && parcel.is_none();
        let slots = slots.map(checked_slots).transpose()?;
        let needs_tags = !settings.require.is_empty();
        let store = match store {
            Some((folder, provenance)) => {
                let is_plain = needed.iter().any(|&id| !program[id].immutable);
                Some(storage::open(folder, &source.text, provenance, is_plain).await?)
            }
            None => None,
        };
        let has_no_workers = !choice.is_remote() && slots == Some(0);
        if !choice.is_remote() && is_idle {
            return Ok(None);
        }
        if (has_no_workers && store.is_none()) || (!choice.is_remote() && needs_tags) {
            let flag = if needs_tags { "--require" } else { "--workers 0" };
            return Err(Failure::usage(format!(
                "`{flag}` waits for a fleet, and none can join the `local` transport; choose another with --transport"
            )));
        }
        let check_settings = GeneratorSettings {
            title: format!("checks for {}", settings.title),
            require: settings.require.clone(),
            ..GeneratorSettings::default()
        };
        let own_worker = dmf_core::agent::NodeId::random();
        let settings = GeneratorSettings {
            private_worker: Some(own_worker),
            observed: store.is_some(),
            ..settings
        };
        let dispatcher = self
            .generator
            .insert(Arc::new(Dispatcher::connect(&choice.fleet, settings).await?))
            .clone();
        let mut packages = Vec::new();
        let write_resource = |digest, package: bytes::Bytes| {
            packages.push((digest, package.clone()));
            dispatcher.write_resource(package)
        };
        let mut procedures =
            offer(write_resource, program, &needed, &source.name, &source.folder, registered)
                .map_err(Failure::usage)?;
        if let Some(mut parcel) = parcel {
            parcel.procedures =
                procedures.iter().map(|(id, procedure)| (id.0, (**procedure).clone())).collect();
            parcel.packages = packages.iter().map(|(_, package)| package.to_vec()).collect();
            procedures.insert(INTENSIONAL, Arc::new(parcel.offer(&*dispatcher)));
        }

        let defaults = WorkerSettings::default();
        let slots = match slots {
            _ if is_idle => 0,
            Some(slots) => slots,
            None if !choice.is_remote() => defaults.slots,
            // Slots of its own would lack the tags.
            None if needs_tags || dispatcher.wait_for_worker(None, WORKER_PATIENCE).await => 0,
            None => {
                tracing::info!(
                    "no workers are on {}, so this run uses {} slots of its own",
                    choice.labels(),
                    defaults.slots
                );
                defaults.slots
            }
        };
        if slots == 0 && !is_idle {
            choice.fleet.gather().await;
        }
        if slots > 0 {
            // No other worker can come to `local`, so there a missing language is an error, not a wait.
            let wanted = procedures.values().filter_map(|procedure| procedure.code.language());
            let languages = match choice.is_remote() {
                true => gipsy_worker::languages(),
                false => wanted.collect::<BTreeSet<_>>().into_iter().collect(),
            };
            let settings = WorkerSettings {
                slots,
                languages,
                procedures: registered.offered(),
                is_private: true,
                id: Some(own_worker),
                ..defaults
            };
            let worker = Arc::new(WorkerDispatcher::connect(&choice.fleet, settings).await?);
            self.own = Some((worker.clone(), Lucid::pool(worker, slots, registered)));
        }
        let Some((store, owner)) = store else { return Ok(Some(Link { dispatcher, procedures })) };
        let immutable =
            procedures.iter().filter(|(id, _)| needed.contains(id) && program[**id].immutable);
        let immutable = immutable.map(|(_, procedure)| procedure.clone()).collect();
        let scope = Scope { immutable, program: owner, stored_only: has_no_workers };
        let remote = choice.is_remote().then(|| RemoteFleet {
            fleet: choice.fleet.clone(),
            run: dispatcher.clone(),
            settings: check_settings,
            has_own_slots: slots > 0,
        });
        let checker = Arc::new(self.checker.insert(FileChecker::new(packages, remote)).clone());
        let dispatcher =
            self.stored.insert(Arc::new(Stored::new(store, dispatcher, checker, scope))).clone();
        Ok(Some(Link { dispatcher, procedures }))
    }

    /// Saves the last results, and says whether the store has failed. It comes before [`Self::dismiss`].
    pub async fn close_store(&self, has_finished: bool) -> Result<(), Failure> {
        let Some(stored) = self.stored.clone() else { return Ok(()) };
        let closed = tokio::task::spawn_blocking(move || stored.close(has_finished)).await;
        closed.map_err(Failure::failed)?.map_err(Failure::failed)
    }

    pub fn store_stats(&self) -> Option<StoreStats> {
        self.stored.as_ref().map(|stored| stored.stats())
    }

    pub fn dispatcher(&self) -> Option<Arc<Dispatcher>> {
        self.generator.clone()
    }

    /// Leaves the fleet, which cancels what is outstanding, and waits for its own hosts to end.
    pub async fn dismiss(&self) {
        // The worker goes first, since the generator may be hosting its broker.
        if let Some((worker, pool)) = &self.own {
            worker.close().await;
            pool.ended().await;
        }
        if let Some(checker) = &self.checker {
            checker.close().await;
        }
        if let Some(generator) = &self.generator {
            generator.close().await;
        }
    }
}
