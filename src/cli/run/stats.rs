//! The file of `--stats`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dmf_core::dispatcher::Stats;
use gipsy_generator::reuse::StoreStats;
use serde::Serialize;

use super::printer::Tally;
use crate::cli::Failure;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    gipsy: &'a str,
    program: &'a str,
    rows: u64,
    failed_rows: u64,
    wall_seconds: f64,
    evaluation_seconds: f64,
    demands_per_second: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<StoreStats>,
    #[serde(flatten)]
    demands: &'a Stats,
}

/// It is made before the run, so that a bad path is found before the work is done.
pub struct StatsFile {
    path: PathBuf,
    file: File,
}

impl StatsFile {
    pub fn create(path: &Path) -> Result<Self, Failure> {
        Ok(Self {
            path: path.into(),
            file: File::create(path).map_err(|error| Failure::file("write", path, error))?,
        })
    }

    pub fn write(
        mut self,
        program: &str,
        tally: &Tally,
        wall: Duration,
        evaluation: Duration,
        demands: &Stats,
        store: Option<StoreStats>,
    ) -> Result<(), Failure> {
        let report = Report {
            version: FORMAT_VERSION,
            gipsy: env!("CARGO_PKG_VERSION"),
            program,
            rows: tally.rows.load(Relaxed),
            failed_rows: tally.failed.load(Relaxed),
            wall_seconds: wall.as_secs_f64(),
            evaluation_seconds: evaluation.as_secs_f64(),
            demands_per_second: demands.total.computed as f64 / evaluation.as_secs_f64(),
            store,
            demands,
        };
        let text = serde_json::to_string_pretty(&report).expect("the report is plain data");
        writeln!(self.file, "{text}").map_err(|error| Failure::file("write", &self.path, error))
    }
}
