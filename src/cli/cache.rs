//! `gipsy cache`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use gipsy_generator::store::{ProcedureSummary, Selection, Store};

use super::console::{self, counted};
use super::error::CommandError;
use super::signals;

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  gipsy cache info results
  gipsy cache prune results --older-than 30d
  gipsy cache trust results")]
pub enum CacheCommand {
    /// List what a store holds for each procedure
    #[command(after_help = "\
Examples:
  gipsy cache info results")]
    Info {
        /// The folder that was given to --store
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Remove results from a store. With both conditions, it removes those that meet both
    Prune(PruneFlags),
    /// Let runs use the results that gipsy 0.1 stored, which have no record of the files they read
    #[command(after_help = "\
Examples:
  gipsy cache trust results")]
    Trust {
        /// The folder that was given to --store
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)))]
#[command(after_help = "\
Examples:
  gipsy cache prune results --older-than 30d --dry-run
  gipsy cache prune results --procedure train")]
pub struct PruneFlags {
    /// The folder that was given to --store
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Those saved longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", group = "which")]
    older_than: Option<humantime::Duration>,
    /// Those of this procedure. It can be repeated
    #[arg(long, value_name = "NAME", group = "which")]
    procedure: Vec<String>,
    /// Every result
    #[arg(long, group = "which", conflicts_with_all = ["older_than", "procedure"])]
    all: bool,
    /// Only list what would go
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn execute(command: CacheCommand) -> Result<(), CommandError> {
    signals::catch_file_size_limit()?;
    match command {
        CacheCommand::Info { folder } => info(&folder),
        CacheCommand::Prune(flags) => prune(flags),
        CacheCommand::Trust { folder } => {
            console::print(format!("trusted {}", counted(Store::open(&folder)?.trust()?, "result")))
        }
    }
}

fn info(folder: &Path) -> Result<(), CommandError> {
    let store = Store::open(folder)?;
    let summaries = store.summary(&Selection::default());
    let size = ByteSize(store.file_size()?);
    let mut text = format!("{}{} in a file of {size}", table(&summaries), count(&summaries));
    let untrusted = summaries.iter().map(|summary| summary.untrusted).sum();
    if untrusted > 0 {
        text += &format!(
            "\nnot trusted: {} from gipsy 0.1, which kept no record of the files that calls read\n\
             if those files have not changed, `gipsy cache trust {}` lets runs use them",
            counted(untrusted, "result"),
            folder.display()
        );
    }
    console::print(text)
}

fn prune(flags: PruneFlags) -> Result<(), CommandError> {
    let store = Store::open(&flags.folder)?;
    let ago = |age: humantime::Duration| {
        SystemTime::now().checked_sub(age.into()).unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let selection = Selection { before: flags.older_than.map(ago), procedures: flags.procedure };
    let held = store.summary(&Selection { before: None, ..selection.clone() });
    let is_held = |name: &&String| held.iter().any(|summary| summary.procedure == **name);
    if let Some(name) = selection.procedures.iter().find(|name| !is_held(name)) {
        return Err(CommandError::usage(format!(
            "the store has no results of `{name}`; `gipsy cache info` lists its procedures"
        )));
    }
    if flags.dry_run {
        let chosen = store.summary(&selection);
        return console::print(format!("{}would remove {}", table(&chosen), count(&chosen)));
    }
    let pruned = store.prune(&selection)?;
    if pruned.was_in_use && !pruned.removed.is_empty() {
        tracing::info!(
            "the store is in use, so its file shrinks at the next run or prune that has it alone"
        );
    }
    console::print(format!("{}removed {}", table(&pruned.removed), count(&pruned.removed)))
}

fn count(summaries: &[ProcedureSummary]) -> String {
    counted(summaries.iter().map(|summary| summary.results).sum(), "result")
}

fn table(summaries: &[ProcedureSummary]) -> String {
    if summaries.is_empty() {
        return String::new();
    }
    let rows = summaries.iter().map(|summary| {
        let computing = Duration::from_millis(summary.computing.as_millis() as u64);
        [
            summary.procedure.clone(),
            summary.results.to_string(),
            ByteSize(summary.bytes).to_string(),
            humantime::format_duration(computing).to_string(),
            humantime::format_rfc3339_seconds(summary.oldest).to_string(),
            humantime::format_rfc3339_seconds(summary.newest).to_string(),
        ]
    });
    console::table(["PROCEDURE", "RESULTS", "SIZE", "COMPUTING", "OLDEST", "NEWEST"], rows) + "\n"
}
