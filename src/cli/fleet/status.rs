//! `gipsy fleet status`.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use dmf_core::dispatcher::{FleetStatus, RunningCall};
use serde::Serialize;

use crate::cli::connection::ConnectionFlags;
use crate::cli::console;
use crate::cli::error::CommandError;
use crate::cli::setup::Setup;
use crate::cli::signals::Signals;

/// How long a fleet command waits for workers and runs to reply.
pub const REPLY_WAIT: Duration = Duration::from_millis(600);
const REFRESH: Duration = Duration::from_secs(1);
/// How many running calls the table shows.
const MOST_CALLS: usize = 50;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(Args)]
#[command(after_help = "\
Examples:
  gipsy fleet status --transport redis --watch
  gipsy fleet status --transport amqp --format jsonl")]
pub struct StatusFlags {
    /// Look again every second, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: StatusFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StatusFormat {
    /// Tables of workers, runs and running calls
    Text,
    /// One JSON object for each worker, each run and each running call
    Jsonl,
}

pub async fn execute(flags: &StatusFlags, setup: &Setup<'_>) -> Result<(), CommandError> {
    let mut signals = Signals::catch()?;
    let observer = flags.connection.observe(setup).await?;
    let redraws = flags.watch && flags.format == StatusFormat::Text && io::stdout().is_terminal();
    let render = if flags.format == StatusFormat::Text { tables } else { json_lines };
    let watch = async {
        loop {
            let status = observer.status(REPLY_WAIT).await;
            let text = render(&status);
            write!(io::stdout(), "{}{text}", if redraws { CLEAR_SCREEN } else { "" })?;
            if !flags.watch {
                return Ok(());
            }
            tokio::time::sleep(REFRESH - REPLY_WAIT).await;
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
            ByteSize(worker.memory).to_string(),
            list(worker.gpus.clone()),
        ]
    });
    let runs = status.runs.iter().map(|run| {
        [
            run.id.to_string(),
            run.host.clone(),
            run.pid.to_string(),
            run.title.clone(),
            run.waiting.to_string(),
            run.progress.outstanding.to_string(),
            run.progress.done.to_string(),
            list(run.require.clone()),
        ]
    });
    let header = [
        "WORKER",
        "HOST",
        "PID",
        "SLOTS",
        "BUSY",
        "COMPUTED",
        "LANGUAGES",
        "TAGS",
        "VERSION",
        "MEMORY",
        "GPUS",
    ];
    let workers = (workers.len() > 0).then(|| console::table(header, workers));
    let header = ["RUN", "HOST", "PID", "PROGRAM", "WAITING", "OUTSTANDING", "DONE", "REQUIRES"];
    let runs = (runs.len() > 0).then(|| console::table(header, runs));
    let workers = workers.as_deref().unwrap_or("No live workers.");
    let runs = runs.as_deref().unwrap_or("No runs, and no waiting demands.");
    format!("{workers}\n\n{runs}\n{}", running_calls(&status.calls))
}

/// A table of the oldest calls, after an empty line, or nothing if no call is running.
fn running_calls(calls: &[RunningCall]) -> String {
    if calls.is_empty() {
        return String::new();
    }
    let row = |call: &RunningCall| {
        let age = humantime::format_duration(Duration::from_secs(call.age_milliseconds / 1000));
        [
            call.call.clone(),
            age.to_string(),
            call.worker.to_string(),
            call.host.clone(),
            call.run.to_string(),
        ]
    };
    let rows = calls.iter().take(MOST_CALLS).map(row);
    let table = console::table(["CALL", "AGE", "WORKER", "HOST", "RUN"], rows);
    match calls.len().saturating_sub(MOST_CALLS) {
        0 => format!("\n{table}\n"),
        more => format!("\n{table}\nand {more} younger; `--format jsonl` lists all\n"),
    }
}

fn json_lines(status: &FleetStatus) -> String {
    #[derive(Serialize)]
    struct JsonMember<'a, T> {
        kind: &'a str,
        time: &'a str,
        #[serde(flatten)]
        member: T,
    }
    fn line(kind: &str, time: &str, member: impl Serialize) -> String {
        serde_json::to_string(&JsonMember { kind, time, member }).expect("a status is plain data")
            + "\n"
    }
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let workers = status.workers.iter().map(|worker| line("worker", &time, worker));
    let runs = status.runs.iter().map(|run| line("run", &time, run));
    workers.chain(runs).chain(status.calls.iter().map(|call| line("call", &time, call))).collect()
}
