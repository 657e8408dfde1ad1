//! A run's place in the fleet, and the slots that it starts for itself.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use dmf_core::Dispatcher;
use dmf_core::dispatcher::{GeneratorSettings, WorkerSettings};
use gipsy_generator::Link;
use gipsy_worker::Pool;
use lucid_frontend::core::{ProcedureId, Program};

use crate::cli::Failure;
use crate::cli::connection::Choice;
use crate::cli::source::Source;
use crate::cli::worker::checked_slots;
use crate::procedures::offer;

/// How long a fleet's workers have to show themselves.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Staff {
    generator: Option<Arc<Dispatcher>>,
    own: Option<(Arc<Dispatcher>, Pool)>,
}

impl Staff {
    /// Joins the fleet, unless the run has no use for one. `slots` is what the user asked for.
    pub async fn hire(
        &mut self,
        choice: &Choice,
        settings: GeneratorSettings,
        slots: Option<usize>,
        source: &Source,
        program: &Program,
        needed: &BTreeSet<ProcedureId>,
    ) -> Result<Option<Link>, Failure> {
        let slots = slots.map(checked_slots).transpose()?;
        let needs_tags = !settings.require.is_empty();
        if !choice.is_remote() && needed.is_empty() {
            return Ok(None);
        }
        if !choice.is_remote() && (slots == Some(0) || needs_tags) {
            let flag = if needs_tags { "--require" } else { "--workers 0" };
            return Err(Failure::usage(format!(
                "`{flag}` waits for a fleet, and none can join the `local` transport; choose another with --transport"
            )));
        }
        let dispatcher = self
            .generator
            .insert(Arc::new(Dispatcher::generator(&choice.fleet, settings).await?))
            .clone();
        let procedures = offer(&*dispatcher, program, needed, &source.name, &source.folder)
            .map_err(Failure::usage)?;

        let defaults = WorkerSettings::default();
        let slots = match slots {
            _ if needed.is_empty() => 0,
            Some(slots) => slots,
            None if !choice.is_remote() => defaults.slots,
            // Slots of its own would lack the tags.
            None if needs_tags || dispatcher.wait_for_worker(None, PATIENCE).await => 0,
            None => {
                tracing::info!(
                    "no workers are on {}, so this run uses {} slots of its own",
                    choice.labels(),
                    defaults.slots
                );
                defaults.slots
            }
        };
        if slots == 0 && !needed.is_empty() {
            choice.fleet.gather().await;
        }
        if slots > 0 {
            let settings = WorkerSettings {
                slots,
                languages: gipsy_worker::languages(),
                only_for: Some(dispatcher.id()),
                ..defaults
            };
            let worker = Arc::new(Dispatcher::worker(&choice.fleet, settings).await?);
            self.own = Some((worker.clone(), Pool::start(worker, slots)));
        }
        Ok(Some(Link { dispatcher, procedures }))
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
        if let Some(generator) = &self.generator {
            generator.close().await;
        }
    }
}
