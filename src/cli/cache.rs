//! `gipsy cache`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use gipsy_generator::store::{Holding, Pruning, Store};

use super::{Failure, console};

#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  gipsy cache info results
  gipsy cache prune results --older-than 30d")]
pub enum Command {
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
    Prune(Prune),
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").required(true).multiple(true)))]
#[command(after_help = "\
Examples:
  gipsy cache prune results --older-than 30d --dry-run
  gipsy cache prune results --procedure train")]
pub struct Prune {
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

pub fn tend(command: Command) -> Result<(), Failure> {
    match command {
        Command::Info { folder } => {
            let store = Store::open(&folder)?;
            let holdings = store.holdings(&Pruning::default())?;
            let size = ByteSize(store.file_size()?);
            console::print(format!("{}{} in a file of {size}", table(&holdings), count(&holdings)))
        }
        Command::Prune(options) => prune(options),
    }
}

fn prune(options: Prune) -> Result<(), Failure> {
    let mut store = Store::open(&options.folder)?;
    let ago = |age: humantime::Duration| {
        SystemTime::now().checked_sub(age.into()).unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let pruning = Pruning { before: options.older_than.map(ago), procedures: options.procedure };
    let held = store.holdings(&Pruning { before: None, ..pruning.clone() })?;
    let is_held = |name: &&String| held.iter().any(|holding| holding.procedure == **name);
    if let Some(name) = pruning.procedures.iter().find(|name| !is_held(name)) {
        return Err(Failure::usage(format!(
            "the store has no results of `{name}`; `gipsy cache info` lists its procedures"
        )));
    }
    let (verb, chosen) = match options.dry_run {
        true => ("would remove", store.holdings(&pruning)?),
        false => ("removed", store.prune(&pruning)?),
    };
    console::print(format!("{}{verb} {}", table(&chosen), count(&chosen)))
}

fn count(holdings: &[Holding]) -> String {
    match holdings.iter().map(|holding| holding.results).sum() {
        1 => "1 result".into(),
        results => format!("{results} results"),
    }
}

fn table(holdings: &[Holding]) -> String {
    if holdings.is_empty() {
        return String::new();
    }
    let rows = holdings.iter().map(|holding| {
        let computing = Duration::from_millis(holding.computing.as_millis() as u64);
        [
            holding.procedure.clone(),
            holding.results.to_string(),
            ByteSize(holding.bytes).to_string(),
            humantime::format_duration(computing).to_string(),
            humantime::format_rfc3339_seconds(holding.oldest).to_string(),
            humantime::format_rfc3339_seconds(holding.newest).to_string(),
        ]
    });
    console::table(["PROCEDURE", "RESULTS", "SIZE", "COMPUTING", "OLDEST", "NEWEST"], rows) + "\n"
}
