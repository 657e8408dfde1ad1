//! `gipsy worker`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::Args;
use dmf_core::WorkerDispatcher;
use dmf_core::dispatcher::{MAX_SLOTS, WorkerSettings};
use tracing::info;

use super::config::given_or;
use super::signals::Signals;
use super::{Failure, Setting, connection};
use crate::intension::Lucid;

#[derive(Args)]
#[command(after_help = "\
On SIGTERM or Ctrl-C it finishes the calls that it has started, hands back the rest, and exits 0.

Examples:
  gipsy worker --transport amqp
  gipsy worker --transport redis://lab:6379 --jobs 4 --tag gpu")]
pub struct Options {
    /// How many demands to compute at once [default: one per core]
    #[arg(short, long, env = "GIPSY_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Something that runs can ask for with --require. It can be repeated
    #[arg(long, env = "GIPSY_TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Stop as on SIGTERM when standard input closes, as it does when a supervisor ends
    #[arg(long, hide = true)]
    supervised: bool,
    #[command(flatten)]
    connection: connection::Options,
}

/// Refuses more slots than a worker can have.
pub fn checked_slots(slots: usize) -> Result<usize, Failure> {
    if slots > MAX_SLOTS {
        return Err(Failure::usage(format!(
            "{slots} slots are more than the limit of {MAX_SLOTS} for one process"
        )));
    }
    Ok(slots)
}

pub async fn work(options: Options, setting: &Setting<'_>) -> Result<(), Failure> {
    let mut signals = Signals::catch()?;
    let choice = options.connection.for_worker(setting)?;
    let defaults = WorkerSettings::default();
    let mut slots = checked_slots(
        options.jobs.or(setting.config.jobs).map_or(defaults.slots, NonZeroUsize::get),
    )?;
    let tags = given_or(&options.tag, setting.config.tag.as_ref());
    let (languages, procedures) = (gipsy_worker::languages(), setting.procedures.offered());
    let settings = WorkerSettings { slots, tags, languages, procedures, ..defaults };
    let mut dismissed = std::pin::pin!(async {
        if options.supervised {
            let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
        } else {
            std::future::pending().await
        }
    });
    let dispatcher = tokio::select! {
        joined = WorkerDispatcher::connect(&choice.fleet, settings) => Arc::new(joined?),
        () = signals.next() => return Ok(()),
        () = &mut dismissed => return Ok(()),
    };
    let pool = Lucid::pool(dispatcher.clone(), slots, setting.procedures);
    let id = dispatcher.id();
    info!(
        "worker {id} is ready on {} with {slots} slot{}",
        choice.labels(),
        if slots == 1 { "" } else { "s" }
    );
    loop {
        tokio::select! {
            resized = dispatcher.resized(slots) => {
                let Some(wanted) = resized else { break };
                pool.grow(wanted.saturating_sub(slots));
                slots = wanted;
            }
            () = signals.next() => break,
            () = &mut dismissed => break,
        }
    }
    info!("worker {id} is finishing what it has started; another signal stops it at once");
    let drained = signals.unless_stopped(dispatcher.drain()).await;
    dispatcher.close().await;
    signals.unless_stopped(pool.ended()).await;
    drained.ok_or_else(Failure::interrupted)
}
