//! The counts and times of a run, and the file of `--stats`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dmf_core::dispatcher::Stats;
use gipsy_generator::reuse::StoreStats;
use serde::Serialize;

use crate::error::Error;
use crate::output::RowCounts;

const FORMAT_VERSION: u32 = 1;

/// The counts and times of a run. The fields are the keys that `--stats` writes.
#[derive(Clone, Debug, Serialize)]
pub struct Statistics {
    version: u32,
    gipsy: &'static str,
    /// The program's name.
    pub program: String,
    /// The rows that it gave.
    pub rows: u64,
    /// How many of those failed.
    pub failed_rows: u64,
    /// The whole run.
    pub wall_seconds: f64,
    /// The evaluation alone.
    pub evaluation_seconds: f64,
    /// The demands that were computed, for each second of the evaluation.
    pub demands_per_second: f64,
    /// What the store did, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<StoreStats>,
    /// What the dispatcher did.
    #[serde(flatten)]
    pub demands: Stats,
}

impl Statistics {
    pub(super) fn new(
        program: String,
        counts: &RowCounts,
        wall: Duration,
        evaluation: Duration,
        demands: Stats,
        store: Option<StoreStats>,
    ) -> Self {
        Self {
            version: FORMAT_VERSION,
            gipsy: env!("CARGO_PKG_VERSION"),
            program,
            rows: counts.rows.load(Relaxed),
            failed_rows: counts.failed.load(Relaxed),
            wall_seconds: wall.as_secs_f64(),
            evaluation_seconds: evaluation.as_secs_f64(),
            demands_per_second: demands.total.computed as f64 / evaluation.as_secs_f64(),
            store,
            demands,
        }
    }
}

/// It is made before the run, so that a bad path is found before the work is done.
pub struct StatisticsFile {
    path: PathBuf,
    file: File,
}

impl StatisticsFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        let file = File::create(path).map_err(|error| Error::file("write", path, error))?;
        Ok(Self { path: path.into(), file })
    }

    pub fn write(mut self, statistics: &Statistics) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(statistics).expect("statistics are plain data");
        writeln!(self.file, "{text}").map_err(|error| Error::file("write", &self.path, error))
    }
}
