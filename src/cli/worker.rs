//! `gipsy worker`.

use std::num::NonZeroUsize;

use clap::Args;
use dmf_core::dispatcher::WorkerSettings;
use gipsy_runtime::Worker;
use tracing::info;

use super::connection::ConnectionFlags;
use super::console::counted;
use super::error::CommandError;
use super::offer::{Offer, OfferFlags};
use super::setup::Setup;
use super::signals::Signals;

#[derive(Args)]
#[command(after_help = "\
On SIGTERM or Ctrl-C it finishes the calls that it has started, hands back the rest, and exits 0.

Examples:
  gipsy worker --transport amqp
  gipsy worker --transport redis://lab:6379 --jobs 4 --tag big
  gipsy worker --transport redis://lab:6379 --gpus 0,1")]
pub struct WorkerFlags {
    /// How many demands to compute at once [default: one per core]
    #[arg(short, long, env = "GIPSY_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    offer: OfferFlags,
    /// Stop as on SIGTERM when standard input closes, as it does when a supervisor ends
    #[arg(long, hide = true)]
    supervised: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn execute(flags: WorkerFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let mut signals = Signals::catch()?;
    let connection = flags.connection.for_worker(setup)?;
    let defaults = WorkerSettings::default();
    let slots = flags.jobs.or(setup.config.jobs).map_or(defaults.slots, NonZeroUsize::get);
    let Offer { tags, memory, gpus } = flags.offer.resolve(&setup.config);
    let settings = WorkerSettings {
        slots,
        memory,
        gpus,
        tags,
        languages: gipsy_worker::languages(),
        ..defaults
    };
    let mut input_closed = std::pin::pin!(async {
        if flags.supervised {
            let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
        } else {
            std::future::pending().await
        }
    });
    let worker = tokio::select! {
        joined = Worker::start(&connection.fleet, settings, &setup.extensions.procedures) => joined?,
        () = signals.next() => return Ok(()),
        () = &mut input_closed => return Ok(()),
    };
    let id = worker.dispatcher.id();
    info!("worker {id} is ready on {} with {}", connection.labels(), counted(slots as u64, "slot"));
    tokio::select! {
        () = worker.serve() => {}
        () = signals.next() => {}
        () = &mut input_closed => {}
    }
    info!("worker {id} is finishing what it has started; another signal stops it at once");
    let drained = signals.unless_stopped(worker.dispatcher.drain()).await;
    worker.dispatcher.close().await;
    signals.unless_stopped(worker.pool.ended()).await;
    drained.ok_or_else(CommandError::interrupted)
}
