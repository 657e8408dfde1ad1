//! `gipsy fleet start`.

use std::num::NonZeroUsize;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, io};

use clap::Args;
use dmf_core::dispatcher::FleetObserver;
use futures::future::try_join_all;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::cli::connection::ConnectionFlags;
use crate::cli::error::CommandError;
use crate::cli::offer::OfferFlags;
use crate::cli::setup::Setup;
use crate::cli::signals::Signals;
use gipsy_runtime::check_slots;

const MAX_PROCESSES: u64 = 4096;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A worker that lived this long is restarted without backing off.
const HEALTHY: Duration = Duration::from_millis(500);

#[derive(Args)]
#[command(after_help = "\
It ends when all its workers have been stopped, by `gipsy fleet stop`, SIGTERM or Ctrl-C.
The memory and the GPUs are divided among them.

Examples:
  gipsy fleet start --transport redis --workers 4
  gipsy fleet start --transport amqp --workers 2 --jobs 8 --tag big")]
pub struct StartFlags {
    /// How many worker processes to run
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_PROCESSES))]
    workers: u64,
    /// The slots of each [default: 1]
    #[arg(short, long, env = "GIPSY_JOBS", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    offer: OfferFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn execute(flags: &StartFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let mut signals = Signals::catch()?;
    let connection = flags.connection.for_worker(setup)?;
    let jobs = check_slots(flags.jobs.or(setup.config.jobs).map_or(1, NonZeroUsize::get))?;
    // Connecting once here reports a bad broker once, and not for every worker.
    FleetObserver::connect(&connection.fleet).await?.close().await;
    let cannot_start =
        |error: io::Error| CommandError::failed(format!("cannot run a worker process: {error}"));
    let program = env::current_exe().map_err(cannot_start)?;
    let (offer, count) = (flags.offer.resolve(&setup.config), flags.workers as usize);
    let worker = |index| {
        let mut command = Command::new(&program);
        command.args(["worker", "--supervised", &format!("--jobs={jobs}")]);
        command.arg(format!("--fleet={}", connection.fleet.name));
        command.args(offer.flags_for_share(index, count));
        command.args((!tracing::enabled!(tracing::Level::INFO)).then_some("--quiet"));
        // A command line is public, and a URL may hold a password.
        command.env("GIPSY_TRANSPORT", flags.connection.urls(setup).join(","));
        // Workers are outside the terminal's process group, and stop when their input is closed.
        command.stdin(Stdio::piped()).process_group(0).kill_on_drop(true);
        command
    };
    let stop = CancellationToken::new();
    let mut all =
        std::pin::pin!(try_join_all((0..count).map(|index| keep_running(worker(index), &stop))));
    let mut outcome = signals.unless_stopped(&mut all).await;
    if outcome.is_none() {
        stop.cancel();
        outcome = signals.unless_stopped(&mut all).await;
    }
    outcome.ok_or_else(CommandError::interrupted)?.map(drop).map_err(cannot_start)
}

/// Runs one worker, and restarts it when it dies, until it exits normally or `stop` is cancelled.
async fn keep_running(mut command: Command, stop: &CancellationToken) -> io::Result<()> {
    let mut pause = FIRST_PAUSE;
    loop {
        let (mut worker, started) = (command.spawn()?, Instant::now());
        let (pid, stdin) = (worker.id().unwrap_or_default(), worker.stdin.take());
        let Some(status) = stop.run_until_cancelled(worker.wait()).await.transpose()? else {
            drop(stdin);
            return worker.wait().await.map(drop);
        };
        if status.success() {
            return Ok(());
        }
        pause =
            if started.elapsed() >= HEALTHY { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) };
        warn!("worker process {pid} died ({status}); starting another");
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return Ok(());
        }
    }
}
