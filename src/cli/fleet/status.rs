//! `gipsy fleet status`.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

use clap::{Args, ValueEnum};
use dmf_core::dispatcher::FleetStatus;
use serde::Serialize;

use super::PATIENCE;
use crate::cli::connection::ConnectionFlags;
use crate::cli::console;
use crate::cli::error::CommandError;
use crate::cli::setup::Setup;
use crate::cli::signals::Signals;

const REFRESH: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Args)]
#[command(after_help = "\
Examples:
  gipsy fleet status --transport redis --watch
  gipsy fleet status --transport amqp --format jsonl")]
pub struct Options {
    /// Look again every second, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Two tables
    Text,
    /// One JSON object for each worker and each run
    Jsonl,
}

pub async fn show(options: &Options, setup: &Setup<'_>) -> Result<(), CommandError> {
    let mut signals = Signals::catch()?;
    let observer = options.connection.observe(setup).await?;
    let redraws = options.watch && options.format == Format::Text && io::stdout().is_terminal();
    let watch = async {
        loop {
            let status = observer.status(PATIENCE).await;
            let text =
                if options.format == Format::Text { tables(&status) } else { lines(&status) };
            write!(io::stdout(), "{}{text}", if redraws { CLEAR_SCREEN } else { "" })?;
            if !options.watch {
                return Ok(());
            }
            tokio::time::sleep(REFRESH - PATIENCE).await;
        }
    };
    let outcome = signals.unless_stopped(watch).await;
    observer.close().await;
    outcome.unwrap_or(Ok(())).or_else(console::unless_pipe_closed)
}

fn tables(status: &FleetStatus) -> String {
    let list = |items: Vec<String>| if items.is_empty() { "-".into() } else { items.join(",") };
    let workers = status.workers.iter().map(|worker| {
        let languages = worker.languages.iter().map(ToString::to_string);
        [
            worker.id.to_string(),
            worker.host.clone(),
            worker.pid.to_string(),
            worker.slots.to_string(),
            format!("{}{}", worker.busy, if worker.draining { " (stopping)" } else { "" }),
            worker.computed.to_string(),
            list(languages.chain(worker.procedures.clone()).collect()),
            list(worker.tags.clone()),
            worker.version.clone(),
        ]
    });
    let runs = status.runs.iter().map(|run| {
        let counts = [run.waiting as u64, run.progress.outstanding as u64, run.progress.done]
            .map(|count| count.to_string());
        let [waiting, outstanding, done] = counts;
        [
            run.id.to_string(),
            run.host.clone(),
            run.pid.to_string(),
            run.title.clone(),
            waiting,
            outstanding,
            done,
            list(run.require.clone()),
        ]
    });
    let workers = match status.workers.is_empty() {
        true => "No live workers.".into(),
        false => console::table(
            ["WORKER", "HOST", "PID", "SLOTS", "BUSY", "COMPUTED", "LANGUAGES", "TAGS", "VERSION"],
            workers,
        ),
    };
    let runs = match status.runs.is_empty() {
        true => "No runs, and no waiting demands.".into(),
        false => console::table(
            ["RUN", "HOST", "PID", "PROGRAM", "WAITING", "OUTSTANDING", "DONE", "REQUIRES"],
            runs,
        ),
    };
    format!("{workers}\n\n{runs}\n")
}

fn lines(status: &FleetStatus) -> String {
    #[derive(Serialize)]
    struct Line<'a, T> {
        kind: &'a str,
        time: &'a str,
        #[serde(flatten)]
        member: T,
    }
    fn line(kind: &str, time: &str, member: impl Serialize) -> String {
        serde_json::to_string(&Line { kind, time, member }).expect("a status is plain data") + "\n"
    }
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let workers = status.workers.iter().map(|worker| line("worker", &time, worker));
    workers.chain(status.runs.iter().map(|run| line("run", &time, run))).collect()
}
