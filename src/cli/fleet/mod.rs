//! `gipsy fleet`.

mod start;
mod status;

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Args, Subcommand};
use dmf_core::agent::NodeId;
use dmf_core::dispatcher::{FleetObserver, NoAnswer, WorkerStatus};
use futures::future::join_all;

use super::connection::ConnectionFlags;
use super::error::CommandError;
use super::setup::Setup;
use gipsy_runtime::check_slots;

/// How long members have to answer a roll call.
const PATIENCE: Duration = Duration::from_millis(600);

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  gipsy fleet start --transport redis --workers 4
  gipsy fleet status --transport redis
  gipsy fleet stop --transport redis")]
pub enum Command {
    /// Run worker processes in the foreground, and restart those that die
    Start(start::Options),
    /// List the live workers and the waiting demands
    Status(status::Options),
    /// Change the number of slots of workers
    #[command(after_help = "\
Examples:
  gipsy fleet resize --transport redis --jobs 8
  gipsy fleet resize --transport redis --jobs 1 node1")]
    Resize {
        /// How many demands each should compute at once
        #[arg(short, long, value_name = "N", visible_alias = "slots")]
        jobs: NonZeroUsize,
        #[command(flatten)]
        selection: Selection,
    },
    /// Have workers finish what they have started, and exit
    #[command(after_help = "\
Examples:
  gipsy fleet stop --transport redis
  gipsy fleet stop --transport redis node1 node2
  gipsy fleet stop --transport amqp --tag gpu")]
    Stop(Selection),
}

#[derive(Args)]
pub struct Selection {
    /// A host name, a process id, or the start of an id that `fleet status` shows [default: all]
    #[arg(value_name = "WORKER")]
    workers: Vec<String>,
    /// Only workers with this tag
    #[arg(long)]
    tag: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn steer(command: Command, setup: &Setup<'_>) -> Result<(), CommandError> {
    match command {
        Command::Start(options) => start::supervise(&options, setup).await,
        Command::Status(options) => status::show(&options, setup).await,
        Command::Resize { jobs, selection } => {
            check_slots(jobs.get())?;
            let done = format!("has {jobs} slot{}", if jobs.get() == 1 { "" } else { "s" });
            selection
                .order(setup, &done, async |observer, worker| observer.resize(worker, jobs).await)
                .await
        }
        Command::Stop(selection) => {
            selection
                .order(setup, "is stopping", async |observer, worker| observer.stop(worker).await)
                .await
        }
    }
}

impl Selection {
    async fn order(
        &self,
        setup: &Setup<'_>,
        done: &str,
        order: impl AsyncFn(&FleetObserver, NodeId) -> Result<WorkerStatus, NoAnswer>,
    ) -> Result<(), CommandError> {
        let observer = self.connection.observe(setup).await?;
        let outcome = async {
            let chosen = self.choose(&observer.status(PATIENCE).await.workers)?;
            let mut outcome = Ok(());
            for answer in join_all(chosen.into_iter().map(|worker| order(&observer, worker))).await
            {
                match answer {
                    Ok(worker) => tracing::info!("worker {} on {} {done}", worker.id, worker.host),
                    Err(silence) => outcome = Err(CommandError::unavailable(silence)),
                }
            }
            outcome
        };
        let outcome = outcome.await;
        observer.close().await;
        outcome
    }

    fn choose(&self, live: &[WorkerStatus]) -> Result<Vec<NodeId>, CommandError> {
        let mut named: Vec<&WorkerStatus> =
            live.iter().filter(|_| self.workers.is_empty()).collect();
        for name in &self.workers {
            let matching = |test: &dyn Fn(&WorkerStatus) -> bool| {
                live.iter().filter(|worker| test(worker)).collect::<Vec<_>>()
            };
            let on_host = matching(&|worker| worker.host == *name);
            let one = matching(&|worker| {
                worker.pid.to_string() == *name || worker.id.to_string().starts_with(name)
            });
            match (on_host.is_empty(), &one[..]) {
                (false, _) => named.extend(on_host),
                (_, [worker]) => named.push(worker),
                (_, []) => {
                    return Err(CommandError::unavailable(format!(
                        "no live worker is `{name}`; `gipsy fleet status` lists them"
                    )));
                }
                _ => {
                    return Err(CommandError::usage(format!(
                        "`{name}` fits {} workers; give more of the id",
                        one.len()
                    )));
                }
            }
        }
        let tagged =
            named.into_iter().filter(|worker| self.tag.iter().all(|tag| worker.tags.contains(tag)));
        let chosen: std::collections::BTreeSet<NodeId> = tagged.map(|worker| worker.id).collect();
        if chosen.is_empty() {
            return Err(CommandError::unavailable(if live.is_empty() {
                "the fleet has no live workers"
            } else {
                "no live worker has those tags"
            }));
        }
        Ok(chosen.into_iter().collect())
    }
}
